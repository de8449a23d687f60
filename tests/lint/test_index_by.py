import pytest

from tests.policy.deciding import document
from webhook.documents import read_documents
from webhook.lint.policies import lint
from webhook.policy.compile import compile_policies


@pytest.mark.parametrize(
    ("index_by", "field", "checks"),
    [
        ("spec.rules[].host", "metadata", []),
        ("spec.rule[].host", "metadata", ["unknown-field"]),
        ("spec.rules[].host", "metdata", ["unknown-field"]),
        ("metadata.generation", "metadata", ["argument-type"]),
    ],
)
def test_the_keys_and_the_objects_of_an_index_are_checked(index_by, field, checks):
    text = document(f"""
    match: {{kinds: [Ingress]}}
    data: [{{name: taken, kind: Ingress, indexBy: "{index_by}"}}]
    rules: [{{name: r, assert: "!(lookup(taken, request.name)[?{field}.name])"}}]
    """)
    (policy,) = read_documents(text, "p.yaml")
    assert [note.check for note in lint(compile_policies(policy))] == checks
