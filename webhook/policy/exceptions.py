"""Lowers a PolicyException document to the engine's `CompiledException`."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import structs

from webhook.base.errors import Problem
from webhook.base.text import closest, suggest
from webhook.documents import Document
from webhook.documents.convert import convert
from webhook.documents.place import Place
from webhook.engine.exceptions import CompiledException
from webhook.engine.rule import Rule
from webhook.kube.glob import compile_globs, has_wildcard
from webhook.policy.blanks import refuse_blanks
from webhook.policy.match import compile_carve_out
from webhook.policy.model import PolicyException


def compile_exception(
    document: Document, by_policy: Mapping[str, Sequence[Rule]]
) -> tuple[CompiledException, list[Problem]]:
    """The compiled exception, and a problem for each policy or rule that it names and `by_policy` lacks."""
    refuse_blanks(document, lambda path: path[1:2] in (("match",), ("rules",), ("expires",)))
    exception = convert(document, PolicyException)
    spec, place = exception.spec, Place(document, ("spec",))
    if not spec.reason.strip():
        raise place.at("reason").error('"reason" must not be empty')
    named = [rule for name in spec.policies for rule in by_policy.get(name, ())]
    covered = [rule for rule in named if spec.rules is None or rule.name in spec.rules]
    match = spec.match
    custom = list({each for rule in covered for each in rule.pod_paths})
    compiled = compile_carve_out(match, place.at("match"), custom, workloads=True)
    compiled_exception = CompiledException(
        name=exception.metadata.name,
        reason=" ".join(spec.reason.split()),
        rules=tuple(dict.fromkeys((rule.policy.name, rule.name if spec.rules else "") for rule in covered)),
        scope=compiled.scope,
        reads=compiled.reads,
        namespaces=() if any(map(has_wildcard, match.namespaces or ())) else tuple(match.namespaces or ()),
        containers=compile_globs(match.containers) if match.containers else None,
        images=compile_globs(match.images) if match.images else None,
        expires=parse_moment(spec.expires, place.at("expires")) if spec.expires is not None else None,
        file=document.file,
        line=document.line,
    )
    problems = _unknown_names(exception, place.at("policies"), "policy", spec.policies, by_policy.keys())
    if named and spec.rules:
        rules = {rule.name for rule in named}
        problems += _unknown_names(exception, place.at("rules"), "rule of these policies", spec.rules, rules)
    return compiled_exception, problems


def parse_moment(text: str, place: Place) -> float:
    """An RFC 3339 time, or the start of a date in UTC, as seconds since 1970."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise place.error(f'"{text}" is not a date or a time', "write 2030-06-30 or 2030-06-30T12:00:00Z") from None
    if moment.tzinfo is None and len(text) > len("2030-06-30"):
        raise place.error(f'"{text}" has no time zone', "end it with Z for UTC, or with an offset such as +02:00")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _unknown_names(
    exception: PolicyException, place: Place, noun: str, names: Sequence[str], known: Collection[str]
) -> list[Problem]:
    problems = []
    for index, name in enumerate(names):
        if name not in known:
            message = f'exception "{exception.metadata.name}": no loaded {noun} is named "{name}"'
            # A policy whose name is like no other may well be in a file that was not given.
            level = "warning" if noun == "policy" and not closest(name, known) else "error"
            problems.append(structs.replace(place.at(index).problem(message, suggest(name, known)), level=level))
    return problems
