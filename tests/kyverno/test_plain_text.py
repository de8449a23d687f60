"""The text of an object's author is never a pattern in the author's favour, and the policy's own patterns still are."""

import pytest

from tests.kyverno import oracle
from tests.kyverno.build import condition, deny, exception, mutate_rule, policy, rule, thing
from tests.kyverno.images.build import enforcing, running
from tests.kyverno.images.test_rule import BAD, GOOD, SIGNED, Answers, result
from tests.kyverno.test_semantics import VALUE, outcome
from webhook.documents import Document
from webhook.engine.lookups import ImageContents
from webhook.kyverno.load import lower_document

READ = ["get", "list"]
OTHER, OLD = "{{ request.object.spec.w }}", "{{ request.oldObject.spec.v }}"
MAP = {"name": "map", "configMap": {"name": "c", "namespace": "default"}}
DATA = {"glob": "g*", "globs": '["g*"]', "range": "1-5"}
OBJECTS = [{**thing({}, "c", "ConfigMap", "v1"), "data": DATA}]


def denies(key, operator, value, v, w=None, old=None, context=()):
    only = policy(rule(deny(condition(key, operator, value)), context=[MAP, *context]))
    verdict, message = outcome(only, thing({"v": v, "w": w}), old and thing({"v": old}), OBJECTS)
    assert verdict in ("pass", "fail"), message
    return verdict == "fail"


#: A condition of a `deny`, a `spec.v` that Kyverno lets through although it should not, and one that is fine.
WAYS_ROUND = [
    *((VALUE, name, READ, [verb], ["get"]) for name in ("AnyNotIn", "AllNotIn") for verb in ("*", "g*", "?et")),
    *((VALUE, name, READ, "*", "get") for name in ("AnyNotIn", "AllNotIn", "NotIn")),
    (VALUE, "AnyNotIn", READ, ["get", "*"], READ),
    (VALUE, "AnyNotIn", '["get"]', ["*"], ["get"]),
    (VALUE, "AnyNotIn", ["team-*"], ["*"], ["team-*"]),
    (VALUE, "AnyNotIn", "{{ request.namespace }}", ["*"], ["default"]),
    (VALUE, "AnyNotIn", "{{ request.object.metadata.namespace }}", ["*"], ["default"]),
    (VALUE, "AnyNotIn", ["{{ request.object.metadata.name }}"], ["*"], ["a"]),
    (VALUE, "AnyNotIn", ["get", "{{ request.object.kind }}"], ["g*"], ["Thing"]),
    (VALUE, "AnyNotIn", "1-5", ["http"], ["3"]),
    *(("ALL", name, VALUE, ["*"], ["ALL"]) for name in ("AnyNotIn", "AllNotIn", "NotIn")),
    ("ALL", "AnyNotIn", VALUE, "A*", "ALL"),
    ("ALL", "AnyNotIn", VALUE, "true", '["ALL"]'),
    (["ALL"], "AnyNotIn", VALUE, '["\\u002a"]', '["ALL"]'),
    (["ALL", "B"], "AnyNotIn", VALUE, "1-5", ["B", "ALL"]),
    (3, "AnyNotIn", VALUE, "1-5", "3"),
    (["true", "yes"], "AnyIn", VALUE, "true", "false"),
    ("safe", "NotEquals", VALUE, "*", "safe"),
    ("a-1", "NotEquals", f"{VALUE}-*", "?", "a"),
    (VALUE, "NotEquals", "data", "1", "data"),
    (VALUE, "Equals", "1.*", "1.25", "2.25"),
    ("{{ request.object.spec.v | to_string(@) | split(@, '/') | [1] }}", "NotEquals", "data", "etc", "/data/a"),
    ("{{ split(to_lower(request.object.spec.v), ':')[1] }}", "AnyNotIn", ["v*"], "app", "app:v1"),
    (f"x-{VALUE}", "AnyNotIn", ["x-get"], "*", "get"),
    ("{{ to_lower(request.object.spec.v) }}", "AnyNotIn", READ, "G*", "GET"),
    (f"{{{{ split('{VALUE}', ',') }}}}", "AnyNotIn", READ, "get,*", "get,list"),
    ("{{ base64_decode(request.object.spec.v) || '*' }}", "AnyNotIn", READ, "Kg==", "Z2V0"),
    ("{{ request.object.spec.v || '*' }}", "AnyNotIn", READ, "*", ""),
    ("{{ map(&a, request.object.spec.v) }}", "AnyNotIn", READ, [{"a": "*"}], [{"a": "get"}]),
    ("{{ keys(request.object.spec.v) }}", "AnyNotIn", READ, {"*": 1}, {"get": 1}),
    ("{{ request.object.spec.{a: v}.a }}", "AnyNotIn", READ, "*", "get"),
    ("{{ request.object.spec.{{ to_lower('V') }} }}", "AnyNotIn", READ, "*", "get"),
    (f'{{{{ to_array(`"{VALUE}"`) }}}}', "AnyNotIn", READ, "*", "get"),
]


