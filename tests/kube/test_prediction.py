"""`pod` for a workload is the pod that the real controller manager makes of its template."""

import copy
import json
import re
from pathlib import Path

import pytest

from tests.kube.schema.test_decode import JUNK, UNKNOWN, slots
from tests.manifests.forms.unknowns import contradictions
from tests.support import eventually
from webhook.base.data import EACH_ITEM, Unknown, dig, expand
from webhook.engine.pruning import pruned_decoder
from webhook.expr.partial import truth
from webhook.kube.kinds import split_api_version
from webhook.kube.prediction import prediction_for
from webhook.kube.workloads import POD_PATHS
from webhook.manifests import OfflineLookups, load_objects

CLUSTER_OPTIONS = {"controllers": True, "audit": False}
WORKLOADS = [manifest.value for manifest in load_objects([Path(__file__).with_name("workloads.yaml")])]
SOURCES = [manifest.value for manifest in load_objects([Path(__file__).with_name("pod_sources.yaml")])]
OTHERS = OfflineLookups(SOURCES)
each_workload = pytest.mark.parametrize("workload", WORKLOADS, ids=lambda value: value["metadata"]["name"])
NAMESPACES = ("default", "filled")
each_namespace = pytest.mark.parametrize("namespace", NAMESPACES)
GENERATED_LABELS = re.compile("hash|controller-uid|job-name")


def placed(workload, namespace):
    """In `filled`, a workload also names a RuntimeClass."""
    workload = copy.deepcopy(workload)
    workload["metadata"]["namespace"] = namespace
    if namespace == "filled":
        dig(workload, prediction_of(workload)[1])["spec"]["runtimeClassName"] = "sandbox"
    return workload


def prediction_of(workload, wanted=((),)):
    key = split_api_version(workload["apiVersion"])[0], workload["kind"]
    return prediction_for(*key, POD_PATHS[key], wanted), POD_PATHS[key]


def predict(workload, wanted=((),), namespace="default"):
    prediction, path = prediction_of(workload, wanted)
    return prediction.pod(dig(workload, path), workload, OTHERS, namespace) if prediction else dig(workload, path)


def comparable(pod):
    """Without generated names, and without what the cluster's nodes decide."""
    pod = json.loads(re.sub(r"kube-api-access-\w+", "token", json.dumps(pod)))
    metadata, spec = pod["metadata"], pod["spec"]
    labels = {key: GENERATED_LABELS.search(key) is not None or value for key, value in metadata["labels"].items()}
    spec.pop("affinity", None)
    # A StatefulSet puts its claims first, where the prediction keeps the template's indexes.
    spec.get("volumes", []).sort(key=lambda volume: volume["name"])
    return labels, metadata["namespace"], metadata.get("annotations"), spec


@pytest.fixture(scope="module")
def stored(cluster):
    labels = {"sandbox": "true"}
    node = cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node", "labels": labels}})
    assert cluster.request("PATCH", cluster.path(node), {"spec": {"taints": None}}).ok
    cluster.namespace("filled")
    for each in SOURCES:
        cluster.apply(each)
    spec = {"runtimeClassName": "sandbox", "containers": [{"name": "app", "image": "a"}]}
    probe = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "namespace": "filled"}, "spec": spec}
    filled = {"priorityClassName", "imagePullSecrets", "overhead"}
    eventually(lambda: filled <= cluster.try_create(probe, dry_run=True).json.get("spec", {}).keys())
    objects = {}
    for namespace in NAMESPACES:
        for each in WORKLOADS:
            objects[namespace, each["metadata"]["name"]] = cluster.create(placed(each, namespace))
        # A CronJob whose schedule was missed starts at once.
        cron, missed = cluster.path(objects[namespace, "cron"]), {"lastScheduleTime": "2020-01-01T00:00:00Z"}
        assert cluster.request("PATCH", f"{cron}/status", {"status": missed}).ok
        assert cluster.request("PATCH", cron, {"spec": {"suspend": False}}).ok
    return objects


@each_workload
@each_namespace
def test_the_prediction_is_the_real_pod(cluster, stored, workload, namespace):
    name = workload["metadata"]["name"]
    real = eventually(lambda: cluster.get(f"/api/v1/namespaces/{namespace}/pods?labelSelector=app={name}")["items"])[0]
    assert comparable(predict(stored[namespace, name], namespace=namespace)) == comparable(real)


@each_workload
@each_namespace
def test_each_field_is_predicted_from_only_what_is_decoded(workload, namespace):
    workload = placed(workload, namespace)
    untouched, whole = copy.deepcopy(workload), predict(workload, namespace=namespace)

    def leaves(value, path=()):
        if type(value) is dict:
            return {leaf for key, item in value.items() for leaf in leaves(item, (*path, key))}
        return {leaf for item in value for leaf in leaves(item, (*path, EACH_ITEM))} if type(value) is list else {path}

    for leaf in leaves(whole):
        prediction, pod_path = prediction_of(workload, [leaf])
        decoder = pruned_decoder({(*pod_path, *leaf), *(prediction.reads if prediction else ())})
        pruned = decoder.decode(json.dumps(workload))
        pod = predict(pruned | {key: workload[key] for key in ("apiVersion", "kind")}, [leaf], namespace)
        assert list(expand(pod, leaf)) == list(expand(whole, leaf))
    assert workload == untouched


def test_other_fields_need_no_prediction():
    wanted = [("spec", "containers", EACH_ITEM, "image"), ("metadata", "labels", "team")]
    assert [prediction_of(workload, wanted)[0] for workload in WORKLOADS] == [None] * len(WORKLOADS)


def with_gaps(value):
    """An item that shows nothing but holes may be absent, as a hole in its place may."""
    if type(value) is dict:
        return {key: with_gaps(item) for key, item in value.items()}
    if type(value) is not list:
        return value
    hidden = [type(item) is dict and type(truth(item)) is Unknown for item in value]
    return [UNKNOWN if gap else with_gaps(item) for item, gap in zip(value, hidden, strict=True)]


@each_workload
@each_namespace
def test_any_value_is_safe_and_a_hidden_one_is_never_guessed(workload, namespace):
    workload = placed(workload, namespace)
    # An item that the controller would replace is judged as written where a hole hides that, so these have none.
    for key in ("volumes", "tolerations") if workload["kind"] in ("StatefulSet", "DaemonSet") else ():
        workload["spec"]["template"]["spec"].pop(key, None)
    real = predict(copy.deepcopy(workload), namespace=namespace)
    for parent, key in list(slots(workload["spec"])):
        original = parent[key]
        for parent[key] in JUNK:
            pod = predict(workload, namespace=namespace)
            if parent[key] is UNKNOWN and key != "name":
                assert contradictions(with_gaps(pod), real) == [], key
        parent[key] = original
