"""Generated rules never excuse a new violation. The oracles use only whether a request passes, and no fingerprints."""

import json
import os
from random import Random

import pytest

from tests.engine.test_updates import changed
from tests.policy.deciding import decide_on
from tests.policy.test_differential import compile_values, served
from webhook.server.router import Router

SEEDS = range(int(os.environ.get("ADMIT_FUZZ_EXAMPLES", "400")))
WORDS = ["a", "b", "c", "d"]
PARAMS = {"list": ["a", "b"], "one": ["a"], "map": {"a": "a", "b": "c"}, "deep": {"a": {"k": "a"}, "b": {"k": "b"}}}
LABELS = ["metadata.labels.x", "metadata.labels.y"]
FIELDS = [
    *("spec.x", "spec.y", "spec.map.a", "spec.map.b", "spec.list.0", "spec.list.1"),
    *(f"spec.parts.{index}.{key}" for index in range(2) for key in ("x", "y")),
]
#: For each sort of value, the ways to write one. `<sort>` is filled in turn, and `$` leads back to the names in scope.
LEAVES = {
    "word": ["'a'", "'b'", "$object.spec.x", "$object.spec.y", "$object.spec.map.a", "$object.spec.list[0]"],
    "words": ["$params.list", "$params.one", "$object.spec.list", "$object.spec.parts[*].x", "$chosen"],
    "parts": ["$object.spec.parts"],
    "map": ["$params.map", "$object.spec.map"],
    "test": ["$object.spec.x == 'a'", "$flag"],
}
FORMS = {
    "word": [
        *("lookup(<map>, <word>)", "lookup($params.deep, <word>).k", "(<word> | lookup(root().params.map, @))"),
        *("not_null(<word>, <word>)", "(<word> || 'd')", "if(<test>, <word>, <word>)", "{k: <word>}.k"),
        *("to_lower(<word> || '')", "(<words> | [-1])", "(<map>).a"),
    ],
    "words": [
        *("[<word>]", "[<word>, <word>]", "concat(<words>, <words>)", "unique(<words>)", "values(<map>)"),
        *("intersection(<words>, <words>)", "difference(<words>, <words>)", "(<parts> | [*].y)"),
        *("(<words> | [?@ == <inner word>])", "(<words> | [?@ != <inner word>])", "(<words> || `[]`)"),
        *("(<words> | [*].lookup(root().params.map, @))", "items(<map>)[?value == <inner word>].key"),
        *("if(<test>, <words>, <words>)", "(<words> || <words>)"),
    ],
    "parts": [
        *("$object.spec.parts[?x == <inner word>]", "(<parts> | [?y != <inner word>])"),
        *("if(<test>, <parts>, <parts>)", "(<parts> || <parts>)", "(<parts> | [*].if(x == <inner word>, @, `null`))"),
    ],
    "map": [
        *("{a: <word>}", "{a: <word>, b: <word>}", "merge(<map>, <map>)"),
        *("if(<test>, <map>, <map>)", "((<test>) && <map> || <map>)"),
    ],
    "test": [
        *("<word> == <word>", "<word> != <word>", "<word>", "<words>", "<parts>", "!(<words>)", "!(<parts>)"),
        *("contains(<words>, <word>)", "label_match(<map>, <map>)", "length(<words>) == `0`", "length(<parts>) > `1`"),
        *("!(<test>)", "(<test> || <test>)", "<test> && <test>"),
    ],
}
ON_THE_CHANGE = [
    *(f"object.{path} != oldObject.{path}" for path in (*LABELS, "spec.x", "metadata.labels")),
    "request.object.metadata.labels.x != request.oldObject.metadata.labels.x",
    "request.operation == 'CREATE' || object.metadata.labels.x == 'a'",
    "!contains(values(oldObject.metadata.labels || `{}`), object.metadata.labels.x)",
    "difference([object.metadata.labels.x], [oldObject.metadata.labels.x])",
    "!label_match({x: object.metadata.labels.x}, oldObject.metadata.labels)",
]


def expression(random, sort, depth, bound=(), root=""):
    options = LEAVES[sort] + [each for kind, each in bound if kind == sort] * 4
    first, *rest = random.choice(FORMS[sort] if random.random() < depth / 2.5 else options).split("<")
    for piece in rest:
        hole, after = piece.split(">", 1)
        inner = "root()." if hole.startswith("inner") else root
        first += expression(random, hole.split()[-1], depth - 1, bound, inner) + after
    return first.replace("$", root)


def generated_policy(random, when=None):
    rule, bound = {"name": "r"}, []
    if random.random() < 0.4:
        sort = random.choice(["parts", "words"])
        rule["forEach"] = f"each in {expression(random, sort, 2)}"
        bound = [("word", "$each.x"), ("word", "$each.y")] if sort == "parts" else [("word", "$each")]
    if when or random.random() < 0.3:
        rule["when"] = when or expression(random, "test", 2, bound)
    rule["assert"] = expression(random, "test", 3, bound)
    variables = {
        "chosen": "params.list[?@ != root().object.spec.y]",
        "flag": "lookup(params.map, object.spec.parts[0].y)",
    }
    spec = {"match": {"kinds": ["Thing.example.com"]}, "params": PARAMS, "rules": [rule]}
    spec["variables"] = [{"name": name, "expression": text} for name, text in variables.items()]
    print(json.dumps(rule))
    return compile_values([{"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "p"}, "spec": spec}])


def thing(random):
    made = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "t", "labels": {}}}
    made["spec"] = {"map": {}, "list": [None, None], "parts": [{"name": "p"}, {"name": "q"}]}
    for path in (*LABELS, *FIELDS):
        made = changed(made, path, random.choice(WORDS))
    return made


@pytest.mark.slow
def test_a_field_that_could_mend_a_violation_cannot_change_to_another_bad_value():
    checked = excused = 0
    for seed in SEEDS:
        random = Random(seed)
        loaded, start = generated_policy(random), thing(random)
        router = Router(loaded.policies)
        for path in FIELDS:
            variants = [changed(start, path, word) for word in WORDS]
            failing = [each for each in variants if not decide_on(loaded, each).allowed]
            if 1 < len(failing) < len(variants):
                new, old = random.sample(failing, 2)
                checked += 1
                assert not decide_on(loaded, new, old).allowed, (seed, path, new, old)
                assert not served(router, new, old).allowed, (seed, path, new, old)
        decision = decide_on(loaded, changed(start, LABELS[0], "other"), start)
        excused += bool(decision.allowed and any(finding.existing for finding in decision.findings))
    assert checked > len(SEEDS) / 3
    assert excused > len(SEEDS) / 5


@pytest.mark.slow
def test_an_object_that_passes_as_it_is_stored_has_nothing_to_excuse():
    checked = 0
    for seed in SEEDS:
        random = Random(seed)
        loaded, old = generated_policy(random, random.choice([None, *ON_THE_CHANGE])), thing(random)
        if not any(finding.result != "skip" for finding in decide_on(loaded, old, old).findings):
            for path in (*LABELS, *FIELDS):
                findings = decide_on(loaded, changed(old, path, random.choice(WORDS)), old).findings
                checked += any(finding.result == "fail" for finding in findings)
                assert not any(finding.existing for finding in findings), (seed, path, old)
    assert checked > len(SEEDS) / 4
