"""Each mistake is refused at load, with the caret under it and a way to put it right."""

import pytest

from tests.policy.deciding import compiled, document
from tests.support import run_admit
from webhook.base.errors import InputError

MATCH = "match: {kinds: [Workload]}\n"


def rule(*lines, head=MATCH):
    return head + "rules:\n  - name: r\n" + "".join(f"    {line}\n" for line in lines)


CASES = {
    "key": (rule("asert: object"), "asert", 'unknown key "asert"', '"assert"'),
    "spec-key": (rule("assert: object", head=MATCH + "exlude: {}\n"), "exlude", "unknown key", '"exclude"'),
    "action": (rule("assert: object", head=MATCH + "action: deny\n"), "deny", "cannot be", '"Deny"'),
    "type": (rule("assert: object", head="match: {kinds: Pod}\n"), "Pod", "must be a list", "[a, b]"),
    "yaml-boolean": (rule("assert: true"), "true", "must be a string", "`true`"),
    "yaml-tag": (rule("when: !pod.spec.hostPID", "assert: pod"), "!pod", "tag", "quote"),
    "not-filter": (rule("assert: '!containers[?stdin]'"), "containers", "binds tighter", "!(containers[?stdin])"),
    "not-path": (rule("assert: '!pod.spec.volumes[?nfs]'"), "pod", "binds tighter", "!(pod.spec.volumes[?nfs])"),
    "bare-string": (rule("assert: object.kind == ClusterIP"), "ClusterIP", "unknown name", "'ClusterIP'"),
    "brackets": (rule("assert: object.metadata.labels['a']"), "'a'", "invalid expression", "after a dot"),
    "cel": (rule("assert: has(pod.spec)"), "has", "unknown function", "`null`"),
    "function": (rule("assert: startswith(object.kind, 'a')"), "startswith", "unknown function", '"starts_with"'),
    "arity": (rule("assert: length(pod, pod)"), "length", "takes 1 argument, not 2", "length("),
    "untaken-branch": (rule("assert: '`true` || lenght(pod)'"), "lenght", "unknown function", '"length"'),
    "name": (rule("assert: objcet.spec"), "objcet", 'unknown name "objcet"', '"object"'),
    "no-root": (rule("assert: spec.replicas"), "spec", "unknown name", "object.spec"),
    "quotes": (rule('assert: object.kind == "Pod"'), '"Pod"', "unknown name", "'Pod'"),
    "param": (rule("assert: params.mx", head=MATCH + "params: {max: 1}\n"), "mx", "unknown param", '"max"'),
    "request": (rule("assert: request.userinfo"), "userinfo", "has no", '"userInfo"'),
    "regex": (rule("assert: regex_match('(?=a)', object.kind)"), "'(?=a)'", "regex_match()", ""),
    "regex-param": (
        rule("assert: regex_match(params.re, object.kind)", head=MATCH + "params: {re: '('}\n"),
        "params",
        "regex_match()",
        "",
    ),
    "bare-true": (rule("assert: containers[?stdin == true]"), "true", "field name", "`true`"),
    "bare-null": (rule("assert: pod.spec != null"), "null", "field name", "`null`"),
    "not-json": (rule("assert: pod.spec.hostPID == `True`"), "`True`", "not JSON", "`true`"),
    "number": (rule("assert: object.spec.replicas > 1"), "1", "invalid expression", "backticks"),
    "dash": (rule("assert: object.metadata.labels.a-b"), "-", "invalid expression", "double quotes"),
    "not": (rule("assert: '!pod.spec.hostPID'"), "pod", "binds tighter", "!(pod.spec.hostPID)"),
    "scope-in-filter": (rule("assert: containers[?name == object.kind]"), "object", "current item", "root().object"),
    "message": (rule("assert: object", "message: a {{ contianers }}"), "contianers", "unknown name", '"containers"'),
    "unclosed": (rule("assert: object", "message: a {{ object"), "{{", "not closed", ""),
    "loop": (rule("forEach: containers", "assert: object"), "containers", "NAME in EXPRESSION", "container in"),
    "loop-source": (rule("forEach: c in containrs", "assert: c"), "containrs", "unknown name", '"containers"'),
    "shadow": (rule("forEach: pod in containers", "assert: pod"), "pod in containers", "already taken", ""),
    "no-pods": (rule("assert: pod", head="match: {kinds: [Service]}\n"), "pod", "unknown name", "Workload"),
    "kind": (rule("assert: object", head="match: {kinds: [Deploymnet]}\n"), "Deploymnet", "kind", '"Deployment"'),
    "plural": (rule("assert: object", head="match: {kinds: [pods]}\n"), "pods", "unknown kind", '"Pod"'),
    "version": (
        rule("assert: object", head="match: {kinds: [v1/Pod]}\n"),
        "v1/Pod",
        "not a kind",
        "Rollout.v1alpha1.argoproj.io",
    ),
    "subresource": (rule("assert: object", head="match: {kinds: [Pod/exce]}\n"), "Pod/exce", "subresource", "exec"),
    "exclude-all": (rule("assert: object", head=MATCH + "exclude: {}\n"), "exclude", "every request", "narrow"),
    "empty-list": (rule("assert: object", head=MATCH + "exclude: {names: []}\n"), "names", "must not be empty", ""),
    "duplicate-rule": (rule("assert: object") + "  - {name: r, assert: pod}\n", "r", "another rule", ""),
    "later-variable": (
        rule("assert: a", head=MATCH + "variables: [{name: a, expression: b}, {name: b, expression: pod}]\n"),
        "b",
        'unknown name "b"',
        "",
    ),
    "word-key": (rule("assert: params.n", head=MATCH + "params: {n: 1}\n"), "n:", "reads n as false", '"n" in quotes'),
    "word-deep-key": (rule("assert: params.a", head=MATCH + "params:\n  a:\n    on: 1\n"), "on", "as true", "quotes"),
    "word-value": (rule("assert: params.a", head=MATCH + "params: {a: [SE, NO]}\n"), "NO", "as false", "or else false"),
    "word-extends": ("extends: builtin:core\nparams: {resources: [y]}", "y", "as true", "quotes"),
    "exec-has-no-pod": (rule("assert: pod", head="match: {kinds: [Pod/exec]}\n"), "pod", "unknown name", "Workload"),
    "pair": (rule("forEach: k, v in pod.metadata.labels", "assert: k"), "k, v", "NAME in", "items(map)"),
    "dollar": (rule("assert: containers[?name == $.object.kind]"), "$", "invalid expression", "root()"),
    "assert-list": (rule("assert: [pod, object]"), "assert", "must be a string", "&&"),
    "workload-part": (rule("assert: pod", head="match: {kinds: [Workload/status]}\n"), "Workload/", "several", "one"),
    "extends-bare": ("extends: core", "core", "no loaded Policy", '"builtin:core"'),
    "extends-list": ("extends: [builtin:core]", "extends", "must be a string", "a policy for each"),
    "extends": ("extends: builtin:cor", "builtin:cor", "no bundled policy", '"builtin:core"'),
    "extends-param": ("extends: builtin:core\nparams: {resource: []}", "resource", "unknown param", '"resources"'),
    "extends-type": ("extends: builtin:core\nparams: {resources: cpu}", "cpu", "type array", ""),
}


