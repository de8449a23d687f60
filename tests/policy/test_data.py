"""Indexed cluster data gives what a scan gives, and costs only what it visits."""

import json
import os
import random
from types import SimpleNamespace

import pytest

from tests.policy.deciding import compiled, decide_on, document
from webhook.base.errors import InputError
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.engine.decide import decide
from webhook.engine.request import Request
from webhook.engine.store import Store
from webhook.engine.target import Target
from webhook.expr.budget import FULL_BUDGET, Context
from webhook.expr.compile import compile_tree
from webhook.expr.errors import DATA_ERRORS
from webhook.expr.tree import parse
from webhook.policy.expression import FUNCTIONS
from webhook.policy.model import Data
from webhook.policy.names import Names

EXAMPLES = int(os.environ.get("ADMIT_FUZZ_EXAMPLES", "300"))
VALUES = [None, True, False, 0, 1, 1.0, "1", "a", "ab", "", [], {}, [1], [1.0], [True], ["a", None], {"a": 1}]
VALUES += [{"a": 1.0}, {"a": True}, {"a": None}, {"a": 1, "b": 2}, {"b": 2, "a": 1}]
OF_ITEM = ["a", "b", "a.a", "a[0]", "@", "[a, b]", "length(a)", "to_upper(b)", "a || b", "rules[].a"]
FIXED = ["root().object.a", "root().object.b", "`1`", "`true`", "`null`", "'a'", "length(root().object.a)"]
MIXED = ["[root().object.a]", "starts_with(a, root().object.b)", "a || root().object.a"]


def condition(rng, depth=0):
    def operand():
        key, fixed, other = rng.choice(OF_ITEM), rng.choice(FIXED), rng.choice(OF_ITEM + FIXED + MIXED)
        forms = [f"({key}) == {fixed}", f"{fixed} == ({key})", f"contains({key}, {fixed})", f"({key}) == ({other})"]
        forms += [f"({key}) != {fixed}", f"({other})", f"!(({key}) == {fixed})", f"(a == {fixed} || ({other}))"]
        if depth < 2:
            forms += [f"rules[?{condition(rng, depth + 1)}]{rng.choice(['', '.a', '.root().object'])}"] * 2
        return rng.choice(forms)

    return " && ".join(operand() for _ in range(rng.choice([1, 1, 2, 2, 3])))


def thing(rng, values, depth=0):
    made = {key: rng.choice(values) for key in "ab" if rng.random() < 0.9}
    if depth < 2 and rng.random() < 0.8:
        made["rules"] = [thing(rng, values, depth + 1) if rng.random() < 0.9 else None for _ in range(rng.randrange(3))]
    return made


def function(text, index_by=""):
    names, place = Names({}, has_pods=False), Place(Document({}, "p.yaml"))
    names.add_data(Data(name="things", kind="Thing.example.com", index_by=index_by), place)
    return names.values.function([parse(text)], ())


def request_for(obj, listing, kind="Thing", api_version="v1", old=None):
    target = Target.of(api_version, kind, "UPDATE" if old else "CREATE")
    return Request(target, obj, old, "n1", "new", SimpleNamespace(objects=lambda _: listing))


def outcome(evaluate, *arguments):
    try:
        return json.dumps(evaluate(*arguments))  # As JSON: 1 == True in Python.
    except DATA_ERRORS as error:
        return f"error: {error}"


def histories(rng, make):
    """Listings of one store, each with what it must hold. Events come between them, and between opening and use."""
    store, model = Store({}), {}

    def events(count):
        for _ in range(count):
            key = rng.choice(["n1", "n2"]), rng.choice("uvwx")
            made = make() | {"kind": "Thing", "metadata": {"namespace": key[0], "name": key[1]}}
            model[key] = made if rng.random() < 0.75 else None
            store.put(key, model[key])

    for _ in range(10):
        left_out = {("n1", "u"): None} if rng.random() < 0.3 else {}
        listing, expected = store.listing(dict(left_out)), model | left_out
        events(rng.randrange(3))
        yield listing, [obj for _, obj in sorted(expected.items()) if obj]
        events(rng.randrange(4))


@pytest.mark.slow
def test_a_filter_gives_what_a_scan_gives():
    narrowed = errors = found = 0
    for seed in range(EXAMPLES):
        rng = random.Random(seed)
        text = rng.choice(["things[?%s]", "things[?%s].a", "object.rules[*].[root().things[?%s]]"]) % condition(rng)
        indexed, plain = function(text), compile_tree(parse(f"[{text}]"), FUNCTIONS)
        values = rng.sample(VALUES, 4) if seed % 2 else VALUES[(start := rng.randrange(len(VALUES) - 2)) : start + 3]
        for listing, things in histories(rng, lambda rng=rng, values=values: thing(rng, values)):
            request = request_for(thing(rng, values), listing)
            expected = outcome(plain, Context(), {"things": things, "object": request.object})
            assert outcome(indexed, request) == expected, (seed, text)
            narrowed += FULL_BUDGET - request.steps < len(things)
            errors += expected.startswith("error")
            found += "metadata" in expected
    assert min(narrowed, errors, found) > EXAMPLES / 2


