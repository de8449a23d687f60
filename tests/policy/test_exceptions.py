"""An exception for one container or image leaves every other violation standing."""

import json

import pytest

from tests.policy.deciding import compiled, decide_on, deployment, document
from tests.support.objects import pod
from webhook.base.errors import InputError

POD = pod()
POD["spec"] = {
    "hostPID": True,
    "containers": [
        {"name": "a", "image": "old", "tty": True},
        {"name": "b", "image": "old", "stdin": True},
        {"name": "c", "image": "new", "tty": True},
    ],
    "volumes": [{"name": "v"}],
}


def exception(match, name="e"):
    return document(f"policies: [p]\nreason: why\nmatch: {match}", name, "PolicyException")


def standing(loaded, subject=POD):
    """The container of each violation that is left, or else its field."""
    return [each.container or each.field for each in decide_on(loaded, subject).findings if each.denies]


def native(assertion, **rule):
    return document(f"match: {{kinds: [Workload]}}\nrules: [{json.dumps({'name': 'r', 'assert': assertion, **rule})}]")


CASES = {
    "loop": (native("!(c.tty)", forEach="c in containers"), ["c"]),
    "pod-level-field": (native("c.x || !(pod.spec.hostPID)", forEach="c in containers"), ["b", "c"]),
    "no-container": (native("!(pod.spec.hostPID)"), ["spec.hostPID"]),
    "list": (native("!(containers[?tty])"), ["c"]),
    "list-then-list": (native("!(containers[?name == 'a']) && !(containers[?stdin])"), ["b"]),
    "list-then-pod": (native("!(containers[?name == 'a']) && !(pod.spec.hostPID)"), ["spec.hostPID"]),
    "either-list": (native("!(containers[?name == 'a'] || containers[?stdin])"), ["spec.containers"]),
    "first-of-list": (native("!(containers[?tty] | [:1])"), ["spec.containers"]),
    "one-index": (native("!(pod.spec.containers[0].tty)"), []),
    "two-indexes": (native("!(pod.spec.containers[0].tty) && !(pod.spec.containers[2].tty)"), ["a"]),
    "field": (native("length(containers[?tty]) < `1`", field="pod.spec.containers[0]"), ["a"]),
    "inner-loop": (native("!(c.tty)", forEach=["v in pod.spec.volumes", "c in containers"]), ["c"]),
    "pairs": (native("!(d.stdin)", forEach=["c in containers[:1]", "d in containers"]), ["b"]),
    "equal-images": (native("i != 'old'", forEach="i in containers[].image"), ["b"]),
    "error-in-when": (native("c.x", forEach="c in containers", when="length(c.x)"), ["b", "c"]),
}


@pytest.mark.parametrize(("policy", "expected"), CASES.values(), ids=CASES)
def test_container(policy, expected):
    assert standing(compiled(policy, exception("{containers: [a]}"))) == expected


def kyverno(spec):
    validate = {"failureAction": "Enforce", "pattern": {"spec": spec}}
    rule = {"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "validate": validate}
    return document(f"rules: [{json.dumps(rule)}]", kind="ClusterPolicy").replace("admit.dev", "kyverno.io")


NO_TTY = {"containers": [{"=(tty)": False}]}


@pytest.mark.parametrize(
    ("spec", "matches", "expected"),
    [
        (NO_TTY, ["{containers: [a]}"], ["c"]),
        (NO_TTY, ["{images: [old]}"], ["c"]),
        (NO_TTY, ["{containers: [a, c]}"], []),
        (NO_TTY, ["{containers: [c]}", "{images: [old]}"], []),
        (NO_TTY, ["{containers: [c]}"], ["a"]),
        ({**NO_TTY, "volumes": [{"name": "w"}]}, ["{containers: ['*']}"], ["spec.volumes[0].name"]),
    ],
)
def test_a_rule_that_stops_at_its_first_offence(spec, matches, expected):
    loaded = compiled(kyverno(spec), *(exception(match, f"e{index}") for index, match in enumerate(matches)))
    assert standing(loaded) == expected


def test_its_later_findings_keep_their_index():
    first, second = decide_on(compiled(kyverno(NO_TTY), exception("{containers: [a]}")), deployment(POD)).findings
    assert (first.result, second.result, second.field) == ("skip", "fail", "spec.template.spec.containers[2].tty")
    assert "/containers/2/" in second.message


TWO_RULES = document(
    "match: {kinds: [Workload]}\nrules:\n"
    "- {name: tty, forEach: c in containers, assert: '!(c.tty)'}\n"
    "- {name: stdin, forEach: c in containers, assert: '!(c.stdin)'}"
)


@pytest.mark.parametrize(
    ("match", "left"),
    [
        pytest.param("[{containers: [a]}, {containers: [b]}]", ["c"], id="any-entry"),
        pytest.param("[{containers: [a], names: [other]}, {containers: [c]}]", ["a", "b"], id="entries-do-not-mix"),
        pytest.param("[{containers: [a, b], rules: [stdin]}, {containers: [c]}]", ["a"], id="narrowed-to-a-rule"),
    ],
)
def test_a_match_may_be_a_list(match, left):
    assert standing(compiled(TWO_RULES, exception(match))) == left


@pytest.mark.parametrize(
    ("match", "message"),
    [
        pytest.param("[]", "match", id="no-entry"),
        pytest.param("[{names: [a]}, {}]", "every request", id="empty-entry"),
        pytest.param("[{rules: [tty]}]", "every request", id="only-rules"),
        pytest.param("[{names: [a], rules: }]", '"rules" is blank', id="blank"),
        pytest.param("[{names: [a], policies: [q]}]", "not among the exception's", id="another-policy"),
    ],
)
def test_an_entry_cannot_widen_its_exception(match, message):
    with pytest.raises(InputError, match=message):
        compiled(TWO_RULES, exception(match))


def expired(match, name="e"):
    return exception(f"{match}\nexpires: 1970-01-02", name)


def fixes(*texts, now=1e6):
    loaded = compiled(native("!(c.tty)", forEach="c in containers", fix="remove tty."), *texts)
    return {each.container: each.fix for each in decide_on(loaded, POD, now=now).findings if each.denies}


def test_a_finding_names_the_expired_exception_that_would_cover_it():
    renew = "remove tty; or renew the exception e, which expired at 1970-01-02T00:00:00Z"
    for_a = expired("{kinds: [Pod], containers: [a]}")
    assert fixes(for_a) == {"a": renew, "c": "remove tty."}
    assert fixes(for_a, now=0) == {"c": "remove tty."}
    assert fixes(for_a, exception("{kinds: [Pod], containers: [a]}", "renewed")) == {"c": "remove tty."}
    assert fixes(for_a, expired("{kinds: [Pod], containers: [a, c]}", "e2")) == {
        "a": renew,
        "c": renew.replace(" e,", " e2,"),
    }


@pytest.mark.parametrize(
    "match", ["{kinds: [Deployment], containers: [a]}", "{namespaceSelector: {matchLabels: {a: b}}}"]
)
def test_an_expired_exception_that_may_not_match_changes_nothing(match):
    assert fixes(expired(match)) == fixes()
