"""`verifyImages` and `imageRegistry` through the real commands, and behind an API server."""

import base64

import pytest

from tests.kyverno.build import condition, deny, policy, rule
from tests.kyverno.images.build import among, enforcing, key, running
from tests.support import Server, eventually, run_admit
from tests.support.mutation import bare, write
from tests.support.signed import PREDICATE_TYPE

CLUSTER_OPTIONS = {"audit": False}
USER = {"name": "data", "imageRegistry": {"reference": "{{ element.image }}"}}


def signed_by_us(signed, glob=None):
    return enforcing(
        {"imageReferences": [glob or f"{signed.host}/*"], "attestors": among(key(signed.text("cosign.pub")))}
    )


def by_author(author):
    authored = deny(condition("{{ data.configData.author }}", "NotEquals", author))
    loop = {"list": "request.object.spec.containers", "context": [USER], **authored}
    return policy(rule({"message": "another author", "foreach": [loop]}, ["Pod"]), validationFailureAction="Enforce")


@pytest.mark.parametrize("command", [["check"], ["audit", "--no-default-policy", "-o", "csv", "--from"]])
def test_a_glob_for_all_images_reaches_only_the_listed_hosts(signed, tmp_path, command):
    pods = running(f"{signed.host}/key3:1", name="good"), running(signed.image("unsigned"), name="bad")
    arguments = *command, write(tmp_path, *pods, name="pods.yaml"), "-p", write(tmp_path, signed_by_us(signed, "*"))
    assert "who signed" in run_admit(*arguments).stdout
    assert "does not name the registry" in run_admit(*arguments, "--registry").stdout
    done = run_admit(*arguments, "--registry", env={"ADMIT_REGISTRY_HOSTS": signed.host})
    assert (done.returncode, done.stdout.count("found no signature")) == (1, 1), done.stdout + done.stderr
    assert "does not name" not in done.stdout


def test_an_audit_reads_image_data(signed, tmp_path):
    pods = write(tmp_path, *(running(f"{signed.host}/{name}:1", name=name) for name in ("key2", "key3")), name="o.yaml")
    options = "--no-default-policy", "-p", write(tmp_path, by_author("key2:1")), "--registry", "-o", "csv"
    done = run_admit("audit", "--from", pods, *options, env={"ADMIT_REGISTRY_HOSTS": signed.host})
    assert (done.returncode, done.stdout.count("another author")) == (1, 1), done.stdout + done.stderr


def run_kyverno_test(folder, tested, pod, result, *options, **fields):
    write(folder, tested), write(folder, pod, name="pod.yaml")
    test = {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "metadata": {"name": "t"}, **fields}
    test |= {"policies": ["policies.yaml"], "resources": ["pod.yaml"]}
    test["results"] = [{"policy": "p", "rule": "r", "resources": ["a"], "result": result}]
    return run_admit("test", write(folder, test, name="kyverno-test.yaml"), *options)


def test_a_kyverno_test_of_signatures_needs_the_registry(signed, tmp_path):
    case = tmp_path, signed_by_us(signed), running(f"{signed.host}/key2:1"), "pass"
    assert "got unknown" in run_kyverno_test(*case).stdout
    assert run_kyverno_test(*case, "--registry").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(("author", "result"), [("me", "pass"), ("you", "fail")])
def test_values_stand_in_for_image_data(tmp_path, author, result):
    values = {"policies": [{"name": "p", "rules": [{"name": "r", "values": {"data.configData.author": author}}]}]}
    done = run_kyverno_test(tmp_path, by_author("me"), running("reg.test/app:1"), result, values=values)
    assert done.returncode == 0, done.stdout + done.stderr


def test_behind_an_api_server_tags_are_pinned_and_digests_verified(cluster, signed, tmp_path):
    checking = signed_by_us(signed)
    (check,) = checking["spec"]["rules"][0]["verifyImages"]
    on_main = [{"all": [condition("{{ branch }}", "Equals", "main")]}]
    check["attestations"] = [{"type": PREDICATE_TYPE, "attestors": check["attestors"], "conditions": on_main}]
    namespace, unsigned = cluster.namespace(), f"{signed.host}/unsigned:1"
    old = cluster.create(bare("Pod", "old", unsigned), namespace)
    with Server(tmp_path, "--kubeconfig", cluster.kubeconfig, "-p", write(tmp_path, checking), "--mutate") as server:
        client = {"url": f"{server.url}/mutate", "caBundle": base64.b64encode(server.ca_file.read_bytes()).decode()}
        rules = [{"apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["*"], "resources": ["*/*"]}]
        hook = {"name": "mutate.admit.dev", "clientConfig": client, "rules": rules, "sideEffects": "None"}
        header = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        cluster.register(server)
        cluster.create({**header, "metadata": {"name": "a"}, "webhooks": [hook | {"admissionReviewVersions": ["v1"]}]})
        eventually(lambda: cluster.try_create(bare("Pod", image=f"{signed.host}/key2:1"), namespace, dry_run=True).ok)
        made = cluster.create(bare("Deployment", image=f"{signed.host}/key3:1"), namespace)
        assert made["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f":1@{signed.digests['key3']}")
        for image, denial in ((unsigned, "found no signature"), (signed.image("logged2"), "no attestation")):
            assert denial in cluster.try_create(bare("Pod", image=image), namespace).json["message"]

        def patched(changes, subresource=""):
            sort = "application/strategic-merge-patch+json"
            return cluster.request("PATCH", cluster.path(old) + subresource, changes, content_type=sort)

        assert patched({"metadata": {"labels": {"a": "b"}}}).json["spec"]["containers"][0]["image"] == unsigned
        for image, admitted in ((unsigned, False), (f"{signed.host}/key2:1", True)):
            debugging = {"spec": {"ephemeralContainers": [{"name": "debug", "image": image}]}}
            assert patched(debugging, "/ephemeralcontainers").ok is admitted
        replaced = patched({"spec": {"containers": [{"name": "app", "image": f"{signed.host}/key2:1"}]}})
        assert replaced.json["spec"]["containers"][0]["image"].endswith(signed.digests["key2"])
