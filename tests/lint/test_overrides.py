import pytest

from tests.policy.deciding import compiled, document
from webhook.lint.policies import lint

POLICY = """
match: {kinds: [Service], namespaces: [team-*, prod]}
exclude: {namespaces: [team-old]}
params: {most: 1, types: null}
rules:
  - {name: ports, assert: "length(object.spec.ports || `[]`) <= params.most"}
  - {name: type, assert: "contains(params.types || `[]`, object.spec.type)"}
"""
PROD = "namespaceSelector: {matchLabels: {env: prod}}"


def notes(*texts):
    return [note.message for note in lint(compiled(*texts).native)]


@pytest.mark.parametrize(
    ("matches", "reason"),
    [
        (["namespaces: [team-*]", "namespaces: [team-a]"], "overrides[0]"),
        (["namespaces: [team-a]", "namespaces: [team-*]"], None),
        (["namespaces: ['team-?']", "namespaces: [team-*]"], None),
        (["kinds: ['*']", PROD], "overrides[0]"),
        ([PROD, "names: [a], " + PROD], "overrides[0]"),
        (["names: [a], " + PROD, PROD], None),
        (["namespaceSelector: {matchExpressions: [{key: env, operator: Exists}]}", PROD], "overrides[0]"),
        (["users: [ann]", "groups: [ann]"], None),
        (["namespaces: [team-old]"], '"exclude"'),
        (["namespaces: [dev]"], '"match"'),
        (["kinds: [Pod]"], "none of its kinds"),
        (["operations: [DELETE]"], "none of its kinds"),
    ],
)
def test_an_override_that_never_applies(matches, reason):
    overrides = ", ".join(f"{{match: {{{each}}}, action: Warn}}" for each in matches)
    found = notes(document(f"{POLICY}overrides: [{overrides}]"))
    assert [reason in each for each in found] == ([True] if reason else [])


def test_the_params_of_each_override_are_checked():
    [note] = notes(document(POLICY + "overrides: [{match: {names: [a]}, params: {most: many}}]"))
    assert note.startswith("with these params")


def test_an_extension_in_the_same_file_does_not_repeat_the_notes_of_its_base():
    base = document(POLICY.replace("spec.type", "spec.tpye"))
    [_, extension] = compiled(base, document("extends: p", "q")).native
    assert len(notes(base)) == 1
    assert lint([extension]) == []