@pytest.mark.parametrize(("spec", "underlined", "message", "help"), CASES.values(), ids=CASES)
def test_mistake(spec, underlined, message, help):
    with pytest.raises(InputError) as raised:
        compiled(document(spec))
    (problem,) = raised.value.problems
    assert message in problem.message
    assert help in problem.help
    assert document(spec).splitlines()[problem.line - 1][problem.column - 1 :].startswith(underlined)


def test_the_whole_message(tmp_path):
    (tmp_path / "p.yaml").write_text(
        document(rule("assert: >-", "  object.kind != 'Pod'", "  || startswith(pod, 'a')"))
    )
    result = run_admit("check", "-p", "p.yaml", "-", input="{}", cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr == (
        'p.yaml:10:12: error: rule "r": unknown function "startswith"\n'
        "   10 |         || startswith(pod, 'a')\n"
        "      |            ^^^^^^^^^^\n"
        '      = help: did you mean "starts_with"?\n'
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (document(rule("assert: object", "assert: pod")), "assert"),
        (document(rule("assert: object")) + "---\n" + document(rule("assert: pod")), 'another policy is named "p"'),
        (document(rule("assert: object")).replace("admit.dev/v1", "admit.io/v1"), '"admit.dev/v1"'),
        (document(rule("assert: object"), kind="Polcy"), 'did you mean "Policy"'),
        ("apiVersion: v1\nkind: ConfigMap\n", "no policies in"),
    ],
    ids=["repeated-key", "repeated-name", "api-version", "kind", "none"],
)
def test_a_policy_never_vanishes_from_a_folder(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    result = run_admit("check", "-p", "builtin:core", "-p", tmp_path, "-", input="{}")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_booleans_and_quoted_words_are_params():
    params = "params: {'on': 'no', a: true, b: [False], 'true': 1}\n"
    (policy,) = compiled(document(rule("assert: params.on", head=MATCH + params))).native
    assert policy.names.params == {"on": "no", "a": True, "b": [False], "true": 1}


@pytest.mark.slow
def test_a_long_chain_of_variables_is_refused():
    chain = "".join(f"- {{name: v{index + 1}, expression: v{index}.a}}\n" for index in range(350))
    with pytest.raises(InputError, match="nest too deeply"):
        compiled(document(rule("assert: v350", head=MATCH + "variables:\n- {name: v0, expression: pod}\n" + chain)))
