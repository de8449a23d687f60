"""`admit test` on `kyverno-test.yaml` files: upstream's, and what its command lets through."""

import json
from collections import Counter
from pathlib import Path

import pytest

from tests.kyverno.build import condition, deny, exception, policy, rule, thing, workload
from tests.kyverno.corpus import LENIENT_FAILURES
from tests.kyverno.oracle import write
from tests.support import run_admit, shared
from webhook.base.errors import InputError
from webhook.documents import read_file
from webhook.testing.kyverno.cases import run_test

HEADER = {"apiVersion": "cli.kyverno.io/v1alpha1"}


@pytest.mark.slow
def test_every_upstream_expectation_holds_but_the_lenient_ones():
    done = run_admit("test", "-o", "json", shared("conformance", "kyverno"))
    report = json.loads(done.stdout)
    assert (done.returncode, report["summary"]) == (1, {"passed": 1518 - LENIENT_FAILURES, "failed": LENIENT_FAILURES})
    folders = Counter(
        next(part for part in Path(case["file"]).parts[-2::-1] if not part.startswith("."))
        for case in report["cases"]
        if case["failures"]
    )
    assert folders == {"simple": 1, "missing-resource": 1, "missing-rule": 1, "enforce-ambient-mode-namespace": 5}


def failures(folder, only, result, rule="r", exceptions=(), user=None, objects=None, **fields):
    write(folder / "policy.yaml", [only])
    write(folder / "resources.yaml", objects or [thing({"v": 1})])
    row = {"policy": "p", "rule": rule, "kind": "Thing", "resources": ["a"], "result": result}
    test = {**HEADER, "kind": "Test", "policies": ["policy.yaml"], "resources": ["resources.yaml"], "results": [row]}
    if exceptions:
        test["exceptions"] = [write(folder / "exceptions.yaml", exceptions).name]
    if user:
        test["userinfo"] = write(folder / "user.yaml", [{**HEADER, "kind": "UserInfo", **user}]).name
    (document,) = read_file(write(folder / "kyverno-test.yaml", [{**test, **fields}]))
    return "".join(failure for case in run_test(document) for failure in case.failures)


def denying(key, value, **fields):
    return policy(rule(deny(condition(key, "Equals", value)), **fields), background=False)


PASSES, FAILS = policy(rule({"pattern": {"spec": {"v": 1}}})), policy(rule({"deny": {}}))
ELSEWHERE = policy(rule({"deny": {}}, ["Other"]))


@pytest.mark.parametrize(
    ("only", "result", "fields", "expected"),
    [
        pytest.param(PASSES, "fail", {}, "expected fail, got pass", id="fail-needs-a-failure"),
        pytest.param(ELSEWHERE, "pass", {}, "got no result", id="pass-needs-a-result"),
        pytest.param(ELSEWHERE, "fail", {}, "got no result", id="fail-needs-a-result"),
        pytest.param(PASSES, "pass", {"rule": "q"}, 'no rule "q"', id="misspelt-rule"),
        pytest.param({**PASSES, "metadata": {"name": "q"}}, "skip", {}, 'no policy "p"', id="misspelt-policy"),
        pytest.param(policy(rule({"patern": {}})), "skip", {}, 'did you mean "pattern"', id="invalid-policy"),
        pytest.param(policy(rule({"cel": {"a": 1}})), "skip", {}, "(CEL) is not supported", id="unsupported-rule"),
        pytest.param(PASSES, "pass", {"checks": [{"match": {}}]}, "checks in a test", id="unsupported-part"),
    ],
)
def test_what_kyverno_lets_through_fails(tmp_path, only, result, fields, expected):
    assert expected in failures(tmp_path, only, result, **fields)


def rule_values(**entry):
    return {"values": {"policies": [{"name": "p", "rules": [{"name": "r", **entry}]}]}}


def named(name):
    return {"name": "r", "values": {"request.name": name}}


def global_values(values):
    return {"values": {"globalValues": values}}


def each_of(items, body, **fields):
    return policy(rule({"foreach": [{"list": items, **body}]}, **fields))


