"""Small policies for the tables of cases."""

import yaml

from webhook.documents import read_documents
from webhook.lint.policies import lint
from webhook.loading.compile import compile_documents

EACH = "c in containers"


def policy_text(assertion, kinds="Workload", name="p", annotations=None, operations=None, **more):
    rule = {"name": "r", "assert": assertion} | {k: more.pop(k) for k in ("forEach", "when", "message") if k in more}
    match = {"kinds": kinds.split()} | ({"operations": operations} if operations else {})
    variables = [{"name": key, "expression": text} for key, text in more.pop("variables", {}).items()]
    spec = {"match": match, "variables": variables, "rules": [rule], **more}
    metadata = {"name": name} | ({"annotations": annotations} if annotations else {})
    return yaml.safe_dump(
        {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": metadata, "spec": spec}, width=999
    )


def notes_of(text, crds=()):
    return lint(compile_documents(read_documents(text, "p.yaml")).native, crds)


def underlined(note, text):
    return text.splitlines()[note.line - 1][note.column - 1 : note.column - 1 + note.width]
