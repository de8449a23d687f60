"""Lowers a PolicyException document to the engine's `CompiledException`."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import structs

from webhook.base.data import dig
from webhook.base.text import suggest
from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.engine.exceptions import CompiledException
from webhook.engine.rule import Rule
from webhook.kube.glob import compile_globs, has_wildcard
from webhook.policy.blanks import refuse_blanks
from webhook.policy.dangling import Dangling, dangling_names
from webhook.policy.exception_clues import clues_of
from webhook.policy.exception_findings import compile_findings
from webhook.policy.match import compile_carve_out
from webhook.policy.model import ExceptionMatch, ExceptionSpec, PolicyException


def compile_exception(
    document: Document, by_policy: Mapping[str, Sequence[Rule]]
) -> tuple[CompiledException, list[Dangling]]:
    """The compiled exception, and a problem for each policy or rule that it names and `by_policy` lacks."""
    refuse_blanks(document, lambda path: path[1:2] in (("match",), ("rules",), ("expires",)))
    exception = convert(document, PolicyException)
    name, spec, place = exception.metadata.name, exception.spec, Place(document, ("spec",))
    if not spec.reason.strip():
        raise place.at("reason").error('"reason" must not be empty')
    expires = parse_moment(spec.expires, place.at("expires")) if spec.expires is not None else None
    dangling = [*dangling_names(name, place.at("policies"), "policy", spec.policies, by_policy.keys())]
    dangling += _dangling_rules(name, place, spec.policies, spec.rules, by_policy)
    entries = []
    for match, at in matches_of(spec, place):
        _require_among(match.policies, spec.policies, at, "policies")
        _require_among(match.rules, spec.rules, at, "rules")
        policies, rules = match.policies or spec.policies, match.rules or spec.rules
        dangling += _dangling_rules(name, at, policies, match.rules, by_policy)
        covered = [rule for each in policies for rule in by_policy.get(each, ()) if not rules or rule.name in rules]
        custom = list({each for rule in covered for each in rule.pod_paths})
        # `policies` and `rules` narrow no request, so they must not make an empty match look narrow.
        compiled = compile_carve_out(structs.replace(match, policies=None, rules=None), at, custom, workloads=True)
        findings = compile_findings(match.findings or [], at.at("findings"))
        entry = CompiledException(
            name=name,
            reason=" ".join(spec.reason.split()),
            rules=tuple(dict.fromkeys((rule.policy.name, rule.name if rules else "") for rule in covered)),
            scope=compiled.scope,
            match=dig(document.value, at.path),
            reads=compiled.reads,
            namespaces=() if any(map(has_wildcard, match.namespaces or ())) else tuple(match.namespaces or ()),
            containers=compile_globs(match.containers) if match.containers else None,
            images=compile_globs(match.images) if match.images else None,
            findings=findings,
            clues=clues_of(match, findings),
            expires=expires,
            file=document.file,
            line=document.line,
        )
        entries.append(entry)
    return structs.replace(entries[0], later_entries=tuple(entries[1:])), dangling


def changed_policies(before: Mapping[str, Sequence[Rule]], after: Mapping[str, Sequence[Rule]]) -> set[str]:
    """The names for which `compile_exception` finds something else in one `by_policy` than in the other."""
    old, new = (
        {(name, rule.policy.name, rule.name, rule.pod_paths) for name, rules in by_policy.items() for rule in rules}
        for by_policy in (before, after)
    )
    return {name for name, *_ in old ^ new}


def matches_of(spec: ExceptionSpec, place: Place) -> list[tuple[ExceptionMatch, Place]]:
    """Each entry of the `match` of the spec at `place`, with its own place."""
    if isinstance(spec.match, list):
        return [(match, place.at("match", index)) for index, match in enumerate(spec.match)]
    return [(spec.match, place.at("match"))]


def parse_moment(text: str, place: Place) -> float:
    """An RFC 3339 time, or the start of a date in UTC, as seconds since 1970."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise place.error(f'"{text}" is not a date or a time', "write 2030-06-30 or 2030-06-30T12:00:00Z") from None
    if moment.tzinfo is None and len(text) > len("2030-06-30"):
        raise place.error(f'"{text}" has no time zone', "end it with Z for UTC, or with an offset such as +02:00")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _require_among(names: Sequence[str] | None, allowed: Sequence[str] | None, place: Place, key: str) -> None:
    """An entry of `match` may only narrow, so that the spec's own lists show all that an exception can lift."""
    for index, name in enumerate(names or ()):
        if allowed and name not in allowed:
            help = suggest(name, allowed) or f"add it to spec.{key}"
            raise place.at(key, index).error(f'"{name}" is not among the exception\'s "{key}"', help)


def _dangling_rules(
    exception: str,
    place: Place,
    policies: Sequence[str],
    rules: Sequence[str] | None,
    by_policy: Mapping[str, Sequence[Rule]],
) -> Iterable[Dangling]:
    if not (rules and all(map(by_policy.get, policies))):  # The rule may be one of a policy that is not loaded.
        return ()
    known = {rule.name for policy in policies for rule in by_policy[policy]}
    return dangling_names(exception, place.at("rules"), "rule of these policies", rules, known)
