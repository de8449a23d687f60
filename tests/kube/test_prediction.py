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
from webhook.manifests import load_objects

CLUSTER_OPTIONS = {"controllers": True, "audit": False}
WORKLOADS = [manifest.value for manifest in load_objects([Path(__file__).with_name("workloads.yaml")])]
each_workload = pytest.mark.parametrize("workload", WORKLOADS, ids=lambda value: value["metadata"]["name"])
GENERATED_LABELS = re.compile("hash|controller-uid|job-name")


def prediction_of(workload, wanted=((),)):
    key = split_api_version(workload["apiVersion"])[0], workload["kind"]
    return prediction_for(*key, POD_PATHS[key], wanted), POD_PATHS[key]


def predict(workload, wanted=((),)):
    prediction, path = prediction_of(workload, wanted)
    return prediction.pod(dig(workload, path), workload) if prediction else dig(workload, path)


def comparable(pod):
    """Without generated names, and without what the cluster's classes and nodes decide."""
    pod = json.loads(re.sub(r"kube-api-access-\w+", "token", json.dumps(pod)))
    metadata, spec = pod["metadata"], pod["spec"]
    labels = {key: GENERATED_LABELS.search(key) is not None or value for key, value in metadata["labels"].items()}
    for key in ("priority", "preemptionPolicy", "affinity"):
        spec.pop(key, None)
    # A StatefulSet puts its claims first, where the prediction keeps the template's indexes.
    spec.get("volumes", []).sort(key=lambda volume: volume["name"])
    return labels, metadata["namespace"], metadata.get("annotations"), spec


@pytest.fixture(scope="module")
def stored(cluster):
    node = cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}})
    assert cluster.request("PATCH", cluster.path(node), {"spec": {"taints": None}}).ok
    objects = {each["metadata"]["name"]: cluster.create(each) for each in WORKLOADS}
    # A CronJob whose schedule was missed starts at once.
    missed = {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}
    assert cluster.request("PATCH", cluster.path(objects["cron"]) + "/status", missed).ok
    assert cluster.request("PATCH", cluster.path(objects["cron"]), {"spec": {"suspend": False}}).ok
    return objects


@each_workload
def test_the_prediction_is_the_real_pod(cluster, stored, workload):
    name = workload["metadata"]["name"]
    real = eventually(lambda: cluster.get(f"/api/v1/namespaces/default/pods?labelSelector=app={name}")["items"])[0]
    assert comparable(predict(stored[name])) == comparable(real)


@each_workload
def test_each_field_is_predicted_from_only_what_is_decoded(workload):
    workload = {**workload, "metadata": {**workload["metadata"], "namespace": "shop"}}
    untouched, whole = copy.deepcopy(workload), predict(workload)

    def leaves(value, path=()):
        if type(value) is dict:
            return {leaf for key, item in value.items() for leaf in leaves(item, (*path, key))}
        return {leaf for item in value for leaf in leaves(item, (*path, EACH_ITEM))} if type(value) is list else {path}

    for leaf in leaves(whole):
        prediction, pod_path = prediction_of(workload, [leaf])
        decoder = pruned_decoder({(*pod_path, *leaf), *(prediction.reads if prediction else ())})
        pruned = decoder.decode(json.dumps(workload))
        pod = prediction.pod(dig(pruned, pod_path), pruned) if prediction else dig(pruned, pod_path)
        assert list(expand(pod, leaf)) == list(expand(whole, leaf))
    assert workload == untouched


def test_other_fields_need_no_prediction():
    wanted = [("spec", "containers", EACH_ITEM, "resources", "limits"), ("metadata", "labels", "team")]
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
def test_any_value_is_safe_and_a_hidden_one_is_never_guessed(workload):
    workload = copy.deepcopy(workload)
    # An item that the controller would replace is judged as written where a hole hides that, so these have none.
    for key in ("volumes", "tolerations") if workload["kind"] in ("StatefulSet", "DaemonSet") else ():
        workload["spec"]["template"]["spec"].pop(key, None)
    real = predict(copy.deepcopy(workload))
    for parent, key in list(slots(workload["spec"])):
        original = parent[key]
        for parent[key] in JUNK:
            pod = predict(workload)
            if parent[key] is UNKNOWN and key != "name":
                assert contradictions(with_gaps(pod), real) == [], key
        parent[key] = original
