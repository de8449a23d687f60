"""builtin:pod-security against upstream's fixtures, and against the Pod Security admission of a real API server."""

import json
import re
from collections import Counter

import pytest

from tests.policies.pods import Pods
from tests.support import ROOT, eventually, run_admit, shared
from webhook.documents import read_file
from webhook.kube.workloads import POD_PATHS

LEVELS = ["baseline", "restricted"]
#: Each policy, with the name of its fixtures and the reason that the API server gives.
CONTROLS = {
    "default-proc-mount": ("procmount", "procMount"),
    "drop-capabilities": ("capabilities_restricted", "unrestricted capabilities"),
    "no-custom-selinux": ("selinuxoptions", "seLinuxOptions"),
    "no-extra-capabilities": ("capabilities_baseline", "non-default capabilities"),
    "no-host-namespaces": ("hostnamespaces", "host namespaces"),
    "no-host-path-volumes": ("hostpathvolumes", "hostPath volumes"),
    "no-host-ports": ("hostports", "hostPort"),
    "no-host-process": ("windowshostprocess", "hostProcess"),
    "no-privilege-escalation": ("allowprivilegeescalation", "allowPrivilegeEscalation != false"),
    "no-privileged-containers": ("privileged", "privileged"),
    "no-probe-hosts": ("hostprobesandhostlifecycle", "probe or lifecycle host"),
    "no-root-user": ("runasuser", "runAsUser=0"),
    "no-unconfined-apparmor": ("apparmorprofile", "forbidden AppArmor profile"),
    "no-unconfined-seccomp": ("seccompprofile_baseline", "seccompProfile"),
    "no-unmasked-proc": ("procmount", "procMount"),
    "no-unsafe-sysctls": ("sysctls", "forbidden sysctls"),
    "non-root-containers": ("runasnonroot", "runAsNonRoot != true"),
    "require-seccomp-profile": ("seccompprofile_restricted", "seccompProfile"),
    "safe-volume-types": ("restrictedvolumes", "restricted volume types"),
}
#: At the restricted level the API server leaves these to the stricter control.
SUPERSEDED = {"no-extra-capabilities", "no-host-path-volumes", "no-unconfined-seccomp"}


@pytest.fixture
def standard(tmp_path):
    """Gives a file that extends a level of the set at one version."""

    def write(level, version):
        spec = {"extends": f"builtin:pod-security/{level}", "params": {"version": version}}
        policy = {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "pinned"}, "spec": spec}
        (file := tmp_path / "pinned.json").write_text(json.dumps(policy))
        return file

    return write


def denials(policy, objects):
    """By name, the policies that each object fails in `admit check`."""
    text = "\n".join(map(json.dumps, objects))
    done = run_admit("check", "-p", policy, "-o", "json", "-", input=text)
    assert done.returncode in (0, 1), done.stderr
    failed = {each["metadata"]["name"]: set() for each in objects}
    report = json.loads(done.stdout)
    assert report["summary"]["pass"] > len(objects)
    for result in (each for each in report["results"] if each["result"] != "skip"):
        assert (result["result"], result["action"]) == ("fail", "Deny"), result
        failed[result["resource"]["name"]].add(result["policy"].removeprefix("pinned/"))
    return failed


def wrapped(pod, name, group, kind):
    value = {"metadata": pod["metadata"], "spec": pod["spec"]}
    for step in reversed(POD_PATHS[group, kind]):
        value = {step: value}
    metadata = {**value.get("metadata", {}), "name": name}
    return {**value, "apiVersion": f"{group}/v1".lstrip("/"), "kind": kind, "metadata": metadata}


@pytest.mark.parametrize(("level", "total"), [("baseline", 48), ("restricted", 96)])
@pytest.mark.slow
def test_fixtures_as_pods_and_in_each_controller(standard, level, total):
    files = sorted(shared("conformance", "pod-security", level).glob("*/*.yaml"))
    assert len(files) == total
    by_name = {
        f"{kind}-{file.parent.name}-{file.stem}": (file, group, kind) for file in files for group, kind in POD_PATHS
    }
    objects = [wrapped(read_file(str(file))[0].value, name, *kind) for name, (file, *kind) in by_name.items()]
    wrong = {}
    for name, policies in denials(standard(level, "v1.34"), objects).items():
        file = by_name[name][0]
        controls = {CONTROLS[policy][0] for policy in policies}
        if file.stem.rstrip("0123456789") not in controls if file.parent.name == "fail" else controls:
            wrong[name] = policies
    assert wrong == {}


