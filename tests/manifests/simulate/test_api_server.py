"""Defaults, refusals and `kubectl describe`, each against the real API server and kubectl."""

import copy
import json
import re
from pathlib import Path

import pytest

from tests.manifests.forms.unknowns import contradictions
from tests.manifests.simulate.echo import VERSION_LABEL, echo
from tests.support import eventually
from webhook.base.data import dig
from webhook.base.errors import InputError
from webhook.documents import Document, read_documents
from webhook.kube.kinds import split_api_version
from webhook.kube.workloads import POD_PATHS
from webhook.manifests import Manifest, OfflineLookups, Scenario, load_objects
from webhook.manifests.simulate.conversion import event_in_group
from webhook.manifests.simulate.defaults import UID
from webhook.manifests.simulate.validation import refusals

EXISTING = load_objects([Path(__file__).with_name("existing.yaml")])
TRIED = load_objects([Path(__file__).with_name("objects.yaml")])
VERSIONED = load_objects([Path(__file__).with_name("versions.yaml")])
WORKLOADS = [m for m in TRIED if (split_api_version(m.value["apiVersion"])[0], m.value["kind"]) in POD_PATHS]
# What the server allocates or keeps its books with, which no dry run can know.
MADE_UP = {"uid", "creationTimestamp", "generation", "managedFields", "status", "nodePort"}
MADE_UP |= {"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "deprecated.daemonset.template.generation"}
MADE_UP |= {"kubernetes.io/limit-ranger"}


def name(manifest):
    return f"{manifest.value['kind']}-{manifest.value['metadata'].get('name', 'generated')}"


def comparable(value):
    def strip(value):
        if type(value) is dict:
            kept = {key: strip(item) for key, item in value.items() if key not in MADE_UP and item is not None}
            return {key: item for key, item in kept.items() if item or key != "annotations"}
        return [*map(strip, value)] if type(value) is list else value

    text = json.dumps(strip(value), sort_keys=True, indent=1)
    return re.sub(r"\w{8}(-\w{4}){3}-\w{12}", UID, re.sub(r"(kube-api-access|generated)-\w+", r"\1", text))


@pytest.fixture(scope="module")
def send(cluster):
    for manifest in EXISTING:
        cluster.create(manifest.value)
    eventually(lambda: cluster.try_create(TRIED[0].value, dry_run=True).ok)
    with echo(cluster, "Validating") as send:
        yield send


@pytest.mark.parametrize("manifest", TRIED, ids=name)
def test_the_object_is_what_the_webhook_gets(send, manifest):
    real = send(manifest.value)
    assert real, send.refusal
    ours = request_for(manifest)
    assert comparable(ours.object) == comparable(real)
    if real["kind"] == "Namespace":
        # Rules see this for a generated name too, though the API server then leaves it out.
        send.request["namespace"] = real["metadata"]["name"]
    assert envelope(ours.admission()) == envelope(send.request)


def request_for(manifest):
    return Scenario(OfflineLookups(m.value for m in EXISTING)).request(manifest)


def envelope(request):
    """All but the objects, and what depends on the client."""
    fields = {key: value for key, value in request.items() if key not in ("object", "oldObject", "userInfo", "dryRun")}
    return comparable(fields | {"options": {**request["options"], "dryRun": None}})


@pytest.mark.parametrize(
    ("manifest", "version"),
    [
        pytest.param(manifest, version, id=f"{name(manifest)}-{version}")
        for manifest in VERSIONED
        for version in ("v1", "v1beta1" if manifest.value["kind"] == "Widget" else "v2")
    ],
)
def test_an_object_is_converted_as_for_a_webhook(send, manifest, version):
    value = copy.deepcopy(manifest.value)
    value["metadata"]["labels"] = {VERSION_LABEL: version}
    real = send(value)
    assert real, send.refusal
    ours = request_for(Manifest(value, manifest.document)).in_version(version)
    assert comparable(ours.object) == comparable(real)
    assert envelope(ours.admission()) == envelope(send.request)


def test_a_stored_autoscaler_is_converted_with_its_status(cluster, send):
    stored = cluster.create(VERSIONED[0].value)
    current = [json.loads(json.dumps(each).replace('"target"', '"current"')) for each in stored["spec"]["metrics"]]
    condition = {"type": "AbleToScale", "status": "True", "lastTransitionTime": "2024-01-02T03:04:05Z", "reason": "R"}
    status = {"currentReplicas": 1, "desiredReplicas": 2, "currentMetrics": current, "conditions": [condition]}
    assert cluster.request("PATCH", cluster.path(stored) + "/status", {"status": status}).ok
    v2, v1 = (cluster.get(cluster.path(stored).replace("/v2/", f"/{version}/")) for version in ("v2", "v1"))
    ours = OfflineLookups().converted(v2, "v1")
    assert (comparable(ours), ours["status"]) == (comparable(v1), v1["status"])
    # v1 has lost what its required fields cannot tell, so the server is asked what it makes of that.
    back = cluster.request("PUT", cluster.path(v1) + "/status", v1)
    assert back.ok, back.text
    assert OfflineLookups().converted(v1, "v2")["status"] == cluster.get(cluster.path(stored))["status"]


def test_an_event_is_converted_between_its_groups(cluster):
    times = dict.fromkeys(("firstTimestamp", "lastTimestamp"), "2024-01-02T03:04:05Z")
    full = {"message": "m", "count": 2, "source": {"host": "h"}, "reportingComponent": "a/b", "reason": "R", **times}
    for number, fields in enumerate([{}, full]):
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": f"e{number}"}, **fields}
        core = cluster.create(event | {"involvedObject": {"namespace": "default"}}, "default")
        new = cluster.get(f"/apis/events.k8s.io/v1/namespaces/default/events/e{number}")
        assert comparable(event_in_group(core, "events.k8s.io")) == comparable(new)
        assert comparable(event_in_group(new, "")) == comparable(core)


def test_a_pod_keeps_its_user_namespace(send):
    """The Pod Security policies exempt such a pod, so the webhook must see the field as a dry run does."""
    spec = {"hostUsers": False, "containers": [{"name": "a", "image": "a"}]}
    real = send({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
    assert real["spec"]["hostUsers"] is False


POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
CONTAINER = POD + "spec:\n  containers:\n  - name: a\n    image: a\n"
REFUSED = [
    (POD + "spec:\n  containers:\n    name: a\n", 5, "spec.containers must be a list, not a map"),
    (POD + "spec:\n  containers: [a]\n", 5, "spec.containers[0] must be a map, not a string"),
    (POD + "spec:\n  containers: []\n", 5, "spec.containers is missing or empty"),
    (POD + "spce:\n  containers: [{name: a, image: a}]\n", 4, 'unknown field "spce"'),
    (POD, 1, "spec.containers is missing or empty"),
    (CONTAINER + "    securitycontext: {}\n", 8, 'did you mean "securityContext"?'),
    (CONTAINER + "  initcontainers: [{name: b, image: b}]\n", 8, 'did you mean "initContainers"?'),
    (CONTAINER + "    securityContext: {privileged: 'true'}\n", 8, "must be true or false, not a string"),
    (CONTAINER + "    securityContext: {runAsUser: '0'}\n", 8, "must be a whole number, not a string"),
    (CONTAINER + "    resources: {limits: {memory: 500mi}}\n", 8, "must be a quantity"),
    (CONTAINER + "    resources: {limits: {cpu: ''}}\n", 8, "must be a quantity"),
    (CONTAINER + "    env: [{name: A, value: yes}]\n", 8, "must be a string, not a boolean"),
    ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {v: 1}}", 3, "must be a string, not a number"),
    ("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {a: hunter-2}", 4, "must be base64"),
    ("apiVersion: extensions/v1beta1\nkind: Deployment\nmetadata: {name: a}", 1, "use apps/v1"),
    ("apiVersion: v1\nkind: Deployment\nmetadata: {name: a}", 1, "use apps/v1"),
    ("apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: a}", 2, 'did you mean "Deployment"?'),
]


@pytest.mark.parametrize(("text", "line", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_what_the_server_refuses_is_refused(cluster, text, line, message):
    assert cluster.kubectl("create", "--dry-run=server", "-f", "-", input=text, check=False).returncode == 1
    (document,) = read_documents(text, "f")
    problems = []
    try:
        Scenario(OfflineLookups()).request(Manifest(document.value, document), problems)
    except InputError as error:
        problems = error.problems
    assert problems[0].line == line
    assert message in str(problems[0])
    assert "hunter" not in str(problems[0])


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"])
def test_a_selector_that_misses_its_template_is_refused(cluster, kind):
    pod = {"metadata": {"labels": {"app": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": pod}
    value = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec}
    assert "`selector` does not match template `labels`" in cluster.try_create(value, dry_run=True).json["message"]
    manifest = Manifest(value, Document(value, "f"))
    assert len(refusals(manifest, request_for(manifest))) == 1


@pytest.mark.parametrize("manifest", WORKLOADS, ids=name)
def test_describe_claims_nothing_untrue(cluster, send, manifest, tmp_path):
    real = cluster.create(manifest.value)
    metadata = real["metadata"]
    text = cluster.kubectl("describe", real["kind"], metadata["name"], "-n", metadata["namespace"]).stdout
    (tmp_path / "out.txt").write_text(text)
    (described,) = load_objects([tmp_path / "out.txt"])
    if real["kind"] == "ReplicationController":
        # kubectl prints it exactly as it does a ReplicaSet.
        real |= {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    # kubectl sorts them.
    pod = dig(real, POD_PATHS[split_api_version(real["apiVersion"])[0], real["kind"]])
    pod["spec"].get("tolerations", []).sort(key=lambda toleration: toleration.get("key", ""))
    assert contradictions(described.value, real) == []
