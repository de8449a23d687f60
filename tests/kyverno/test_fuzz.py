"""Seeded fuzzing: any policy loads or is refused in words, and any object gets a result without a crash."""

import copy

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.kyverno import generate
from tests.kyverno.build import condition, deny, policy, rule, thing
from webhook.base.data import dig
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.plan import guarded
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.kyverno.functions import FUNCTIONS
from webhook.kyverno.load import lower_document
from webhook.kyverno.validate.operators import OPERATORS
from webhook.manifests import OfflineLookups

fuzz = settings(
    derandomize=True, deadline=None, max_examples=300, database=None, suppress_health_check=list(HealthCheck)
)
PIECES = [
    *"*?|&!<>=-+()^X$./\\'`\"[]{}@ 019e",
    "{{",
    "}}",
    "Gi",
    "h",
    "a",
    "request.object.spec",
    "{{ request.object.spec.a }}",
]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.sampled_from(generate.SCALARS).map(str)
keys = st.sampled_from(["a", "b", "(a)", "=(a)", "=(b)", "X(b)", "^(a)", "<(b)", "metadata", "labels", "a*"]) | texts
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=8
)
FEATURES = generate.features()


def results(document, new, old=None):
    """Each check is first called directly, since `decide` would turn a crash into an `error`."""
    target = Target.of(new["apiVersion"], new["kind"], "UPDATE" if old else "CREATE")
    request = Request(target, new, old, "default", "a", OfflineLookups([], complete=True), {"userInfo": {}})
    request.find_pod(None)
    rules = [each for each in lower_document(Document(document, "p")).rules if each.scope.selects(target)]
    for each in rules:
        guarded(each, each.check)(request)
    return [result for _, result in decide(PolicySet(rules), request).results()]


@fuzz
@given(values, values, values)
def test_any_pattern_on_any_object(pattern, new, old):
    document = policy(rule({"pattern": {"spec": pattern}}), validationFailureAction="Enforce")
    created = results(document, thing(new))
    assert results(document, thing(new), thing(new)) == ["skip" if each == "fail" else each for each in created]
    if results(document, thing(old)) == ["pass"]:
        assert results(document, thing(new), thing(old)) == created


@fuzz
@given(st.dictionaries(st.sampled_from("abc"), values), st.lists(values, max_size=3), st.integers(0, 3))
def test_a_violation_is_found_whatever_stands_beside_it(extra, others, position):
    document = policy(rule({"pattern": {"spec": {"items": [{"=(privileged)": False}]}}}))
    items = [*others[:position], {**extra, "privileged": True}, *others[position:]]
    assert results(document, thing({**extra, "items": items})) == ["fail"]


@fuzz
@given(st.sampled_from(list(OPERATORS)), values, values)
def test_any_condition(operator, key, value):
    document = policy(rule(deny(condition("{{ request.object.spec.k }}", operator, "{{ request.object.spec.v }}"))))
    (result,) = results(document, thing({"k": key, "v": value}))
    assert result == "pass" if key is None else result != "error" or operator in ("In", "NotIn")


@settings(fuzz, max_examples=1000)
@given(st.sampled_from(sorted(FUNCTIONS)), st.lists(texts | values, min_size=4, max_size=4))
def test_any_function_on_any_arguments(name, arguments):
    written = [
        ("&a" if kind == "expref" else f"request.object.spec[{n}]") for n, kind in enumerate(FUNCTIONS[name].params)
    ]
    document = policy(rule(deny(condition(f"is {{{{ {name}({', '.join(written)}) }}}}", "NotEquals", ""))))
    assert results(document, thing(arguments)) in (["fail"], ["error"])


def paths(value, at=()):
    yield at
    for key, child in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield from paths(child, (*at, key))


@settings(fuzz, max_examples=1000)
@given(st.sampled_from(FEATURES["policies"][70:]), st.data(), values)
def test_a_policy_with_any_part_replaced(document, data, replacement):
    document = copy.deepcopy(document)
    *parents, last = data.draw(st.sampled_from(list(paths(document))[1:]))
    dig(document, parents)[last] = replacement
    assert set(results(document, FEATURES["resources"][0])) <= {"pass", "fail", "error", "skip"}
