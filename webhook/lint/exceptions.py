"""Exceptions that can no longer do anything: they have expired, or name what does not exist."""

from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import structs

from webhook.base.data import EACH_ITEM, dig, format_path, overlaps
from webhook.base.errors import Problem
from webhook.base.times import rfc3339
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.engine.exceptions import CompiledException
from webhook.engine.offences import field_of
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Rule
from webhook.lint.kinds import check_match
from webhook.lint.metadata import check_namespace
from webhook.lint.notes import noted, without_ignored
from webhook.lint.types.catalog import Catalog
from webhook.loading.classify import is_exception
from webhook.loading.load import load
from webhook.loading.loaded import DocumentStatus
from webhook.policy.bundled import bundled_names
from webhook.policy.dangling import summarized
from webhook.policy.exceptions import compile_exception, matches_of
from webhook.policy.model import PolicyException


def check_exceptions(statuses: Sequence[DocumentStatus], catalog: Catalog, now: float) -> list[Problem]:
    """Checks those of Admit's exceptions that load, against all the policies among `statuses`."""
    return summarized(_notes(statuses, catalog, now))


def _notes(statuses: Sequence[DocumentStatus], catalog: Catalog, now: float) -> Iterator[Problem]:
    # A policy that is there but does not load is reported already, so an exception may name it.
    names = [
        str(dig(each.document.value, ("metadata", "name"))) for each in statuses if not is_exception(each.document)
    ]
    by_policy: dict[str, list[Rule]] = {name: [] for name in names}
    by_policy |= PolicySet(rule for each in statuses for rule in each.every_rule).by_policy
    for status in statuses:
        if (exception := status.exception) is None:
            continue
        document = status.document
        place = Place(document, ("spec",))
        # A server may load any bundled policy beside these files.
        known = _bundled_policies() | by_policy if status.dangling else by_policy
        exception, dangling = compile_exception(document, known) if status.dangling else (exception, [])
        notes: list[Problem] = [structs.replace(each, check="unknown-name") for each in dangling]
        matches = matches_of(convert(document, PolicyException).spec, place)
        notes += check_namespace(document, [match for match, _ in matches])
        for (match, at), entry in zip(matches, exception.entries, strict=True):
            notes += check_match(match, at, catalog)
            notes += _unread_fields(entry, at, known)
        if exception.expires is not None and exception.expires <= now:
            day = rfc3339(exception.expires).partition("T")[0]
            message = f'exception "{exception.name}" expired on {day}, and excepts nothing'
            notes.append(noted(place.at("expires").problem(message, "delete it, or renew it"), "expired", "warning"))
        yield from without_ignored(notes, document)


def _unread_fields(entry: CompiledException, place: Place, by_policy: dict[str, list[Rule]]) -> Iterator[Problem]:
    """A note for each field under `findings` that none of the entry's rules looks at, and so none can blame."""
    rules = [rule for name, _ in entry.rules for rule in by_policy.get(name, ()) if entry.is_for(rule)]
    if not (entry.findings and rules):
        return
    paths = (path[1:] for rule in rules for path in rule.reads)
    reads = {field_of(tuple(step for step in path if step is not EACH_ITEM)) for path in paths}
    for index, field in enumerate(each.field for each in entry.findings):
        if not any(overlaps(read, field) for read in reads):
            message = f"no rule of this exception reads {format_path(field)}"
            help = "copy the field from the finding, without its list positions"
            yield noted(place.at("findings", index, "field").problem(message, help), "never-matches", "warning")


@cache
def _bundled_policies() -> dict[str, list[Rule]]:
    return load([name for name in bundled_names() if "/" not in name]).policies.by_policy