def namespace_selecting(labels):
    filters = [{"resources": {"kinds": ["Thing"], "namespaceSelector": {"matchLabels": labels}}}]
    return policy(rule({"deny": {}}, match={"any": filters}))


def on_user(section, who, **spec):
    filters = [{"resources": {"kinds": ["Thing"]}, **who}]
    return policy(rule({"deny": {}}, **{section: {"any": filters}}), background=False, **spec)


def entry(**source):
    return [{"name": "e", **source}]


@pytest.mark.parametrize(
    ("only", "result", "fields"),
    [
        pytest.param(ELSEWHERE, "skip", {}, id="skip-is-met-by-no-result"),
        pytest.param(FAILS, "skip", {"exceptions": [exception()]}, id="exception"),
        pytest.param(PASSES, "fail", global_values({"request.object.spec.v": 2}), id="values-change-the-object"),
        pytest.param(PASSES, "skip", global_values({"request.operation": "DELETE"}), id="no-pattern-on-delete"),
        pytest.param(
            denying('{{ request.object.metadata.labels."a.b" }}', "c"),
            "fail",
            global_values({'request.object.metadata.labels."a.b"': "c"}),
            id="quoted-dot",
        ),
        pytest.param(
            {**FAILS, "spec": {**FAILS["spec"], "validationFailureAction": "Enforce"}},
            "skip",
            global_values({"request.operation": "UPDATE"}),
            id="an-update-has-the-same-old-violation",
        ),
        pytest.param(
            denying("{{ e.data.k }}", "v", context=entry(configMap={"name": "a", "namespace": "b"})),
            "fail",
            rule_values(values={"e.data.k": "v"}),
            id="config-map",
        ),
        pytest.param(denying("{{ e }}", 1, context=entry(apiCall={"urlPath": "/api"})), "error", {}, id="no-value"),
        pytest.param(
            denying("{{ e }}", 1, context=entry(globalReference={"name": "g"})),
            "fail",
            rule_values(foreachValues={"e": [1, 2]}),
            id="global-reference",
        ),
        pytest.param(
            denying("{{ e }}", 1, context=entry(variable={"value": 1})),
            "fail",
            rule_values(values={"e": 2}),
            id="a-variable-beats-a-value",
        ),
        pytest.param(
            denying("{{ serviceAccountName }} {{ request.clusterRoles[0] }}", "b admin"),
            "fail",
            {"user": {"userInfo": {"username": "system:serviceaccount:a:b"}, "clusterRoles": ["admin"]}},
            id="user",
        ),
        pytest.param(PASSES, "fail", rule_values(values={"request.object.spec.v": 2}), id="a-rules-values-change-it"),
        pytest.param(
            each_of("request.object.spec", deny(condition("{{ element.v }}", "Equals", 2))),
            "fail",
            rule_values(foreachValues={"element.v": [2]}),
            id="a-rules-values-change-the-element",
        ),
        pytest.param(
            denying("{{ request.name }}", "first"),
            "fail",
            {"values": {"policies": [{"name": "p", "rules": [named("first"), named("second")]}]}},
            id="the-first-values-for-a-rule-count",
        ),
        pytest.param(PASSES, "fail", {"Values": {"globalvalues": {"request.object.spec.v": 2}}}, id="keys-in-any-case"),
        pytest.param(PASSES, "pass", {"kind": "test"}, id="any-kind"),
        pytest.param(
            namespace_selecting({"k": "true"}),
            "fail",
            {"values": {"namespaceSelector": [{"name": "default", "labels": {"k": True}}]}},
            id="an-unquoted-label",
        ),
        pytest.param(
            namespace_selecting({"k": "1"}),
            "fail",
            {"values": {"namespaces": [{"kind": "Namespace", "metadata": {"name": "default", "labels": {"k": 1}}}]}},
            id="an-unquoted-label-of-a-namespace",
        ),
        pytest.param(FAILS, "skip", {"exceptions": [exception(conditions={"any": []})]}, id="exception-with-empty-any"),
        pytest.param(
            FAILS,
            "skip",
            {"exceptions": [exception(podSecurity=[{"controlName": "Capabilities"}])]},
            id="exception-without-images",
        ),
        pytest.param(on_user("exclude", {"subjects": [{"kind": "User", "name": "*"}]}), "skip", {}, id="nobody"),
        pytest.param(
            on_user("match", {"clusterRoles": ["admin"]}, validationFailureAction="Enforce"),
            "fail",
            {**global_values({"request.operation": "UPDATE"}), "user": {"clusterRoles": ["admin"]}},
            id="the-old-object-is-a-strangers",
        ),
    ],
)
def test_values_users_and_exceptions(tmp_path, only, result, fields):
    assert failures(tmp_path, only, result, **fields) == ""


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"name": "old"}, 'unknown key "name"'),
        ({"resources": ["absent.yaml"]}, "no such file"),
        ({"resources": []}, "no resources"),
    ],
)
def test_a_test_that_cannot_be_read_says_why(tmp_path, fields, expected):
    with pytest.raises(InputError, match=expected):
        failures(tmp_path, PASSES, "pass", **fields)