def reasons(response):
    """What Pod Security admission objects to. None if the pod is not valid, and so never reached it."""
    if response.status == 422:
        return None
    if response.ok:
        return set()
    _, listed = re.split(r':v1\.\d+": ', response.json["message"], maxsplit=1)
    return {reason.replace("profiles", "profile") for reason in re.sub(r" \([^()]*\)", "", listed).split(", ")}


def enforce(cluster, namespace, level, version="v1.34"):
    labels = {"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version}
    assert cluster.request("PATCH", f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}}).ok
    spec = {"hostPID": True, "containers": [{"name": "app", "image": "app:1"}]}
    probe = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec}
    eventually(lambda: f"{level}:{version}" in cluster.try_create(probe, namespace, dry_run=True).text)


def compare(policy, level, pods, upstream):
    """Both must refuse the same pods, and for the same controls."""
    valid = [pod for pod in pods if upstream[pod["metadata"]["name"]] is not None]
    assert len(valid) > 0.75 * len(pods)
    disagreements = []
    for pod, (name, policies) in zip(valid, denials(policy, valid).items(), strict=True):
        ours = {CONTROLS[each][1] for each in policies - (SUPERSEDED if level == "restricted" else set())}
        if ours != upstream[name] or bool(policies) != bool(upstream[name]):
            disagreements.append((policies, upstream[name], json.dumps(pod)))
    assert disagreements == []
    outcomes = Counter(bool(upstream[pod["metadata"]["name"]]) for pod in valid)
    assert min(outcomes[True], outcomes[False]) > 0.15 * len(valid)


@pytest.mark.parametrize("level", LEVELS)
def test_generated_pods_get_the_api_servers_verdict(cluster, standard, level):
    namespace = cluster.namespace()
    enforce(cluster, namespace, level)
    generator = Pods(f"create {level}")
    pods = [generator.pod(f"pod-{number}") for number in range(1500)]
    upstream = {pod["metadata"]["name"]: reasons(cluster.try_create(pod, namespace, dry_run=True)) for pod in pods}
    compare(standard(level, "v1.34"), level, pods, upstream)
    seen = set().union(*filter(None, upstream.values()))
    assert len(seen) == {"baseline": 12, "restricted": 15}[level], "the pods must exercise every control"


@pytest.mark.parametrize("level", LEVELS)
def test_generated_ephemeral_containers_get_the_api_servers_verdict(cluster, standard, level):
    namespace = cluster.namespace()
    generator = Pods(f"debug {level}")
    pods = [generator.pod(f"pod-{number}", ephemeral=True) for number in range(300)]
    before = [{**pod, "spec": {**pod["spec"], "ephemeralContainers": []}} for pod in pods]
    created = [cluster.try_create(pod, namespace).ok for pod in before]
    enforce(cluster, namespace, level)
    upstream = {}
    for pod, exists in zip(pods, created, strict=True):
        path = f"{cluster.path(pod, namespace)}/ephemeralcontainers?dryRun=All"
        patch = {"spec": {"ephemeralContainers": pod["spec"]["ephemeralContainers"]}}
        upstream[pod["metadata"]["name"]] = reasons(cluster.request("PATCH", path, patch)) if exists else None
    compare(standard(level, "v1.34"), level, pods, upstream)


@pytest.mark.parametrize("version", ["v1.25", "v1.28", "v1.30", "v1.33"])
def test_older_versions_get_the_api_servers_verdict(cluster, standard, version):
    namespace = cluster.namespace()
    enforce(cluster, namespace, "baseline", version)
    generator = Pods(f"create {version}")
    pods = [generator.pod(f"pod-{number}") for number in range(300)]
    upstream = {pod["metadata"]["name"]: reasons(cluster.try_create(pod, namespace, dry_run=True)) for pod in pods}
    compare(standard("baseline", version), "baseline", pods, upstream)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("builtin:pod-security/baseline", set()),
        ("builtin:pod-security/restricted", {"default-proc-mount"}),
        ("builtin:core", {"require-run-as-non-root"}),
    ],
)
def test_what_a_user_namespace_relaxes_by_default(policy, expected):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "root"}}
    documents = read_file(str(ROOT / "examples/compliant.yaml"))
    [spec] = [each.value["spec"]["template"]["spec"] for each in documents if each.value["kind"] == "Deployment"]
    spec["containers"][0]["securityContext"] |= {"runAsUser": 0, "runAsNonRoot": False, "procMount": "Unmasked"}
    assert denials(policy, [{**pod, "spec": {**spec, "hostUsers": False}}]) == {"root": expected}