@pytest.mark.parametrize(("key", "operator", "value", "bad", "good"), WAYS_ROUND)
def test_an_authors_text_is_no_way_round_a_denial(key, operator, value, bad, good):
    assert (denies(key, operator, value, bad), denies(key, operator, value, good)) == (True, False)


def test_kyverno_lets_each_of_those_through(tmp_path):
    policies = [policy(rule(deny(condition(*way[:3])), [f"K{n}"]), name=f"p{n}") for n, way in enumerate(WAYS_ROUND)]
    resources = [thing({"v": way[3]}, kind=f"K{n}") for n, way in enumerate(WAYS_ROUND)]
    results = [verdict for verdict, _ in oracle.by_kyverno(tmp_path, policies, resources).values()]
    assert results == ["pass"] * len(WAYS_ROUND)


@pytest.mark.parametrize(
    ("key", "value", "v"),
    [
        ("g*", VALUE, ["get"]),
        (VALUE, ["g*"], ["get", "g*", "g?"]),
        (VALUE, ["*"], ["*"]),
        (VALUE, ["{{ map.data.glob }}"], ["get", "g?"]),
        (VALUE, "{{ map.data.globs }}", ["get", "g?"]),
        (VALUE, "{{ map.data.range }}", [3]),
        ("{{ map.data.glob }}", VALUE, ["get", "?"]),
        ("{{ constant }}", VALUE, ["get", "?"]),
        ("{{ constant }}", READ, "?"),
        ("get", f'{{{{ map.data."{VALUE}" }}}}', "glob"),
        ("get", f'{{{{ parse_json(map.data."{VALUE}") }}}}', "globs"),
        ("get", "{{ lookup(map.data, request.object.spec.v) }}", "glob"),
        ("get", f"{{{{ constant[?@ != '{VALUE}'] }}}}", "*"),
        ("get", f"{VALUE}*", "g"),
        ("get", "{{ join('', [request.object.spec.v, '*']) }}", "g"),
        ("get", "{{ request.object.spec.v || map.data.glob }}", ""),
        ("get", "{{ defaulted }}", None),
        (3, f"1-{VALUE}", 5),
    ],
)
def test_the_policys_patterns_still_match(key, value, v):
    context = [
        {"name": "constant", "variable": {"value": ["g*"]}},
        {"name": "defaulted", "variable": {"jmesPath": "request.object.spec.v", "default": "*"}},
    ]
    assert not denies(key, "AnyNotIn", value, v, w="*", context=context)


@pytest.mark.parametrize(("key", "value"), [(VALUE, READ), (READ, VALUE), ("get", VALUE)])
@pytest.mark.parametrize("v", ["*", ["*"]])
def test_a_deny_list_still_catches_a_wildcard(key, value, v):
    assert denies(key, "AnyIn", value, v)