POD = {"containers": [{"name": "c", "image": "nginx:1"}]}


@pytest.mark.parametrize("kind", ["Pod", "Deployment", "CronJob"])
def test_a_rules_values_serve_its_generated_rules_and_yield_to_real_images(tmp_path, kind):
    only = denying("{{ images.containers.c.tag }}{{ images.containers.c.more }}", "1x", kinds=["Pod"])
    values = rule_values(values={"images.containers.c": {"tag": "2", "more": "x"}})
    assert failures(tmp_path, only, "fail", objects=[workload(kind, POD)], **values) == ""


def test_a_label_that_is_no_string_hides_the_others_from_match(tmp_path):
    filters = [{"resources": {"kinds": ["Thing"], "selector": {"matchLabels": {"a": "b"}}}}]
    only = policy(rule({"deny": {}}, match={"any": filters}))
    assert failures(tmp_path, only, "skip", objects=[thing({}, labels={"a": "b", "c": 1})]) == ""


@pytest.mark.parametrize(
    ("fields", "selected"),
    [
        pytest.param({"resources": []}, ["b"], id="beside-names"),
        pytest.param({}, ["a", "b"], id="ignored-without-names"),
    ],
)
def test_resource_specs(tmp_path, fields, selected):
    spec = {"group": "example.com", "version": "v1", "namespace": "default", "name": "b"}
    row = {"policy": "p", "rule": "r", "result": "pass", "resourceSpecs": [spec], **fields}
    objects = [thing({}, name) for name in "ab"]
    assert failures(tmp_path, FAILS, "pass", objects=objects, results=[row]).count("got fail") == len(selected)


def test_a_missing_file_of_resources_fails_and_the_rows_still_run(tmp_path):
    found = failures(tmp_path, PASSES, "fail", resources=["absent.yaml", "resources.yaml"])
    assert "absent.yaml: no such file" in found and "expected fail, got pass" in found


@pytest.mark.parametrize("expected", ["pass", "fail", "skip", "warn", "error"])
@pytest.mark.parametrize("actual", ["pass", "fail"])
@pytest.mark.slow
def test_the_command_exits_with_1_on_a_wrong_expectation(tmp_path, expected, actual):
    failures(tmp_path, {"pass": PASSES, "fail": FAILS}[actual], expected)
    assert run_admit("test", tmp_path).returncode == (expected != actual)


def test_a_folder_of_resources_is_read_one_level_deep(tmp_path):
    (tmp_path / "top" / "below").mkdir(parents=True)
    write(tmp_path / "top" / "a.yaml", [thing({"v": 1})])
    write(tmp_path / "top" / "below" / "a.yaml", [thing({"v": 2}, namespace="other")])
    assert failures(tmp_path, PASSES, "pass", resources=["top"]) == ""


def test_only_a_kind_that_ends_in_list_is_unwrapped(tmp_path):
    with_items = {**thing({"v": 2}), "items": [thing({"v": 1})]}
    assert failures(tmp_path, PASSES, "fail", objects=[with_items]) == ""
    assert failures(tmp_path, PASSES, "pass", objects=[{**with_items, "kind": "ThingList"}]) == ""
