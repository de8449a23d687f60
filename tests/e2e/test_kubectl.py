"""The main job, as a user meets it: kubectl, a real control plane, and `admit serve` with its defaults."""

import json

import pytest

from tests.support import Server, eventually, shared
from tests.support.objects import PINNED, config_map, pod, policy

CLUSTER_OPTIONS = {"controllers": True}
CORE = ["require-resource-limits", "require-run-as-non-root", "require-image-digest"]


def deployment(name, image):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(image=image)["spec"]}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="module")
def kubectl(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("admit")
    for name, action in ("warned", "Warn"), ("audited", "Audit"):
        obj = policy(name, ["ConfigMap"], match={"names": [name]}, action=action)
        (folder / f"{name}.json").write_text(json.dumps(obj))
    cluster.create(pod("old-violator", "app:1", finalizers=["example.com/hold"]))
    cluster.create(deployment("old-violator", "app:1"))
    eventually(lambda: cluster.get("/api/v1/namespaces/default/pods?labelSelector=app")["items"])
    with Server(folder, "-p", "builtin:core", "-p", folder / "warned.json", "-p", folder / "audited.json") as server:
        cluster.register(server)
        yield lambda *args, input=None: cluster.kubectl(*args, input=input, check=False)


def create_sample(cluster, kubectl, name):
    from webhook.manifests import load_objects

    (manifest,) = load_objects([str(shared("samples", name))])
    namespace = manifest.value["metadata"]["namespace"]
    kubectl("create", "namespace", namespace)
    return kubectl("create", "-f-", input=manifest.value)


def test_the_placement_operator_is_admitted(cluster, kubectl):
    result = create_sample(cluster, kubectl, "deployment-placement-operator.txt")
    assert (result.returncode, "admit" in result.stderr) == (0, False), result.stderr


def test_the_nova_scheduler_is_denied_by_all_three(cluster, kubectl):
    result = create_sample(cluster, kubectl, "statefulset-nova-scheduler.txt")
    assert "(Forbidden)" in result.stderr
    assert [name for name in CORE if name in result.stderr] == CORE


def test_controllers_create_the_pods_of_a_compliant_deployment(kubectl):
    assert kubectl("create", "-f-", input=deployment("good", PINNED)).returncode == 0
    eventually(lambda: kubectl("get", "pods", "-l", "app=good", "-o", "name").stdout)


def test_debug_containers(kubectl):
    assert kubectl("create", "-f-", input=pod("debugged")).returncode == 0
    root = kubectl("debug", "debugged", f"--image={PINNED}", "--profile=sysadmin")
    assert (root.returncode, [name for name in CORE if name in root.stderr]) == (1, ["require-run-as-non-root"])
    compliant = kubectl("debug", "debugged", f"--image={PINNED}", "--profile=restricted")
    assert compliant.returncode == 0, compliant.stderr
    (added,) = json.loads(kubectl("get", "pod/debugged", "-o", "json").stdout)["spec"]["ephemeralContainers"]
    assert added["resources"] == {}


def test_server_side_dry_run(kubectl):
    assert "require-image-digest" in kubectl("apply", "--dry-run=server", "-f-", input=pod("dry", "app")).stderr
    assert kubectl("apply", "--dry-run=server", "-f-", input=pod("dry")).returncode == 0
    assert "NotFound" in kubectl("get", "pod/dry").stderr


def test_warn_is_a_kubectl_warning(kubectl):
    result = kubectl("create", "-f-", input=config_map("warned"))
    assert (result.returncode, result.stderr[:9], "warned says no" in result.stderr) == (0, "Warning: ", True)


def test_audit_lands_in_the_audit_log_only(cluster, kubectl):
    result = kubectl("create", "-f-", input=config_map("audited"))
    assert (result.returncode, result.stderr) == (0, "")
    (event,) = eventually(
        lambda: [e for e in cluster.audit_events() if e.get("objectRef", {}).get("name") == "audited"]
    )
    ours = [value for key, value in event["annotations"].items() if key.startswith("validate.admit.dev/")]
    assert "audited says no" in "".join(ours)


def test_an_old_violator_can_be_deleted_but_not_made_worse(kubectl):
    assert kubectl("delete", "pod/old-violator", "--wait=false").returncode == 0
    assert "require-image-digest" in kubectl("set", "image", "pod/old-violator", "app=app:2").stderr
    freed = kubectl("patch", "pod/old-violator", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    assert freed.returncode == 0, freed.stderr
    eventually(lambda: "NotFound" in kubectl("get", "pod/old-violator").stderr)


def test_an_old_deployment_can_be_scaled_but_its_new_pods_are_refused(kubectl):
    assert kubectl("scale", "deployment/old-violator", "--replicas=2").returncode == 0
    eventually(lambda: "require-image-digest" in kubectl("get", "deployment/old-violator", "-o", "json").stdout)
    assert "denied the request" in kubectl("rollout", "restart", "deployment/old-violator").stderr
