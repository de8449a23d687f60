"""A `metadata.namespace` on a policy or an exception, which are cluster-scoped and so are not narrowed by it."""

from collections.abc import Iterator

from webhook.base.data import dig
from webhook.base.errors import Problem
from webhook.documents.place import Place
from webhook.lint.notes import noted
from webhook.policy.model import Match


def check_namespace(place: Place, match: Match | None) -> Iterator[Problem]:
    """`place` is any place in the document, and `match` is its `spec.match`."""
    document, path = place.document, ("metadata", "namespace")
    namespace = dig(document.value, path)
    if namespace and not (match and match.namespaces == [namespace]):
        message = f"a {dig(document.value, ('kind',))} is cluster-scoped, so metadata.namespace narrows nothing"
        help = "remove it, and name the namespaces in spec.match.namespaces"
        yield noted(document.problem(path, message, help, key=True), "ignored-namespace", "warning")
