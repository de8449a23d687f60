"""`applied` against what the real kubectl stores."""

import copy
import json

import pytest

from webhook.base.data import OTHER_KEYS, Unknown
from webhook.manifests.simulate.apply import applied

APP = {"name": "app", "image": "a", "env": [{"name": "A", "value": "1"}], "resources": {"limits": {"cpu": "1"}}}
BASE = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"labels": {"a": "1", "b": "2"}, "annotations": {"note": "x"}, "finalizers": ["example.com/a"]},
    "spec": {
        "replicas": 2,
        "selector": {"matchLabels": {"app": "x"}},
        "template": {
            "metadata": {"labels": {"app": "x"}},
            "spec": {"containers": [APP, {"name": "side", "image": "b"}], "volumes": [{"name": "v"}]},
        },
    },
}
#: What somebody else does to the object after it was applied.
EDIT = {
    "metadata": {"labels": {"theirs": "1"}, "annotations": {"theirs": "1"}, "finalizers": ["example.com/theirs"]},
    "spec": {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "Z", "value": "9"}]}]}}},
}


def pod_spec(obj):
    return obj["spec"]["template"]["spec"]


CHANGES = {
    "nothing": lambda obj: None,
    "drop-a-label": lambda obj: obj["metadata"]["labels"].pop("a"),
    "null-a-label": lambda obj: obj["metadata"]["labels"].update(theirs=None),
    "drop-annotations": lambda obj: obj["metadata"].pop("annotations"),
    "swap-a-finalizer": lambda obj: obj["metadata"].update(finalizers=["example.com/b"]),
    "drop-limits": lambda obj: pod_spec(obj)["containers"][0]["resources"].pop("limits"),
    "swap-a-variable": lambda obj: pod_spec(obj)["containers"][0].update(env=[{"name": "B", "value": "2"}]),
    "drop-a-container": lambda obj: pod_spec(obj)["containers"].pop(),
    "recreate": lambda obj: obj["spec"].update(strategy={"type": "Recreate"}),
    "another-volume-type": lambda obj: pod_spec(obj)["volumes"][0].update(hostPath={"path": "/", "type": ""}),
}


def comparable(value):
    """Without the order of lists, and without what kubectl and the API server write on every change."""
    if type(value) is list:
        return sorted(map(comparable, value), key=lambda each: json.dumps(each, sort_keys=True))
    if type(value) is dict:
        noise = ("managedFields", "generation", "kubectl.kubernetes.io/last-applied-configuration")
        return {key: comparable(each) for key, each in value.items() if key not in noise}
    return value


def compare(cluster, name, change, *flags):
    written = copy.deepcopy(BASE)
    written["metadata"]["name"] = name
    cluster.kubectl("apply", *flags, "-f", "-", input=written)
    stored = cluster.request(
        "PATCH", cluster.path(written), EDIT, content_type="application/strategic-merge-patch+json"
    )
    change(written)
    real = cluster.kubectl("apply", *flags, "--dry-run=server", "-o", "json", "-f", "-", input=written).stdout
    assert comparable(applied(written, stored.json)) == comparable(json.loads(real))


@pytest.mark.parametrize("name", CHANGES)
def test_as_client_side_apply(cluster, name):
    compare(cluster, name, CHANGES[name])


@pytest.mark.parametrize(
    "name", ["drop-a-label", "swap-a-finalizer", "drop-limits", "swap-a-variable", "drop-a-container"]
)
def test_as_server_side_apply(cluster, name):
    compare(cluster, f"server-{name}", CHANGES[name], "--server-side")


def test_what_is_unknown_is_not_filled_in_from_the_stored_object():
    unknown = Unknown((), "render it")
    written = copy.deepcopy(BASE)
    written["metadata"]["labels"] = {OTHER_KEYS: unknown}
    pod_spec(written)["containers"] = [{"name": unknown}]
    result = applied(written, BASE)
    assert (result["metadata"]["labels"], pod_spec(result)["containers"]) == (
        {OTHER_KEYS: unknown},
        [{"name": unknown}],
    )


@pytest.mark.parametrize("text", ["{", "[]", "3", '{"spec": 3}', "[" * 5000])
def test_a_damaged_record_of_the_last_apply_removes_nothing(text):
    stored = {**BASE, "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": text}}}
    written = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {}, "spec": {}}
    assert applied(written, stored) == stored
