"""The loaded rules and exceptions, indexed so that a request costs nothing for rules about other kinds."""

from collections.abc import Iterable, Sequence
from typing import Final

from msgspec import Struct

from webhook.data import EACH_ITEM, Path
from webhook.engine.exemption import Exemption
from webhook.engine.finding import Finding
from webhook.engine.request import Request, Target
from webhook.engine.rule import Check, Rule
from webhook.engine.world import Source, Undecided
from webhook.kube.workloads import CONTAINER_LISTS, POD_PATHS, POD_SUBRESOURCES

_MAX_PLANS: Final = 4096
#: The subresources whose reviews hold the whole workload.
WITH_POD: Final = ("", "status", *POD_SUBRESOURCES)


class Plan(Struct, eq=False):
    """The rules for one `Target`."""

    rules: tuple[Rule, ...]
    pod_path: Path | None
    #: For each rule, its check with its match in front.
    steps: tuple[tuple[Rule, Check], ...]

    def reads_of(self, rule: Rule) -> list[Path]:
        """What a rule reads, as paths from the top of the object."""
        return [
            path[1:] if path[0] == "object" else (*self.pod_path, *path[1:])  # type: ignore[misc]
            for path in rule.reads
            if path[0] == "object" or self.pod_path is not None
        ]

    def reads(self) -> set[Path]:
        """All of an object that deciding looks at, apart from `Request.whole_objects`."""
        paths = {path for rule in self.rules for path in self.reads_of(rule)}
        # What exceptions match on, what the update rule asks first, and what names a finding's container.
        paths |= {("metadata", key) for key in ("name", "generateName", "labels", "deletionTimestamp")}
        if self.pod_path is not None:
            paths.add((*self.pod_path, "metadata", "labels"))
            spec = (*self.pod_path, "spec")
            paths |= {(*spec, key, EACH_ITEM, field) for key in CONTAINER_LISTS for field in ("name", "image")}
            if any(path[: len(spec) + 1] == (*spec, "volumes") for path in paths):
                paths.add((*spec, "volumes", EACH_ITEM, "image", "reference"))
        return paths


class PolicySet:
    """Never changed once made, so swapping one for another is an atomic reload."""

    def __init__(self, rules: Iterable[Rule], exemptions: Iterable[Exemption] = ()) -> None:
        self.rules = tuple(rules)
        self.exemptions = tuple(exemptions)
        self._plans: dict[Target, Plan] = {}
        self._exemptions: dict[tuple[str, str], list[tuple[str, Exemption]]] = {}
        for exemption in self.exemptions:
            for policy, rule in exemption.rules:
                for namespace in exemption.namespaces or ("*",):
                    self._exemptions.setdefault((policy, namespace), []).append((rule, exemption))

    @property
    def sources(self) -> set[Source]:
        return {source for rule in self.rules for source in rule.sources}

    def plan(self, target: Target) -> Plan:
        plan = self._plans.get(target)
        if plan is None:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            rules = tuple(rule for rule in self.rules if rule.scope.selects(target))
            steps = tuple((rule, guarded(rule, rule.check)) for rule in rules)
            plan = self._plans[target] = Plan(rules, _pod_path(target, rules), steps)
        return plan

    def exemptions_for(self, rule: Rule, namespace: str) -> list[Exemption]:
        return [
            exemption
            for place in (namespace, "*")
            for name, exemption in self._exemptions.get((rule.policy.name, place), ())
            if not name or name == rule.name
        ]


def _pod_path(target: Target, rules: Iterable[Rule]) -> Path | None:
    if target.subresource not in WITH_POD:
        return None
    custom = (path for rule in rules for kind, path in rule.pod_paths if kind.matches(target))
    return POD_PATHS.get((target.group, target.kind), next(custom, None))


def guarded(rule: Rule, check: Check) -> Check:
    """`check`, for the requests that the rule's match lets through."""
    applies = rule.scope.applies
    if applies is None:
        return check

    def run(request: Request) -> Sequence[Finding] | None:
        try:
            if not applies(request):
                return ()
        except Undecided as doubt:
            # Whether a rule applies does not matter when it would find nothing.
            try:
                findings = check(request)
            except Exception:
                raise doubt from None
            return findings and [finding.doubted(doubt) for finding in findings]
        return check(request)

    return run
