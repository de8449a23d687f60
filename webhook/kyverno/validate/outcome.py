"""What the body of a rule returns when it does not pass, and how that becomes the engine's findings."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON, Path, children
from webhook.engine.containers import container_path
from webhook.engine.display import REDACTED
from webhook.engine.fingerprint import Fingerprint, digest
from webhook.engine.offences import Offence, offence_at
from webhook.engine.request import Request
from webhook.engine.rule import FINDING_STEPS, Finding, Rule
from webhook.kyverno.validate.actions import RuleActions
from webhook.kyverno.validate.offences import Spots
from webhook.kyverno.variables.scope import RuleState


class Remark(Struct):
    """A finding in the making: a failure, an error or a skip, with Kyverno's message for it."""

    result: Literal["fail", "error", "skip", "unknown"]
    message: str
    #: The offending field and its value. The path starts at `within`, or at the resource if that is None.
    path: Path = ()
    value: JSON = None
    within: JSON = None
    #: The `foreach` elements that it is about, innermost first.
    elements: list[JSON] = []
    #: For the fingerprint, if the state is `compared`: one value for each violation, equal only for the same one.
    faults: list[JSON] = []
    #: The Kyverno exceptions that made it a skip.
    exceptions: tuple[str, ...] = ()
    fix: str = ""
    #: For exceptions, all its offending fields. Without them it is known by `path` alone.
    spots: Spots | None = None


#: Returns None for a pass, and no remarks where Kyverno has no result at all. Otherwise the first remark has Kyverno's
#: result and message, and any others tell what else is wrong.
RuleBody: TypeAlias = Callable[[RuleState], Sequence[Remark] | None]
#: Fills in the variables of a rule's message.
Message: TypeAlias = Callable[[RuleState], str]

_ELEMENT_PATHS: Final = "kyverno element paths"


def failure_findings(rule: Rule, request: Request, remarks: Sequence[Remark], actions: RuleActions) -> list[Finding]:
    """The findings of a rule that failed. Remarks that would read the same become one finding."""
    findings: dict[object, Finding] = {}
    merged: dict[object, list[Remark]] = {}
    action = actions.on_failure(request)
    for remark in remarks:
        start = [()] if remark.within is None else _paths_to(request, remark.within)
        path = (*start[0], *remark.path) if start else ()
        # A map that stands in several places, through a YAML alias, does not tell which container is meant.
        options = [[path] if len(start) == 1 else [], *(_paths_to(request, each) for each in remark.elements)]
        containers = (container_path(request, paths[0]) for paths in options if len(paths) == 1)
        item = next(filter(None, containers), ())
        key = remark.result, remark.message, path, item
        if (finding := findings.get(key)) is None:
            request.spend(FINDING_STEPS)
            # An error behind a failure must not deny where the failure does not.
            own = actions.on_error(request) if remark.result == "error" and action == "Deny" else action
            finding = findings[key] = Finding(
                rule, remark.result, own, remark.message, path, remark.value, remark.fix, item=item
            )
            finding.offences = partial(_offences, request, item, merged.setdefault(key, []))
            if remark.faults:
                finding.fingerprint = Fingerprint([], by_container=False)
        merged[key].append(remark)
        if not remark.faults:
            finding.fingerprint = None
        elif finding.fingerprint:
            finding.fingerprint.faults += [digest(request, [fault]) for fault in remark.faults]
    return list(findings.values())


def _offences(request: Request, item: Path, remarks: Sequence[Remark]) -> list[Offence] | None:
    """All that the remarks of one finding stand for. None if some of it has no place in the resource."""
    offences = []
    for remark in remarks:
        elements = [path for each in remark.elements for path in _paths_to(request, each)[:1]]
        for within, path, value in (remark.spots and remark.spots()) or [(remark.within, remark.path, REDACTED)]:
            start = [()] if within is None else _paths_to(request, within)
            if not (start and (start[0] or path)):
                return None
            offences.append(offence_at(request, item, (*start[0], *path), value, elements))
    return offences


def _paths_to(request: Request, element: JSON) -> list[Path]:
    """Where a `foreach` element stands in the resource. Only a map can be told from an equal value elsewhere."""
    if type(element) is not dict:
        return []
    if _ELEMENT_PATHS not in request.memo:
        request.memo[_ELEMENT_PATHS] = _index_maps(request.subject, (), {})
    paths: list[Path] = request.memo[_ELEMENT_PATHS].get(id(element), [])
    return paths


def _index_maps(value: JSON, path: Path, index: dict[int, list[Path]]) -> dict[int, list[Path]]:
    if type(value) is dict:
        index.setdefault(id(value), []).append(path)
    for key, child in children(value):
        if type(child) in (dict, list):
            _index_maps(child, (*path, key), index)
    return index
