"""The loaded rules and exceptions, indexed so that a request costs nothing for rules about other kinds."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Final

from msgspec import Struct, structs

from webhook.base.data import EACH_ITEM, Path, expand, find_unknown, without_unknowns
from webhook.base.memo import BoundedCache
from webhook.engine.exception_index import ExceptionIndex
from webhook.engine.exceptions import CompiledException, EmbeddedException, Search
from webhook.engine.indirect import REPLICAS, joined, metadata_roads
from webhook.engine.lookups import Source, UnknownError
from webhook.engine.mutator import Mutator
from webhook.engine.request import Request
from webhook.engine.rule import Check, Finding, Roads, Rule, unknown_finding
from webhook.engine.target import KindPattern, Target
from webhook.kube.glob import has_wildcard
from webhook.kube.prediction import Prediction, prediction_for
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.kube.wildcards import ONLY_BY_NAME
from webhook.kube.workloads import CONTAINER_LISTS, POD_PATHS

if TYPE_CHECKING:  # Only a policy with `data` needs the module.
    from webhook.expr.indexes import Index

_MAX_PLANS: Final = 4096


class Plan(Struct, eq=False):
    """The rules for one `Target`."""

    target: Target
    rules: tuple[Rule, ...]
    pod_path: Path | None
    #: For each rule that names the target, its check with its match in front.
    steps: tuple[tuple[Rule, Check], ...]
    #: Turns the template into its pod, if the rules read anything in which the two differ.
    prediction: Prediction | None
    #: The other rules, which decide a write to this subresource as an update of the object itself if it changes one of
    #: the fields that they are listed with.
    indirect: "tuple[tuple[frozenset[Path], Plan], ...]" = ()

    def reads_of(self, rule: Rule) -> list[Path]:
        """What a rule reads, as paths from the top of the object."""
        starts = {"object": (), "pod": self.pod_path, "namespaceObject": () if self.target.is_namespace else None}
        return [(*start, *path[1:]) for path in rule.reads if (start := starts[str(path[0])]) is not None]

    def reads(self) -> set[Path]:
        """All of an object that deciding looks at, apart from `Request.whole_objects`."""
        paths = {path for rule, _ in self.steps for path in self.reads_of(rule)}
        for fields, _ in self.indirect:
            paths |= {REPLICAS, *fields}
        # What exceptions match on, what the update rule asks first, and what names a finding's container.
        paths |= {("metadata", key) for key in ("name", "generateName", "labels", "deletionTimestamp")}
        if self.pod_path is not None:
            paths.add((*self.pod_path, "metadata", "labels"))
            spec = (*self.pod_path, "spec")
            paths |= {(*spec, key, EACH_ITEM, field) for key in CONTAINER_LISTS for field in ("name", "image")}
            if any(path[: len(spec) + 1] == (*spec, "volumes") for path in paths):
                paths.add((*spec, "volumes", EACH_ITEM, "image", "reference"))
        return paths | self.prediction.reads if self.prediction else paths

    def partial_steps(self) -> list[tuple[Rule, Check]]:
        """What runs in place of `steps` on a request with unknown values."""
        own = {rule: _step(rule, rule.check_partial, self.target) for rule, _ in self.steps if rule.check_partial}
        return [(rule, own.get(rule) or partial(self._if_known, rule, check)) for rule, check in self.steps]

    def _if_known(self, rule: Rule, check: Check, request: Request) -> Sequence[Finding] | None:
        """Run a rule that has no `check_partial`, unless anything that it reads is unknown."""
        for path in sorted(self.reads_of(rule), key=repr):
            for _, value in expand(request.subject, path):
                if unknown := find_unknown(value):
                    return [unknown_finding(rule, unknown)]
        new, old = without_unknowns(request.object), without_unknowns(request.old_object)
        known = request.replace(object=new, old_object=old, partial=False)
        known.find_pod(self.pod_path, self.prediction)
        return check(known)


class PolicySet:
    """The loaded rules and exceptions. It never changes, so swapping one for another is an atomic reload."""

    def __init__(
        self,
        rules: Iterable[Rule],
        exceptions: Iterable[CompiledException] | ExceptionIndex = (),
        embedded_exceptions: Iterable[EmbeddedException] = (),
        mutators: Iterable[Mutator] = (),
    ) -> None:
        self.rules = tuple(rules)
        #: In the order in which they run: by policy name, with those of a namespace (NAMESPACE/NAME) last.
        self.mutators = tuple(sorted(mutators, key=lambda each: (each.late, "/" in each.policy.name, each.policy.name)))
        self.every_rule: tuple[Rule, ...] = (*self.rules, *self.mutators)
        self.exception_index = exceptions if isinstance(exceptions, ExceptionIndex) else ExceptionIndex(exceptions)
        self.exceptions = self.exception_index.exceptions
        self.embedded_exceptions = tuple(embedded_exceptions)
        self._plans: BoundedCache[Target, Plan] = BoundedCache(_MAX_PLANS)

    @property
    def sources(self) -> set[Source]:
        return {source for rule in self.every_rule for source in rule.sources}

    @property
    def indexes(self) -> "list[tuple[Source, Index]]":
        """The indexes of cluster data that reviews search."""
        return [each for rule in self.rules if rule.admission for each in rule.indexes]

    def for_admission(self) -> "PolicySet":
        """This set without the rules that only audits run."""
        rules, mutators = (r for r in self.rules if r.admission), (m for m in self.mutators if m.admission)
        return PolicySet(rules, self.exception_index, self.embedded_exceptions, mutators)

    @cached_property
    def mutating(self) -> "PolicySet":
        """A set whose `rules` are those that may change an object at admission, in the order in which they do."""
        rules = (*self.mutators, *(rule for rule in self.rules if rule.mutates))
        return PolicySet(rule for rule in rules if rule.admission)

    @cached_property
    def by_policy(self) -> dict[str, list[Rule]]:
        """The rules by their policy's name. The members of an extended set are SET/MEMBER, and SET names them all."""
        return self._index(lambda rule: (rule.policy.name, rule.policy.name.partition("/")[0]))

    @cached_property
    def by_name(self) -> dict[str, list[Rule]]:
        """The rules by RULE and by POLICY/RULE. Several rules under one name mean that the name is ambiguous."""
        return self._index(lambda rule: (rule.name, rule.full_name))

    def find(self, name: str) -> list[Rule]:
        """The rules with this name, or else those of the policy with this name. Empty if there are none."""
        return self.by_name.get(name) or self.by_policy.get(name, [])

    def _index(self, names_of: Callable[[Rule], Iterable[str]]) -> dict[str, list[Rule]]:
        index: dict[str, list[Rule]] = {}
        for rule in self.every_rule:
            for name in dict.fromkeys(names_of(rule)):
                index.setdefault(name, []).append(rule)
        return index

    def plan(self, target: Target) -> Plan:
        """Every rule for a request. One that reads another version than the request's gives `unknown`."""
        plan = self._plans.get(target)
        if plan is None:
            rules = [rule for rule in self.rules if self._is_for(rule, target)]
            plan = self._plans.keep(target, self._plan(target, rules))
        return plan

    def plans(self, target: Target) -> dict[str, Plan]:
        """The rules of `plan`, split by the version that they read, for a caller that can convert the object."""
        whole = self.plan(target)
        by_version: dict[str, list[Rule]] = {}
        for rule in whole.rules:
            read = target if rule.scope.selects(target) else structs.replace(target, subresource="")
            by_version.setdefault(rule.scope.version_for(read), []).append(rule)
        if by_version.keys() <= {target.version}:
            return {target.version: whole}
        return {name: self._plan(structs.replace(target, version=name), rules) for name, rules in by_version.items()}

    def _plan(self, target: Target, rules: Sequence[Rule]) -> Plan:
        steps = tuple((rule, _step(rule, rule.check, target)) for rule in rules if rule.scope.selects(target))
        pod_path = pod_path_of(target, (each for rule in rules for each in rule.pod_paths))
        pod_reads = {path[1:] for rule in rules for path in rule.reads if path[0] == "pod"}
        if self.exceptions:
            pod_reads.add(("metadata", "labels"))  # An exception may select by the labels that a controller adds.
        prediction = prediction_for(target.group, target.kind, pod_path, pod_reads)
        plan = Plan(target, tuple(rules), pod_path, steps, prediction)
        by_fields: dict[frozenset[Path], list[Rule]] = {}
        for rule in rules:
            if not rule.scope.selects(target):
                roads = (fields for kind, fields in self.indirect(rule).items() if kind.matches(target))
                by_fields.setdefault(frozenset[Path]().union(*roads), []).append(rule)
        direct = structs.replace(target, subresource="")
        plan.indirect = tuple((fields, self._plan(direct, own)) for fields, own in by_fields.items())
        return plan

    def _is_for(self, rule: Rule, target: Target) -> bool:
        kinds = rule.scope.kinds
        if target.subresource and target.operation == "UPDATE":
            kinds += tuple(self.indirect(rule))
        if (target.group, target.resource) in ONLY_BY_NAME:
            kinds = tuple(kind for kind in kinds if not has_wildcard(kind.kind))
        return target.operation in rule.scope.operations and any(kind.matches(target) for kind in kinds)

    def indirect(self, rule: Rule) -> Roads:
        """`Rule.indirect`, and the subresources through which an object could leave the selector of an exception."""
        by_rule = self.exception_index.reads
        reads = {path for name in ("", rule.name) for path in by_rule.get((rule.policy.name, name), ())}
        return joined([rule.indirect, metadata_roads(rule.scope, reads)]) if reads else rule.indirect

    def exceptions_for(self, rule: Rule, request: Request, findings: Sequence[Finding]) -> list[CompiledException]:
        """The exceptions that name a rule and may cover these findings of it."""
        return [each for each in self.exception_index.find(Search(request, [rule], findings)) if each.is_for(rule)]

    def plans_like(self, other: "PolicySet") -> bool:
        """Whether the two sets differ at most in exceptions, and in no way that shows in a plan."""
        return (
            self.every_rule == other.every_rule
            and bool(self.exceptions) == bool(other.exceptions)
            and self.exception_index.reads == other.exception_index.reads
        )