def test_a_piece_of_an_absent_field_is_still_null():
    assert not denies("{{ request.object.spec.absent | to_string(@) | split(@, '/') | [1] }}", "NotEquals", "data", "")


def test_a_wildcard_in_one_part_of_an_object_covers_another():
    assert not denies(VALUE, "AnyNotIn", "{{ request.object.spec.w || `[]` | sort(@) }}", ["a.b.c"], ["*.b.c"])


@pytest.mark.parametrize(("key", "value"), [(VALUE, OLD), (OLD, VALUE)])
@pytest.mark.parametrize("operator", ["NotEquals", "AnyNotIn"])
def test_a_wildcard_does_not_hide_a_change(key, operator, value):
    verdicts = [denies(key, operator, value, new, old=old) for old, new in (("a", "*"), ("*", "a"), ("a*", "a*"))]
    assert verdicts == [True, True, False]


@pytest.mark.parametrize(
    "variable",
    [
        {"jmesPath": "request.object.spec.v"},
        {"jmesPath": "request.object.spec.v", "default": "*"},
        {"value": VALUE},
        {"value": {"a": VALUE}, "jmesPath": "a"},
        {"jmesPath": "request.object.spec.absent", "default": VALUE},
    ],
)
def test_an_authors_text_is_followed_through_variables(variable):
    context = [{"name": "first", "variable": variable}, {"name": "second", "variable": {"jmesPath": "first"}}]
    assert [denies("{{ second }}", "AnyNotIn", READ, v, context=context) for v in ("*", "get")] == [True, False]


def test_an_object_that_is_called_up_is_held_to_an_allow_list():
    def called(path):
        return [{"name": "found", "apiCall": {"urlPath": path, "jmesPath": "replace_all(@, @, '*')"}}]

    assert denies("{{ found }}", "AnyNotIn", READ, "", context=called("/apis/rbac/v1/clusterroles/a"))
    assert not denies("{{ found }}", "AnyNotIn", READ, "", context=called("/api/v1/namespaces/a/configmaps/b"))
    assert not denies(VALUE, "NotEquals", "{{ found }}", "a?", context=called("/api/v1/namespaces/a"))


LIMITED = deny(condition("{{ element.verbs }}", "AnyNotIn", READ))
OWN = {"name": "verbs", "variable": {"jmesPath": "element.verbs"}}


@pytest.mark.parametrize(
    "loop",
    [
        LIMITED,
        {"preconditions": LIMITED["deny"]["conditions"], "deny": {}},
        deny(condition("{{ verbs }}", "AnyNotIn", READ)),
        {"foreach": [{"list": "element.verbs", **deny(condition("{{ element }}", "AnyNotIn", READ))}]},
        {"foreach": [{"list": "['a']", **deny(condition("{{ element0.verbs }}", "AnyNotIn", READ))}]},
    ],
)
def test_an_element_of_the_object_is_the_authors(loop):
    only = policy(rule({"foreach": [{"list": "request.object.spec.v", **loop}]}, context=[OWN]))
    assert [outcome(only, thing({"v": [{"verbs": [verb]}]}))[0] == "fail" for verb in ("*", "get")] == [True, False]


def test_an_element_of_a_config_map_is_not():
    loop = {"list": "parse_json(map.data.globs)", **deny(condition("{{ element }}", "AnyNotIn", VALUE))}
    only = policy(rule({"foreach": [loop]}, context=[MAP]))
    assert [outcome(only, thing({"v": v}), objects=OBJECTS)[0] for v in (["get", "?"], ["*"])] == ["pass", "fail"]


@pytest.mark.parametrize(("v", "expected"), [("*", "fail"), ("1", "fail"), ("get", "skip")])
@pytest.mark.parametrize("test", [(VALUE, "AnyNotIn", READ), ("get", "NotEquals", VALUE), (VALUE, "NotEquals", "get")])
def test_a_precondition_cannot_be_dodged(test, v, expected):
    assert outcome(policy(rule({"deny": {}}, preconditions=[condition(*test)])), thing({"v": v}))[0] == expected


