"""What lint believes of a value must be true of real requests, or its errors would be false alarms."""

import json
import random

import pytest

from tests.support import shared_files
from webhook.base.data import format_path, type_name
from webhook.base.errors import InputError
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.engine.review import read_request
from webhook.engine.rule import Scope
from webhook.engine.target import KindPattern
from webhook.expr.budget import Context as Budget
from webhook.expr.compile import compile_tree
from webhook.expr.errors import EvaluationError, ExpressionError
from webhook.lint.types.catalog import Catalog
from webhook.lint.types.infer import Inference
from webhook.lint.types.names import names_of
from webhook.lint.types.values import one, union
from webhook.policy.expression import FUNCTIONS, Expression
from webhook.policy.names import Names

POD = {
    "kind": "Pod",
    "metadata": {"name": "a", "labels": {"a": "1"}},
    "spec": {
        "hostPID": True,
        "securityContext": {"runAsUser": 0, "runAsNonRoot": False},
        "containers": [
            {"name": "a", "image": "a:1", "args": ["x"], "ports": [{"containerPort": 80}], "resources": {}},
            {"name": "b", "image": "b", "resources": {"limits": {"cpu": "1"}}},
        ],
    },
}
PARAMS = {"a": ["x", "1"], "b": {"name": 1}}
STARTS = "object object.spec object.spec.containers object.spec.containers object.metadata.labels params.a params.b"
LITERALS = ["`null`", "`false`", "`true`", "`0`", "''", "'1'", "`[]`", "`{}`", "`[[1], 2]`"]
KEYS = "name image args ports containerPort resources limits cpu securityContext runAsUser hostPID a key value"
STEPS = ["[]", "[*]", "[0]", "[5]", "[1:]", ".*", "[*].*", " | [0]", ".[name, @]", ".{a: name}", "[?name]"]


def misfits(data, value, path=()):
    """The places where data is not what the type says."""
    if not value.known:
        return []
    if data is None:
        return [] if value.nullable or path else ["null"]
    options = [each for each in value.options if each.json == type_name(data)]
    options = [each for each in options if (data or not each.dropped) and (not each.values or data in each.values)]
    if not options:
        return [f"{format_path(path)} is {data!r:.40}, not {value}"]
    children = data.items() if type(data) is dict else enumerate(data) if type(data) is list else ()
    found = []
    for key, child in children:
        known = [value for each in options if (value := each.field(key) or each.rest)]
        found += misfits(child, union(known), (*path, key)) if known else [f"{format_path((*path, key))} is unknown"]
    return found


def names_for(kind, operations, params=None):
    return names_of(Scope((kind,), frozenset(operations)), Names(params or {}, True), (), Catalog(()))


@pytest.mark.parametrize("file", shared_files("reviews/*.json"))
def test_captured_reviews_fit_their_types(file):
    request = json.loads(file.read_text())["request"]
    target = read_request(request).target()
    names = names_for(KindPattern(target.group, target.kind, target.subresource), [target.operation])
    assert misfits(request, names["request"]) == []


def expression(rng, depth):
    def part():
        return expression(rng, depth - 1)

    match rng.randrange(8) if depth else rng.randrange(-3, 1):
        case 0:
            return rng.choice(LITERALS)
        case 1 | 2:
            return f"{part()}.{rng.choice(KEYS.split())}"
        case 3 | 4:
            return f"{part()}{rng.choice(STEPS)}"
        case 5:
            return f"({part()} {rng.choice(['||', '&&', '||', '==', '<'])} {part()})"
        case 6 | 7:
            function = FUNCTIONS[rng.choice(sorted(set(FUNCTIONS) - {"now", "root"}))]
            arguments = ["&name" if each == "expref" else part() for each in function.params]
            return f"{function.name}({', '.join(arguments + [part()] * function.variadic)})"
    return rng.choice(STARTS.split())


@pytest.mark.slow
def test_inferred_types_hold_for_random_expressions():
    rng, judged = random.Random(1), 0
    root = one("object", fields=names_for(KindPattern("", "Pod"), ["CREATE"], PARAMS))
    for _ in range(6000):
        text = expression(rng, rng.randrange(1, 5))
        try:
            parsed = Expression.parse(text, Place(Document(text, "")), "")
            result = compile_tree(parsed.tree, FUNCTIONS)(Budget(), {"object": POD, "params": PARAMS})
        except (InputError, ExpressionError, EvaluationError, ValueError):
            continue
        inferred = Inference(parsed.tree, root).result
        assert misfits(result, inferred) == [], text
        judged += inferred.known and result is not None
    assert judged > 1000