@pytest.mark.parametrize("index_by", ["a", "rules[].a", "[a, b]", "rules[].to_upper(a)"])
def test_a_lookup_gives_what_the_whole_map_gives(index_by):
    indexed, plain = (function(f"lookup({name}, object.a)", index_by) for name in ("things", "not_null(things)"))
    for seed in range(EXAMPLES // 10):
        rng = random.Random(seed)
        values = ["a", "A", "b", ""] * 5 + [None, rng.choice(VALUES)]
        for listing, _ in histories(rng, lambda rng=rng, values=values: thing(rng, values)):
            obj = thing(rng, values)
            assert outcome(indexed, request_for(obj, listing)) == outcome(plain, request_for(obj, listing)), seed


def ingress(name, namespace, *hosts):
    metadata, spec = {"name": name, "namespace": namespace}, {"rules": [{"host": host} for host in hosts]}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec}


def crowd(size):
    return Store({(f"n{i}", "a"): ingress("a", f"n{i}", f"h{i}") for i in range(size)})


@pytest.mark.parametrize(
    ("text", "index_by"),
    [
        ("things[?metadata.namespace == root().request.namespace]", ""),
        ("things | [?'n1' == metadata.namespace]", ""),
        ("things[?kind == 'Ingress' && starts_with(metadata.name, 'a') && metadata.namespace == 'n1']", ""),
        ("things[?metadata.name != root().request.name && metadata.namespace == root().request.namespace]", ""),
        ("things[?spec.rules == root().object.spec.rules]", ""),
        ("things[?spec.rules[?host == root().object.spec.rules[0].host]]", ""),
        ("things[?contains(spec.rules[].host, 'h1')]", ""),
        ("object.spec.rules[].root().things[?metadata.namespace == 'n1'][]", ""),
        ("lookup(things, 'H1')", "spec.rules[].to_upper(host)"),
        ("things.h1", "spec.rules[].host"),
    ],
)
def test_the_cost_does_not_grow_with_the_list(text, index_by):
    evaluate, left = function(text, index_by), set()
    for size in (5, 500):
        request = request_for(ingress("new", "n1", "h1"), crowd(size).listing())
        assert evaluate(request) == [[ingress("a", "n1", "h1")]]
        left.add(request.steps)
    assert len(left) == 1


def test_an_object_with_too_many_keys_to_file_is_still_found():
    store = crowd(3)
    store.put(("big", "a"), ingress("a", "big", *(f"x{i}" for i in range(5000))))
    for evaluate in function("things[?spec.rules[?host == 'x4999']]"), function("things.x4999", "spec.rules[].host"):
        assert [each["metadata"]["namespace"] for each in evaluate(request_for({}, store.listing()))[0]] == ["big"]


@pytest.mark.parametrize("old", [None, ingress("new", "n1", "h2")], ids=["create", "update"])
@pytest.mark.parametrize("name", ["builtin:platform/unique-ingress-hosts", "examples/unique-ingress-hosts/policy.yaml"])
def test_a_denial_of_a_taken_host_never_scans(name, old):
    listing = crowd(3000).listing()
    request = request_for(ingress("new", "n1", "h1", "h7"), listing, "Ingress", "networking.k8s.io/v1", old)
    decision = decide(compiled(builtin=[name]).policies, request.replace(budget=2000))
    assert [(each.result, each.value) for each in decision.findings] == [("fail", "h7")]


def indexed_policy(data):
    return document(f"""
    match: {{kinds: [Ingress]}}
    data: [{{name: taken, kind: Ingress, {data}}}]
    rules: [{{name: r, assert: "!lookup(taken, 'h1')"}}]
    """)


def test_an_object_whose_keys_cannot_be_worked_out_is_named():
    loaded = compiled(indexed_policy("indexBy: spec.rules"))
    (finding,) = decide_on(loaded, ingress("new", "n1"), cluster=[ingress("a", "n2", "h2")]).findings
    assert finding.result == "error"
    assert 'indexBy fails for Ingress "n2/a": a key must be a string, and got object' in finding.message


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("indexBy: root().object.kind", "indexBy can read only the object"),
        ("indexBy: nope(kind)", 'unknown function "nope"'),
        ("indexBy: kind, namespace: a, objectName: b", '"indexBy" needs a list'),
    ],
)
def test_a_bad_index_is_refused_at_load(data, message):
    with pytest.raises(InputError, match=message):
        compiled(indexed_policy(data))
