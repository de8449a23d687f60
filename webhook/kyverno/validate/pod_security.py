"""`validate.podSecurity`: the bundled Pod Security policies, with Kyverno's versions and exclusions on top."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON, Object, Path, children, dig
from webhook.base.text import suggest
from webhook.documents.place import Place
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Rule
from webhook.engine.target import Target
from webhook.kube.glob import Matcher, compile_globs
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.kyverno import model
from webhook.kyverno.validate.offences import Spot
from webhook.kyverno.validate.outcome import Remark
from webhook.kyverno.variables.images import pod_path_by_kind
from webhook.kyverno.variables.scalars import merged, printed
from webhook.kyverno.variables.scope import RuleNeeds, RuleState
from webhook.policy.bundled import bundled_documents
from webhook.policy.compile import compile_policies

_POD: Final = Target.of("v1", "Pod")
_MOST_DESCRIBED: Final = 50
_JOB: Final = ("spec", "jobTemplate")


#: By the name that a policy may give, the minor version of Kubernetes.
VERSIONS: Final = {"latest": 34, **{f"v1.{minor}": minor for minor in range(19, 33)}}


class PodCheck(Struct, frozen=True):
    """One check of the Pod Security Standards, and the bundled policy that performs it."""

    #: Its name below `builtin:pod-security/`.
    policy: str
    #: The name by which it is excluded. Empty if it cannot be.
    control: str
    reason: str
    #: Whether an exclusion must have `images`, must not, or (None) may.
    images: bool | None = None
    #: It asks for a setting that containers may take from the pod.
    inherited: bool = False


# In the order of Kyverno's message.
_CHECKS: Final = (
    PodCheck("restricted/no-privilege-escalation", "Privilege Escalation", "allowPrivilegeEscalation != false", True),
    PodCheck("baseline/no-unconfined-apparmor", "AppArmor", "forbidden AppArmor profiles"),
    PodCheck("baseline/no-extra-capabilities", "Capabilities", "non-default capabilities", True),
    PodCheck("restricted/drop-capabilities", "Capabilities", "unrestricted capabilities", True),
    PodCheck("baseline/no-host-namespaces", "Host Namespaces", "host namespaces", False),
    PodCheck("baseline/no-host-path-volumes", "HostPath Volumes", "hostPath volumes", False),
    PodCheck("baseline/no-host-ports", "Host Ports", "hostPort", True),
    PodCheck("baseline/no-probe-hosts", "", "probe or lifecycle host"),
    PodCheck("baseline/no-privileged-containers", "Privileged Containers", "privileged", True),
    PodCheck("baseline/no-unmasked-proc", "/proc Mount Type", "procMount", True),
    PodCheck("restricted/safe-volume-types", "Volume Types", "restricted volume types", False),
    PodCheck("restricted/non-root-containers", "Running as Non-root", "runAsNonRoot != true", inherited=True),
    PodCheck("restricted/no-root-user", "Running as Non-root user", "runAsUser=0"),
    PodCheck("baseline/no-custom-selinux", "SELinux", "seLinuxOptions"),
    PodCheck("baseline/no-unconfined-seccomp", "Seccomp", "seccompProfile"),
    PodCheck("restricted/require-seccomp-profile", "Seccomp", "seccompProfile", inherited=True),
    PodCheck("baseline/no-unsafe-sysctls", "Sysctls", "forbidden sysctls", False),
    PodCheck("baseline/no-host-process", "HostProcess", "hostProcess"),
)
CONTROLS: Final = {check.control: check for check in _CHECKS if check.control}


@cache
def _rules_of(check: PodCheck, minor: int) -> list[Rule]:
    (document,) = bundled_documents("builtin:pod-security/" + check.policy)
    # Kyverno checks probe hosts in every version.
    version = "v1.34" if check.policy == "baseline/no-probe-hosts" else f"v1.{minor}"
    params: Object = {"version": version, "exemptWindows": minor >= 25}
    declared = document.value["spec"].get("params", {})
    (policy,) = compile_policies(document, {name: value for name, value in params.items() if name in declared})
    return [rule for rule, _ in policy.rules]


class _Violation(Struct):
    """One field of the pod that fails one check."""

    check: PodCheck
    #: The path from the pod to the field that Kyverno names.
    path: Path
    value: JSON
    #: The offending values as text. Empty where the fault is that the field is absent, or that it is there.
    texts: list[str]
    #: Its container, if it has one.
    container: JSON

    @property
    def field(self) -> str:
        if self.path[:2] == ("metadata", "annotations"):
            return f"metadata.annotations[{self.path[2]}]"
        return "".join(f"[{step}]" if type(step) is int else f".{step}" for step in self.path)[1:]

    def faults(self) -> list[JSON]:
        """A fault for each offending value, with the container's name in place of its index."""
        name, steps = dig(self.container, ("name",)), [step for step in self.path if type(step) is str]
        return [[self.check.policy, name, steps, value] for value in self.texts or [self.value]]


