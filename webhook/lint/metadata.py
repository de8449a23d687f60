"""A `metadata.namespace` on a policy or an exception, which are cluster-scoped and so are not narrowed by it."""

from collections.abc import Iterable, Iterator

from webhook.base.data import dig
from webhook.base.errors import Problem
from webhook.documents import Document
from webhook.lint.notes import noted
from webhook.policy.model import Match


def check_namespace(document: Document, matches: Iterable[Match]) -> Iterator[Problem]:
    """`matches` are the blocks of its `spec.match`. If they name that namespace alone, nobody is misled."""
    path = ("metadata", "namespace")
    namespace = dig(document.value, path)
    if namespace and any(match.namespaces != [namespace] for match in matches):
        message = f"a {dig(document.value, ('kind',))} is cluster-scoped, so metadata.namespace narrows nothing"
        help = "remove it, and name the namespaces in spec.match.namespaces"
        yield noted(document.problem(path, message, help, key=True), "ignored-namespace", "warning")
