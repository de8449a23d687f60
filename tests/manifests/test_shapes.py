"""Whatever stands in any field, an object becomes a request or an error."""

import copy
from pathlib import Path

import pytest

from webhook.data import OTHER_KEYS, Unknown
from webhook.errors import InputError
from webhook.manifests import Manifest, OfflineWorld, Scenario, load_objects
from webhook.yamlio import Document

OBJECTS = [manifest.value for manifest in load_objects([Path(__file__).with_name("objects.yaml")])]
HOLE = Unknown((), "")
JUNK = [None, "", "x", 0, 1.5, 1e300, True, [], [None], ["x"], {}, {"x": None}, HOLE, [HOLE], {OTHER_KEYS: HOLE}]


def slots(value):
    for key, item in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield value, key
        yield from slots(item)


def judge(value, beside):
    manifest = Manifest(value, Document.of(value, "f"), (), "template")
    return Scenario(OfflineWorld(beside)).request(manifest, [])


@pytest.mark.parametrize("index", range(len(OBJECTS)), ids=[value["metadata"]["name"] for value in OBJECTS])
def test_junk_in_each_field(index):
    objects = copy.deepcopy(OBJECTS)
    value = objects[index]
    # The first four shape the defaults of the three after them.
    subjects = [value, *objects[4:7]] if index < 4 else [value]
    outcomes = set()
    for parent, key in list(slots(value)):
        if parent is value and key in ("apiVersion", "kind"):
            continue
        original = parent[key]
        for parent[key] in JUNK:
            for subject in subjects:
                try:
                    outcomes.add(judge(subject, objects[:4]).target.kind)
                except InputError as error:
                    outcomes.add(error.problems[0].file)
        parent[key] = original
    assert {value["kind"], "f"} <= outcomes