class CompiledExclusion(Struct):
    """An entry of `podSecurity.exclude`, or of an exception's `podSecurity`."""

    control: str
    images: Matcher | None
    field: str
    values: Matcher | None

    def remaining(self, violations: list[_Violation]) -> list[_Violation]:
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

    def _covers(self, violation: _Violation) -> bool:
        if violation.check.control != self.control:
            return False
        spellings = re.sub(r"\d+", "*", violation.field), re.sub(r"\[\d+]", "[*]", violation.field)
        return self.field in ("", *spellings) and (self.values is None or all(map(self.values, violation.texts)))


def compile_exclusions(
    exclusions: Sequence[model.Exclusion], place: Place, in_exception: bool = False
) -> list[CompiledExclusion]:
    compiled = []
    for index, each in enumerate(exclusions):
        name = each.control_name
        if name not in CONTROLS:
            raise place.at(index, "controlName").error(f'unknown control "{name}"', suggest(name, CONTROLS))
        if not in_exception and CONTROLS[name].images not in (None, bool(each.images)):
            raise place.at(index).error(f'the control "{name}" {"takes no" if each.images else "needs"} images')
        if bool(each.restricted_field) != bool(each.values):
            raise place.at(index).error("restrictedField and values go together")
        images, values = (compile_globs(globs) if globs else None for globs in (each.images, each.values))
        compiled.append(CompiledExclusion(name, images, each.restricted_field, values))
    return compiled


class PodSecurityBody:
    def __init__(self, spec: model.PodSecurity, needs: RuleNeeds, place: Place) -> None:
        if spec.version not in VERSIONS:
            raise place.at("version").error(f'unknown version "{spec.version}"', "use latest, or v1.19 to v1.32")
        level = spec.level or ""
        self._name = f"{level}:{spec.version}"
        # Unlike Kubernetes, Kyverno also runs checks that are superseded or newer than the version. It tells only
        # `baseline` from the other levels, so `privileged` is as strict as `restricted`.
        checks = [check for check in _CHECKS if level != "baseline" or check.policy.startswith(level)]
        self._rules = [(check, rule) for check in checks for rule in _rules_of(check, VERSIONS[spec.version])]
        self._exclusions = compile_exclusions(spec.exclude, place.at("exclude"))
        needs.of_object.update(*(rule.reads for _, rule in self._rules))
        needs.reads.update({("images",), ("request", "object", *_JOB, "metadata", "annotations")})

    def run(self, state: RuleState, excepted: Sequence[CompiledExclusion] = ()) -> Sequence[Remark] | None:
        """A failure for each container, and one for the pod's own fields. The first describes all violations."""
        request = state.request
        if request.object is None:
            return ()
        pod_path = pod_path_by_kind(request)
        if pod_path is None:
            return [Remark("error", "podSecurity applies only to Pods and their controllers")]
        violations = self._violations(request, pod_path)
        for exclusion in (*self._exclusions, *excepted):
            violations = exclusion.remaining(violations)
        by_container: dict[Path, list[_Violation]] = {}
        for each in violations:
            by_container.setdefault(() if each.container is None else each.path[:3], []).append(each)
        opening = f"Validation rule '{state.rule}' failed. It violates PodSecurity \"{self._name}\": "
        failures: list[Remark] = []
        for own in by_container.values():
            message = opening + _described(own if failures else violations, pod_path)
            faults = [fault for each in own for fault in each.faults()] if state.compared else []
            failures.append(Remark("fail", message, (*pod_path, *own[0].path), own[0].value, faults=faults))
            failures[-1].spots = partial(_spots, own, pod_path)
        return failures or None

    def _violations(self, request: Request, pod_path: Path) -> list[_Violation]:
        pod = {key: dig(request.subject, (*pod_path, key)) for key in ("metadata", "spec")}
        if request.target.kind == "CronJob" and (of_job := dig(request.subject, (*_JOB, "metadata", "annotations"))):
            # Kyverno reads the annotations of the Job in place of the pod's. Here both count.
            pod["metadata"] = {"annotations": merged(of_job, dig(pod, ("metadata", "annotations")) or {})}
        # A policy set often has several podSecurity rules that differ only in their exclusions.
        found = _findings(self._rules, pod, request, request.memo.setdefault("kyverno pod security", {}))
        if wrong := {check for check, each in found if each.path == ("spec", "securityContext", "runAsNonRoot")}:
            # A container that inherits this one is a violation of its own, which outlasts the pod's exclusion.
            bare = {"spec": {**pod["spec"], "securityContext": None}}
            more = _findings([pair for pair in self._rules if pair[0] in wrong], bare, request, {})
            found += [(check, each) for check, each in more if each.value is None]
        by_field: dict[tuple[PodCheck, Path], _Violation] = {}
        for check, finding in found:
            violation = _violation(check, finding.path, finding.value, pod)
            first = by_field.setdefault((check, violation.path), violation)
            if first is not violation:
                # The capabilities that a container adds are one violation, which one exclusion must cover whole.
                first.texts += violation.texts
        return list(by_field.values())


