"""Whatever stands in any field, an object becomes a request or an error."""

import copy
from contextlib import suppress

import pytest

from tests.support import ROOT
from webhook.base.data import OTHER_KEYS, Unknown
from webhook.base.errors import InputError
from webhook.documents import Document
from webhook.engine.lookups import UnknownError
from webhook.manifests import Manifest, OfflineLookups, Scenario, load_objects

EXISTING, TRIED, VERSIONED = (
    [manifest.value for manifest in load_objects([ROOT / f"tests/manifests/simulate/{name}.yaml"])]
    for name in ("existing", "objects", "versions")
)
OBJECTS = [*EXISTING, *TRIED, *VERSIONED]
#: The objects whose defaults depend on the existing ones.
DEPENDENT = [value for value in TRIED if value["metadata"].get("name") in ("parts", "in-limit-range", "sandboxed")]
DEPENDENT += [value for value in TRIED if value["kind"] in ("Ingress", "PersistentVolumeClaim")][::3]
UNKNOWN = Unknown((), "")
JUNK = [
    None,
    "",
    "x",
    0,
    1.5,
    1e300,
    True,
    [],
    [None],
    ["x"],
    {},
    {"x": None},
    UNKNOWN,
    [UNKNOWN],
    {OTHER_KEYS: UNKNOWN},
]


def slots(value):
    for key, item in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield value, key
        yield from slots(item)


def request_for(value, beside):
    manifest = Manifest(value, Document(value, "f"), "template")
    request = Scenario(OfflineLookups(beside)).request(manifest, [])
    for version in ("v1", "v2"):
        with suppress(UnknownError):
            request.in_version(version)
    return request


@pytest.mark.parametrize("index", range(len(OBJECTS)), ids=[value["metadata"].get("name") for value in OBJECTS])
@pytest.mark.slow
def test_junk_in_each_field(index):
    objects = copy.deepcopy(OBJECTS)
    value = objects[index]
    subjects = [value, *DEPENDENT] if index < len(EXISTING) else [value]
    outcomes = set()
    for parent, key in list(slots(value)):
        if parent is value and key in ("apiVersion", "kind"):
            continue
        original = parent[key]
        for parent[key] in JUNK:
            for subject in subjects:
                try:
                    outcomes.add(request_for(subject, objects[: len(EXISTING)]).target.kind)
                except InputError as error:
                    outcomes.add(error.problems[0].file)
        parent[key] = original
    assert {value["kind"], "f"} <= outcomes
