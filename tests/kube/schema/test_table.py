"""The schema table is what a real API server gives, and agrees with what is written beside it."""

import json

from tools import kube_schema
from webhook.kube.kinds import GROUP_OF, NAMESPACED, plural
from webhook.kube.schema.table import BODY_TYPES, KINDS, definition_of
from webhook.kube.subresources import REVIEW_BODIES

CLUSTER_OPTIONS = kube_schema.CLUSTER_OPTIONS
TABLE = json.loads(kube_schema.TABLE.read_text())


def test_the_table_is_current(cluster):
    # Newer fields come from whichever lightkube-models is installed, and not from the server.
    types = {name: {key: entry[key] for key in entry.keys() - {"newer"}} for name, entry in TABLE["types"].items()}
    assert kube_schema.generate(cluster) == TABLE | {"types": types}, "run: python -m tools.kube_schema"


def test_every_type_that_is_named_is_defined():
    named = {*BODY_TYPES.values(), *(name for kind in KINDS.values() for name in kind.types.values())}
    for definition in map(definition_of, TABLE["types"]):
        named |= {each.strip("[{?") for each in (*definition.fields.values(), definition.status)}
    assert {name for name in named if "." in name} <= TABLE["types"].keys()


def test_kinds_that_are_off_by_default_are_known():
    assert {kind: NAMESPACED[group, kind] for (group, kind), each in KINDS.items() if not each.types} == {
        "LeaseCandidate": True
    }
    assert all(list(KINDS[GROUP_OF[kind], kind].types) == ["v1"] for kind in kube_schema.GRADUATED)


def test_merge_keys():
    pod = definition_of("core.v1.PodSpec").merge_keys
    assert pod["containers"] == "name" and "tolerations" not in pod
    assert definition_of("core.v1.Container").merge_keys["ports"] == "containerPort"
    assert definition_of("meta.v1.ObjectMeta").merge_keys["finalizers"] == ""


def test_names_of_kinds():
    assert GROUP_OF["Event"] == ""
    assert [*map(plural, ("Endpoints", "Ingress", "Gateway", "Proxy"))] == [
        "endpoints",
        "ingresses",
        "gateways",
        "proxies",
    ]


def test_the_bodies_of_subresources_are_those_that_the_server_has():
    proxies = {REVIEW_BODIES["proxy"].kind_for(kind) for kind in ("Node", "Service")}
    assert {body.kind_for("Pod") for body in REVIEW_BODIES.values()} | proxies == BODY_TYPES.keys()