def _findings(
    rules: Sequence[tuple[PodCheck, Rule]], pod: JSON, request: Request, known: dict[Rule, Sequence[Finding]]
) -> list[tuple[PodCheck, Finding]]:
    """Run bundled rules on a pod. `known` keeps the findings of rules that have already run on it."""
    alone = Request(_POD, pod, None, request.namespace, request.name, request.lookups)
    alone.find_pod(())
    request.spend(len(alone.containers) * len(rules))
    known.update([(rule, rule.check(alone) or ()) for _, rule in rules if rule not in known])
    return [(check, finding) for check, rule in rules for finding in known[rule]]


def _violation(check: PodCheck, path: Path, value: JSON, pod: JSON) -> _Violation:
    """Restate a finding of a bundled rule with the field and the values that Kyverno reports."""
    container = dig(pod, path[:3]) if len(path) > 2 and path[1] in CONTAINER_LISTS else None
    shown = value
    if check.control == "Volume Types":
        keys = [key for key, source in children(value) if key != "name" and source is not None]
        path, shown = (*path, keys[0] if keys and type(value) is dict else "unknown"), None
    elif check.control == "HostPath Volumes":
        shown = dig(value, ("path",))
    elif check.control == "Privilege Escalation" and value is None and dig(container, ("securityContext",)) is not None:
        shown = "nil"
    elif path[-2:-1] == ("add",):
        path, value = path[:-1], dig(pod, path[:-1])
    texts = [printed(item) for item in (shown if type(shown) is list else [shown]) if item not in (None, "")]
    return _Violation(check, path, value, texts, container)


def _spots(violations: Sequence[_Violation], pod_path: Path) -> list[Spot]:
    """The offending fields. Of a list of added capabilities, only the forbidden ones count."""
    return [
        (None, (*pod_path, *each.path), value)
        for each in violations
        for value in (each.texts if each.path[-1] == "add" else [each.value])
    ]


def _described(violations: Sequence[_Violation], pod_path: Path) -> str:
    prefix = "".join(f"{step}." for step in pod_path)
    by_check: dict[PodCheck, list[str]] = {}
    for each in violations[:_MOST_DESCRIBED]:
        shown = f"[{' '.join(sorted(each.texts))}]" if type(each.value) is list else "".join(each.texts)
        fault = ": Required value" if each.value is None else ": Forbidden"
        if each.texts:
            fault = f" is forbidden, forbidden values found: {shown}"
        by_check.setdefault(each.check, []).append(prefix + each.field + fault)
    text = "".join(
        f"(Forbidden reason: {check.reason}, field error list: [{', '.join(faults)}])"
        for check, faults in by_check.items()
    )
    more = len(violations) - _MOST_DESCRIBED
    return f"{text} and {more:,} more" if more > 0 else text
