"""Exceptions that can no longer do anything: they have expired, or name what does not exist."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property

from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.engine.rule import Rule
from webhook.lint.kinds import check_match
from webhook.lint.notes import Note, without_ignored
from webhook.lint.scope import Catalog
from webhook.policy.bundled import PREFIX, bundled_documents, bundled_names
from webhook.policy.compile import compile_policies
from webhook.policy.exceptions import RuleIndex, compile_exception
from webhook.policy.model import PolicyException


class ExceptionChecker:
    """`broken` names the policies that are there but did not load."""

    def __init__(self, rules: Sequence[Rule], broken: Iterable[str], catalog: Catalog, now: float) -> None:
        self._index, self._catalog, self._now = RuleIndex(rules), catalog, now
        self._index.by_policy = {name: [] for name in broken} | self._index.by_policy

    @cached_property
    def _with_bundled(self) -> RuleIndex:
        """A server may load any bundled policy beside these files."""
        tops = [name for name in bundled_names() if "/" not in name.removeprefix(PREFIX)]
        documents = {document.file: document for name in tops for document in bundled_documents(name)}.values()
        index = RuleIndex([rule for each in documents for one in compile_policies(each) for rule, _ in one.rules])
        index.by_policy |= self._index.by_policy
        return index

    def check(self, document: Document) -> list[Note]:
        """Raises `InputError` if the exception does not load."""
        exception, dangling = compile_exception(document, self._index)
        if dangling:
            dangling = compile_exception(document, self._with_bundled)[1]
        # With nothing like it in sight, the policy may well be in a file that was not given.
        notes = [
            Note.of(
                each, "unknown-name", "error" if "did you mean" in each.help or "rule of" in each.message else "warning"
            )
            for each in dangling
        ]
        place = Place(document, ("spec",))
        notes += check_match(convert(document, PolicyException).spec.match, place.at("match"), self._catalog)
        if exception.expires is not None and exception.expires <= self._now:
            day = datetime.fromtimestamp(max(exception.expires, 0), UTC).date()
            message = f'exception "{exception.name}" expired on {day}, and excepts nothing'
            notes.append(Note.of(place.at("expires").problem(message, "delete it, or renew it"), "expired", "warning"))
        return without_ignored(notes, document)
