"""Exceptions that can no longer do anything: they have expired, or name what does not exist."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from webhook.base.data import dig
from webhook.base.errors import Problem
from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.engine.rule import Rule
from webhook.lint.kinds import check_match
from webhook.lint.notes import Note, without_ignored
from webhook.lint.scope import Catalog
from webhook.loading.classify import is_exception
from webhook.loading.compile import Status, compile_documents
from webhook.loading.load import read_policies
from webhook.policy.bundled import bundled_names
from webhook.policy.exceptions import RuleIndex, compile_exception
from webhook.policy.model import PolicyException


def check_exceptions(statuses: Sequence[Status], catalog: Catalog, now: float) -> Iterator[Note]:
    """Checks those of Admit's exceptions that load, against all the policies among `statuses`."""
    index = RuleIndex([rule for status in statuses for rule in status.rules])
    # A policy that is there but does not load is reported already, so an exception may name it.
    for status in statuses:
        if not is_exception(status.document):
            index.by_policy.setdefault(str(dig(status.document.value, ("metadata", "name"))), [])
    for status in statuses:
        if (exception := status.exception) is None:
            continue
        document = status.document
        place = Place(document, ("spec",))
        notes = [
            Note.of(
                each, "unknown-name", "error" if "did you mean" in each.help or "rule of" in each.message else "warning"
            )
            for each in _dangling(document, index)
        ]
        notes += check_match(convert(document, PolicyException).spec.match, place.at("match"), catalog)
        if exception.expires is not None and exception.expires <= now:
            day = datetime.fromtimestamp(max(exception.expires, 0), UTC).date()
            message = f'exception "{exception.name}" expired on {day}, and excepts nothing'
            notes.append(Note.of(place.at("expires").problem(message, "delete it, or renew it"), "expired", "warning"))
        yield from without_ignored(notes, document)


def _dangling(document: Document, index: RuleIndex) -> list[Problem]:
    """The names that neither these files nor the bundled policies have. A server may load any of those beside them."""
    if not compile_exception(document, index)[1]:
        return []
    with_bundled = RuleIndex(_bundled_rules())
    with_bundled.by_policy |= index.by_policy
    return compile_exception(document, with_bundled)[1]


@cache
def _bundled_rules() -> Sequence[Rule]:
    sets = [name for name in bundled_names() if "/" not in name]
    return compile_documents(read_policies(sets)).policies.rules