def _step(rule: Rule, check: Check, target: Target) -> Check:
    """One of a rule's checks as it runs for a target: behind its match, and only on the version that it reads."""
    wanted = structs.replace(target, version=rule.scope.version_for(target))

    def unconverted(request: Request) -> None:
        hint = f"the rule reads {wanted.api_version}: write the object in that version, or name its own in the policy"
        raise UnknownError(f"the object as {wanted.api_version}", hint)

    return guarded(rule, check if wanted == target else unconverted)


def can_change(rule: Rule, operation: str, subresource: str) -> bool:
    """Whether a mutating rule acts on such a request, if it matches it. A remedy is only for a whole object."""
    if isinstance(rule, Mutator):
        return operation != "DELETE"
    return operation in ("CREATE", "UPDATE") and subresource in ("", "*", "ephemeralcontainers")


def pod_path_of(target: Target, custom_workloads: Iterable[tuple[KindPattern, Path]]) -> Path | None:
    """Where the object of a request has its pod or pod template. None if it has neither."""
    if target.subresource not in WHOLE_OBJECT:
        return None
    custom = (path for kind, path in custom_workloads if kind.matches(target))
    return POD_PATHS.get((target.group, target.kind), next(custom, None))


def guarded(rule: Rule, check: Check) -> Check:
    """Wrap a check so that it runs only on the requests that the rule's match lets through."""
    applies = rule.scope.applies
    if applies is None:
        return check

    def run(request: Request) -> Sequence[Finding] | None:
        try:
            if not applies(request):
                return ()
        except UnknownError as doubt:
            # Whether a rule applies does not matter when it would find nothing.
            try:
                findings = check(request)
            except Exception:
                raise doubt from None
            return findings and [finding.doubted(doubt) for finding in findings]
        return check(request)

    return run
