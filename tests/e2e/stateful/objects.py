"""The kinds that are written, and random edits to them. Values come from small sets, so that policies meet them."""

from collections.abc import Callable
from typing import NamedTuple

from tests.e2e.stateful.widgets import COUNT_FIELD

NAMESPACES = ("team-a", "team-b", "shop")
NAME_PREFIXES = ("web-", "db-")
NAMESPACE_PREFIXES = ("team-", "lab-")
#: None removes the key.
LABELS = {"team": ("red", "blue", "ghost", None), "tier": ("front", "back", None), "debug": ("on", "full", None)}
ANNOTATIONS = {"ticket": ("OPS-1", None), "inject": ("proxy", "agent", None)}
GOOD_IMAGES = ("good.example/app:1", "good.example/app:2")
BAD_IMAGES = ("bad.example/app:1", "bad.example/app:2", "bad.example/app:3")


def labels(obj):
    return obj["metadata"].get("labels", {})


def annotations(obj):
    return obj["metadata"].get("annotations", {})


def pod_of(obj):
    """A Pod itself, or a Deployment's template."""
    return obj["spec"].get("template", obj)


def _set_one(rng, mapping, choices):
    key = rng.choice(list(choices))
    value = rng.choice([value for value in choices[key] if value != mapping.get(key)])
    if value is None:
        del mapping[key]
    else:
        mapping[key] = value


def relabel(rng, obj):
    _set_one(rng, obj["metadata"].setdefault("labels", {}), LABELS)


def annotate(rng, obj):
    _set_one(rng, obj["metadata"].setdefault("annotations", {}), ANNOTATIONS)


def relabel_template(rng, obj):
    relabel(rng, pod_of(obj))


def _any_container(rng, obj):
    return rng.choice(pod_of(obj)["spec"]["containers"])


def change_image(rng, obj):
    _any_container(rng, obj)["image"] = rng.choice(GOOD_IMAGES + BAD_IMAGES)


def change_cpu_limit(rng, obj):
    _any_container(rng, obj)["resources"]["limits"] = {"cpu": rng.choice(["500m", "1", "2", "4"])}


def make_privileged(rng, obj):
    _any_container(rng, obj)["securityContext"] = {"privileged": True}


def share_host_pid(rng, obj):
    pod_of(obj)["spec"]["hostPID"] = True


def add_debug_container(rng, obj):
    present = obj["spec"].setdefault("ephemeralContainers", [])
    container = {"name": f"debug-{len(present)}", "image": rng.choice(GOOD_IMAGES * 2 + BAD_IMAGES)}
    present.append({**container, "securityContext": {"privileged": rng.random() < 0.25}})


def count_field(obj):
    """The field of `spec` that the scale subresource writes."""
    return COUNT_FIELD.get(obj["apiVersion"], "replicas")


def change_count(rng, obj):
    obj["spec"][count_field(obj)] = rng.choice([1, 3, 8, 50])


def change_max_replicas(rng, obj):
    obj["spec"]["maxReplicas"] = rng.choice([2, 3, 8, 50])


def _cpu_target(api_version, percent):
    if api_version == "autoscaling/v1":
        return {"targetCPUUtilizationPercentage": percent}
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]}


def change_cpu_target(rng, obj):
    obj["spec"] |= _cpu_target(obj["apiVersion"], rng.choice([60, 70, 90, 95]))


def _pod_spec(api_version):
    # With a request and no memory limit, a resize never changes the QoS class, which the API server would refuse.
    def container(name):
        resources = {"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}}
        return {"name": name, "image": GOOD_IMAGES[0], "resources": resources}

    return {"containers": [container("app"), container("sidecar")]}


def _deployment_spec(api_version):
    template = {"metadata": {"labels": {"app": "app", "team": "red"}}, "spec": _pod_spec("v1")}
    return {"replicas": 2, "selector": {"matchLabels": {"app": "app"}}, "template": template}


def _autoscaler_spec(api_version):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"}
    return {"scaleTargetRef": target, "maxReplicas": 4, **_cpu_target(api_version, 50)}


class Kind(NamedTuple):
    name: str
    #: The preferred one first.
    api_versions: tuple[str, ...]
    #: Gives a compliant `spec` in an API version.
    spec: Callable
    #: What an update may change in `spec`.
    spec_edits: tuple[Callable, ...] = ()
    #: What only a new object may choose.
    fixed_edits: tuple[Callable, ...] = ()

    @property
    def edits(self):
        return (relabel, relabel, annotate, *self.spec_edits)

    def new(self, rng, metadata, edits):
        """A manifest in any served version, that many edits away from a compliant one."""
        api_version = rng.choice(self.api_versions)
        marks = {"labels": {"team": "red", "tier": rng.choice(["front", "back"])}, "annotations": {"ticket": "OPS-1"}}
        obj = {"apiVersion": api_version, "kind": self.name, "metadata": metadata | marks}
        obj["spec"] = self.spec(api_version)
        for edit in rng.choices(self.edits + self.fixed_edits, k=edits):
            edit(rng, obj)
        return obj


_POD_EDITS = (change_cpu_limit, make_privileged, share_host_pid)
NAMESPACE = Kind("Namespace", ("v1",), lambda api_version: {})
POD = Kind("Pod", ("v1",), _pod_spec, (change_image,) * 3, _POD_EDITS)
DEPLOYMENT = Kind(
    "Deployment", ("apps/v1",), _deployment_spec, (change_count, change_image, relabel_template, *_POD_EDITS)
)
AUTOSCALER = Kind(
    "HorizontalPodAutoscaler",
    ("autoscaling/v2", "autoscaling/v1"),
    _autoscaler_spec,
    (change_cpu_target, change_cpu_target, change_max_replicas),
)
WIDGET = Kind("Widget", tuple(COUNT_FIELD), lambda api_version: {COUNT_FIELD[api_version]: 2}, (change_count,) * 2)
KINDS = (NAMESPACE, POD, DEPLOYMENT, AUTOSCALER, WIDGET)
