"""`validate.podSecurity`: the bundled Pod Security policies, with Kyverno's versions and exclusions on top."""

import re
from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON, Path, dig
from webhook.base.text import suggest
from webhook.engine.finding import Finding
from webhook.engine.request import Request, Target
from webhook.engine.rule import Rule
from webhook.kube.glob import Matcher, compile_globs
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.kyverno import model
from webhook.kyverno.errors import Invalid
from webhook.kyverno.pods import pod_path_of
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.validate.controls import CONTROLS, VERSIONS, Check, rules_for
from webhook.kyverno.validate.outcome import NO_RESULT, Outcome
from webhook.kyverno.variables.scalars import printed
from webhook.kyverno.variables.scope import Needs

_POD: Final = Target.of("v1", "Pod")
_MOST_DESCRIBED: Final = 50
_JOB: Final = ("spec", "jobTemplate")


class Violation(Struct):
    check: Check
    #: From the pod, and as Kyverno names the field.
    path: Path
    value: JSON
    #: The offending values as text. Empty where the fault is that the field is absent, or that it is there.
    texts: list[str]
    #: Its container, if it has one.
    container: JSON

    @property
    def field(self) -> str:
        return _spelled(self.path)


def _spelled(path: Path) -> str:
    if path[:2] == ("metadata", "annotations"):
        return f"metadata.annotations[{path[2]}]"
    return "".join(f"[{step}]" if type(step) is int else f".{step}" for step in path)[1:]


class Exclusion(Struct):
    control: str
    images: Matcher | None
    field: str
    values: Matcher | None

    def remaining(self, violations: list[Violation]) -> list[Violation]:
        covered = [each for each in violations if self._covers(each)]
        if self.images:
            images = self.images
            gone = [each for each in covered if type(image := dig(each.container, ("image",))) is str and images(image)]
        else:
            # Kyverno also lets one regular container do without a setting that the pod could have given it.
            unset = [
                each for each in covered if each.check.inherited and each.value is None and each.path[1] == "containers"
            ]
            gone = [each for each in covered if each.container is None] + unset[:1]
        removed = set(map(id, gone))
        return [each for each in violations if id(each) not in removed]

    def _covers(self, violation: Violation) -> bool:
        if violation.check.control != self.control:
            return False
        if self.field and self.field not in (
            re.sub(r"\d+", "*", violation.field),
            re.sub(r"\[\d+]", "[*]", violation.field),
        ):
            return False
        return self.values is None or all(map(self.values, violation.texts))


def compile_exclusions(exclusions: Sequence[model.Exclusion], at: Path, in_exception: bool = False) -> list[Exclusion]:
    compiled = []
    for index, each in enumerate(exclusions):
        name = each.control_name
        if name not in CONTROLS:
            raise Invalid((*at, index, "controlName"), f'unknown control "{name}"', suggest(name, CONTROLS))
        if not in_exception and CONTROLS[name].images not in (None, bool(each.images)):
            raise Invalid((*at, index), f'the control "{name}" {"takes no" if each.images else "needs"} images')
        if bool(each.restricted_field) != bool(each.values):
            raise Invalid((*at, index), "restrictedField and values go together")
        images, values = (compile_globs(globs) if globs else None for globs in (each.images, each.values))
        compiled.append(Exclusion(name, images, each.restricted_field, values))
    return compiled