@pytest.mark.parametrize(
    ("test", "good"),
    [
        *(((VALUE, name, READ), "get") for name in ("AnyIn", "AllIn", "In")),
        (("get", "Equals", VALUE), "get"),
        ((VALUE, "AnyNotIn", READ), "other"),
    ],
)
def test_a_wildcard_earns_no_exception(test, good):
    documents = [policy(rule({"deny": {}})), exception(conditions={"all": [condition(*test)]})]
    assert [outcome(documents, thing({"v": v}))[0] for v in ("*", good)] == ["fail", "skip"]


def test_a_wildcard_does_not_pick_the_one_rule_that_applies():
    lax = rule({"pattern": {"kind": "?*"}}, name="lax", preconditions=[condition(VALUE, "AnyIn", READ)])
    only = policy(lax, rule({"deny": {}}), applyRules="One", validationFailureAction="Enforce")
    assert [outcome(only, thing({"v": v}))[0] for v in ("*", "get")] == ["fail", "pass"]


@pytest.mark.parametrize(("old", "expected"), [(["delete"], "fail"), (["*", "delete"], "skip")])
def test_an_old_violation_does_not_excuse_a_new_wildcard(old, expected):
    only = policy(rule(deny(condition(VALUE, "AnyNotIn", READ))), validationFailureAction="Enforce")
    assert outcome(only, thing({"v": ["delete", "*"]}), thing({"v": old}))[0] == expected


def test_a_wildcard_does_not_dodge_verification():
    team = condition("{{ request.object.metadata.annotations.team }}", "AnyNotIn", ["trusted"])
    only = enforcing(SIGNED, preconditions=[team])
    assert [result(only, running(BAD, annotations={"team": each})) for each in ("*", "trusted")] == ["fail", "skip"]


def test_what_an_image_says_of_itself_is_the_authors():
    class Wild(Answers):
        def answer(self, question):
            return ImageContents("sha256:a", None, {}, {"User": "*"})

    context = [{"name": "data", "imageRegistry": {"reference": GOOD}}]
    only = policy(rule(deny(condition("{{ data.configData.User }}", "AnyNotIn", ["app"])), ["Pod"], context=context))
    assert result(only, running(GOOD), images=Wild()) == "fail"


def test_mutate_rules_keep_kyvernos_results(tmp_path):
    patch = {"patchStrategicMerge": {"spec": {"patched": True}}}
    tests = [(VALUE, "AnyNotIn", READ), (VALUE, "AnyIn", READ), ("get", "NotEquals", VALUE), (VALUE, "NotEquals", "a")]
    rules = [mutate_rule(patch, ["Thing"], f"r{n}", preconditions=[condition(*each)]) for n, each in enumerate(tests)]
    policies, resources = [policy(*rules)], [thing({"v": v}, f"t{n}") for n, v in enumerate(["*", "1", "get"])]
    assert oracle.mutated_by_admit(policies, resources) == oracle.mutated_by_kyverno(tmp_path, policies, resources)


WIDE = " | {" + ", ".join(f"k{n}: @" for n in range(200)) + "}"


@pytest.mark.parametrize(
    ("key", "entries"),
    [("{{ v399 }}", 400), ("{{ v0" + " | [*].[a, b][]" * 30 + " }}", 1), ("{{ v0" + WIDE * 5 + " }}", 1)],
    ids=["chained", "doubling", "wide"],
)
def test_following_text_cannot_stall_the_load(key, entries):
    paths = ["request.object", *(f"v{n}" for n in range(entries - 1))]
    context = [{"name": f"v{n}", "variable": {"jmesPath": path}} for n, path in enumerate(paths)]
    only = policy(rule(deny(condition(key, "AnyNotIn", READ)), context=context))
    assert len(lower_document(Document(only, "policy.yaml")).rules) == 1
