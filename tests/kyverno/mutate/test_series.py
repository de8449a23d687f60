"""Joined patches do what the patches would do one by one, and in linear time."""

import json
import random
from functools import reduce

import pytest

from tests.kyverno.build import mutate_rule, workload
from tests.kyverno.mutate.test_rules import containers, run
from webhook.expr.budget import Context
from webhook.kyverno.mutate import bodies
from webhook.kyverno.mutate.merge import merge_patch, schema_of
from webhook.kyverno.mutate.series import joined


def test_joining_changes_no_result():
    draw = random.Random(1)
    pod = workload("Pod", {"containers": [{"name": name, "image": "old"} for name in "abca"]})

    def patch():
        item = {"name": draw.choice("abcde"), **draw.choice([{"image": str(draw.random())}] * 4 + rare)}
        key = draw.choice(["containers"] * 5 + ["initContainers", "tolerations"])
        return {"spec": {key: [item], **draw.choice([{}] * 8 + [{"hostname": item["name"]}])}}

    def merged(patches):
        return reduce(lambda value, each: merge_patch(value, each, Context()), patches, pod)

    rare = [{"image": None}, {"$patch": "delete"}, {"$patch": "replace"}, {"env": [{"name": "A"}]}]
    for _ in range(300):
        patches = [patch() for _ in range(8)]
        assert merged(joined(patches, schema_of(pod))) == merged(patches)


def test_narrowing_changes_no_result(monkeypatch):
    draw = random.Random(1)
    bodies_of_items = [{"+(image)": "new"}, {"(image)": "old", "image": "{{ element }}"}, {"$patch": "delete"}, {}]

    def case():
        key = draw.choice(["containers"] * 4 + ["tolerations"])
        names = draw.choices(["a", "b", "c", "d", "e-1", "1", "1000m", "m", "Mi"], k=draw.randrange(6))
        items = [{"name": name, **draw.choice([{}, {"image": "old"}])} for name in names]
        picks = draw.sample(["a", "b", "c", "d", "e-1", draw.choice(["f", "a", "*", "!b", "1", "m"])], 4)
        patch = {"spec": {key: [{"(name)": "{{ element }}", **draw.choice(bodies_of_items)}]}}
        loop = {"list": f"`{json.dumps(picks)}`", "patchStrategicMerge": patch}
        return [mutate_rule({"foreach": [loop]})], workload("Pod", {key: items})

    cases = [case() for _ in range(200)]
    results = [run(*each)[0]["r"].object for each in cases]
    monkeypatch.setattr(bodies, "picked_by_name", lambda skeleton: None)
    assert results == [run(*each)[0]["r"].object for each in cases] and sum(map(bool, results)) > 50


@pytest.mark.parametrize("key", ["name", "(name)"])
def test_a_loop_over_thousands_of_containers_is_within_the_budget(key):
    pod = workload("Pod", {"containers": [{"name": f"c{number}", "image": "a"} for number in range(3000)]})
    patch = containers({key: "{{ element.name }}", "image": "mirror/{{ element.image }}"})
    _, changes = run([mutate_rule({"foreach": [{"list": "request.object.spec.containers", **patch}]})], pod)
    assert changes == {f"spec.containers[{number}].image": "mirror/a" for number in range(3000)}
