"""Policies with signers through the real commands: behind an API server, in a bare server, and offline."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import Server, eventually, run_admit
from tests.support.forged import forge
from tests.support.https import Https
from tests.support.objects import policy, review_of
from tests.support.signed import PREDICATE_TYPE
from tests.support.signers import SigningRegistry, new_key, pod_of, public_pem, signature_policy
from tests.support.sigstore import ISSUER, SUBJECT

pytestmark = pytest.mark.slow
CLUSTER_OPTIONS = {"audit": False}


def saved(file, *documents):
    file.write_text("\n---\n".join(map(json.dumps, documents)))
    return file


@pytest.fixture
def registry():
    with SigningRegistry() as registry:
        yield registry


@pytest.fixture(scope="module")
def forgeries():
    with SigningRegistry() as registry:
        yield registry


@pytest.fixture(scope="module")
def guarded(cluster, signed, forgeries, tmp_path_factory):
    """A namespace for each signer, which it is named after."""
    keyless = {"issuer": ISSUER, "subject": SUBJECT}
    signers = {
        "key": {"key": signed.text("cosign.pub"), "transparencyLog": False},
        "logged": {"key": signed.text("cosign.pub")},
        "other-key": {"key": signed.text("other.pub"), "transparencyLog": False},
        "keyless": {"keyless": keyless},
        "other-subject": {"keyless": {**keyless, "subject": SUBJECT[:-1]}},
        "other-issuer": {"keyless": {**keyless, "issuer": "https://other.test"}},
    }
    images = [f"{signed.host}/*", f"{forgeries.host}/*"]
    named = {name: [{"name": name, "images": images, **signer}] for name, signer in signers.items()}
    overrides = [{"match": {"namespaces": [name]}, "params": {"signers": each}} for name, each in named.items()]
    document = signature_policy(overrides=overrides)
    del document["spec"]["signers"]
    built = f"attestations(containers[0].image, '{PREDICATE_TYPE}')[?predicate.branch == root().object.metadata.name]"
    match = {"names": ["main", "feature"]}
    attested = policy("built", ["Pod"], built, match, signers=named["key"] + named["keyless"])
    folder = tmp_path_factory.mktemp("signatures")
    options = "--kubeconfig", cluster.kubeconfig, "-p", saved(folder / "policies.yaml", document, attested)
    for name in signers:
        cluster.namespace(name)
    with Server(folder, *options, env={"ADMIT_TRUSTED_ROOT": str(signed.folder / "root.json")}) as server:
        cluster.register(server)
        yield cluster


@pytest.mark.parametrize("version", "23")
@pytest.mark.parametrize(
    ("signer", "repository", "name", "denial"),
    [
        ("key", "key", "main", ""),
        ("keyless", "keyless", "main", ""),
        ("logged", "logged", "app", ""),
        ("key", "key", "feature", "built says no"),
        ("key", "attested", "app", "which is no signature"),
        ("logged", "key", "app", "in no transparency log"),
        ("other-key", "key", "app", "by another key"),
        ("other-subject", "keyless", "app", SUBJECT),
        ("other-issuer", "keyless", "app", ISSUER),
    ],
)
def test_behind_an_api_server(guarded, signed, version, signer, repository, name, denial):
    answer = guarded.try_create(pod_of(signed.image(repository + version), name=name), signer, dry_run=True)
    assert answer.ok == (not denial), answer.text
    if denial:
        assert denial in answer.json["message"].rpartition("), found")[2]


@pytest.mark.parametrize("version", "23")
@pytest.mark.parametrize(
    ("fault", "denial"),
    [("none", ""), ("image", "of another image"), ("entry", "another signature"), ("time", "its certificate's time")],
)
def test_a_forgery_is_denied(guarded, signed, forgeries, version, fault, denial):
    answer = guarded.try_create(pod_of(forge(signed, forgeries, version, fault)), "keyless", dry_run=True)
    assert answer.ok == (not denial) and denial in answer.json.get("message", ""), answer.text


def test_an_unsigned_image_or_a_tag_cannot_replace_a_signed_one(guarded, signed):
    stored = guarded.create(pod_of(signed.image("key3"), name="running"), "key")
    denials = {signed.image("unsigned"): "found no signature", f"{signed.host}/key3:1": "a tag is never taken"}
    for image, denial in denials.items():
        patch = [{"op": "replace", "path": "/spec/containers/0/image", "value": image}]
        answer = guarded.request("PATCH", guarded.path(stored), patch, content_type="application/json-patch+json")
        assert denial in answer.json["message"]


def test_an_audit_of_a_cluster_verifies_each_digest_once(guarded, registry, tmp_path):
    images = registry.image("good"), registry.image("bad", signed=False)
    guarded.try_create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, "kube-system")
    for number in range(6):
        guarded.create(pod_of(images[number % 2], name=f"p{number}"), "kube-system")
    options = ["-p", saved(tmp_path / "p.yaml", signature_policy(registry.signer())), "-n", "kube-system"]
    done = run_admit("audit", "--kubeconfig", guarded.kubeconfig, *options, "--registry", "-o", "csv")
    assert (done.returncode, done.stdout.count("found no signature"), registry.fetches()) == (1, 3, 2), done.stderr


def test_a_stalled_registry_is_an_error_in_time_and_delays_no_other_review(registry, serve, tmp_path):
    with SigningRegistry() as stalled:
        stalled.fault = "stall"
        server = serve("-p", saved(tmp_path / "p.yaml", signature_policy(registry.signer(), stalled.signer("slow"))))
        review, client = review_of(pod_of(stalled.image("app"))), Https(server.port, server.tls_context())
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(client.request, "POST", "/validate?timeout=5s", review)
            eventually(lambda: stalled.asked)
            assert server.review(review_of(pod_of(registry.image("app"))))["allowed"] and not waiting.done()
            response = waiting.result().json["response"]
        assert not response["allowed"] and f"could not reach {stalled.host}" in response["status"]["message"]
        began = time.monotonic()
        assert not client.request("POST", "/validate?timeout=5s", review).json["response"]["allowed"]
        assert time.monotonic() - began < 2


def test_a_new_key_takes_effect_at_once(registry, serve, tmp_path):
    server = serve("-p", file := saved(tmp_path / "p.yaml", signature_policy(registry.signer())))
    review = review_of(pod_of(registry.image("app")))
    assert server.review(review)["allowed"]
    saved(file, signature_policy(registry.signer(key=public_pem(new_key()).decode())))
    eventually(lambda: not server.review(review)["allowed"])


@pytest.mark.parametrize("command", [["check"], ["audit", "--from"]])
def test_offline_it_is_unknown_until_asked_and_then_each_digest_is_fetched_once(registry, tmp_path, command):
    images = [registry.image(f"app{number}") for number in range(3)]
    pods = [pod_of(images[number % 3], images[0], name=f"p{number}") for number in range(9)]
    options = [*command, tmp_path / "pods.yaml", "-p", saved(tmp_path / "p.yaml", signature_policy(registry.signer()))]
    saved(tmp_path / "pods.yaml", *pods)
    assert (run_admit(*options).returncode, registry.asked) == (3, [])
    done = run_admit(*options, "--registry")
    assert (done.returncode, done.stderr, registry.fetches()) == (0, "", 3)
    registry.fault = 503
    done = run_admit(*options, "--registry")
    assert (done.returncode, "could not reach" in done.stdout) == (1, True)


def test_with_no_signers_nothing_of_registries_is_imported(serve, tmp_path):
    profile, pods = {"PYTHONPROFILEIMPORTTIME": "1"}, saved(tmp_path / "pods.yaml", pod_of("nginx"))
    server = serve("-p", "builtin:supply-chain", env=profile)
    assert not server.review(review_of(pod_of("nginx")))["allowed"]
    for imports in (server.output(), run_admit("audit", "--registry", "--from", pods, env=profile).stderr):
        assert "webhook.policy" in imports and "webhook.registry" not in imports