class PodSecurity:
    def __init__(self, spec: model.PodSecurity, needs: Needs, at: Path) -> None:
        if spec.version not in VERSIONS:
            raise Invalid((*at, "version"), f'unknown version "{spec.version}"', "use latest, or v1.19 to v1.32")
        level = spec.level or ""
        self._name = f"{level}:{spec.version}"
        self._rules = rules_for(level, spec.version)
        self._exclusions = compile_exclusions(spec.exclude, (*at, "exclude"))
        needs.of_object.update(*(rule.reads for _, rule in self._rules))
        needs.reads.update({("images",), ("request", "object", *_JOB, "metadata", "annotations")})

    def judge(self, frame: RuleState, excepted: Sequence[Exclusion]) -> Outcome | None:
        request = frame.request
        if request.object is None:
            return NO_RESULT
        pod_path = pod_path_of(request)
        if pod_path is None:
            return Outcome("error", "podSecurity applies only to Pods and their controllers")
        violations = self._violations(request, pod_path)
        for exclusion in (*self._exclusions, *excepted):
            violations = exclusion.remaining(violations)
        if not violations:
            return None
        message = f"Validation rule '{frame.rule}' failed. It violates PodSecurity \"{self._name}\": "
        message += _described(violations[:_MOST_DESCRIBED], pod_path)
        more = len(violations) - _MOST_DESCRIBED
        outcome = Outcome("fail", f"{message} and {more:,} more" if more > 0 else message)
        outcome.path, outcome.value = (*pod_path, *violations[0].path), violations[0].value
        outcome.evidence = [
            [
                each.check.policy,
                dig(each.container, ("name",)),
                [step for step in each.path if type(step) is str],
                value,
            ]
            for each in violations
            if frame.every
            for value in each.texts or [each.value]
        ]
        return outcome

    def _violations(self, request: Request, pod_path: Path) -> list[Violation]:
        # For a CronJob, Kyverno takes the metadata of the Job.
        holder = _JOB if request.target.kind == "CronJob" else pod_path
        pod = {
            "metadata": dig(request.subject, (*holder, "metadata")),
            "spec": dig(request.subject, (*pod_path, "spec")),
        }
        # A policy set often has several podSecurity rules that differ only in their exclusions.
        found = _findings(self._rules, pod, request, request.memo.setdefault("kyverno pod security", {}))
        if wrong := {check for check, each in found if each.path == ("spec", "securityContext", "runAsNonRoot")}:
            # A container that inherits this one is a violation of its own, which outlasts the pod's exclusion.
            bare = {"spec": {**pod["spec"], "securityContext": None}}
            more = _findings([pair for pair in self._rules if pair[0] in wrong], bare, request, {})
            found += [(check, each) for check, each in more if each.value is None]
        by_field: dict[tuple[Check, Path], Violation] = {}
        for check, finding in found:
            violation = _violation(check, finding.path, finding.value, pod)
            first = by_field.setdefault((check, violation.path), violation)
            if first is not violation:
                # The capabilities that a container adds are one violation, which one exclusion must cover whole.
                first.texts += violation.texts
        return list(by_field.values())


def _findings(
    rules: Sequence[tuple[Check, Rule]], pod: JSON, request: Request, known: dict[Rule, Sequence[Finding]]
) -> list[tuple[Check, Finding]]:
    alone = Request(_POD, pod, None, request.namespace, request.name, request.lookups)
    alone.find_pod(())
    request.spend(len(alone.containers) * len(rules))
    known.update([(rule, rule.check(alone) or ()) for _, rule in rules if rule not in known])
    return [(check, finding) for check, rule in rules for finding in known[rule]]


def _violation(check: Check, path: Path, value: JSON, pod: JSON) -> Violation:
    container = dig(pod, path[:3]) if len(path) > 2 and path[1] in CONTAINER_LISTS else None
    shown = value
    if check.control == "Volume Types":
        sources = (
            [key for key, source in value.items() if key != "name" and source is not None]
            if type(value) is dict
            else []
        )
        path, shown = (*path, sources[0] if sources else "unknown"), None
    elif check.control == "HostPath Volumes":
        shown = dig(value, ("path",))
    elif check.control == "Privilege Escalation" and value is None and dig(container, ("securityContext",)) is not None:
        shown = "nil"
    elif path[-2:-1] == ("add",):
        path, value = path[:-1], dig(pod, path[:-1])
    texts = [printed(item) for item in (shown if type(shown) is list else [shown]) if item not in (None, "")]
    return Violation(check, path, value, texts, container)


def _described(violations: Sequence[Violation], pod_path: Path) -> str:
    prefix = "".join(f"{step}." for step in pod_path)
    by_check: dict[Check, list[str]] = {}
    for each in violations:
        shown = f"[{' '.join(sorted(each.texts))}]" if type(each.value) is list else "".join(each.texts)
        fault = (
            f" is forbidden, forbidden values found: {shown}"
            if each.texts
            else ": Required value"
            if each.value is None
            else ": Forbidden"
        )
        by_check.setdefault(each.check, []).append(prefix + each.field + fault)
    return "".join(
        f"(Forbidden reason: {check.reason}, field error list: [{', '.join(faults)}])"
        for check, faults in by_check.items()
    )
