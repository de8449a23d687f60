"""The loaded rules and exceptions, indexed so that a request costs nothing for rules about other kinds."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Final

from msgspec import structs

from webhook.base.data import Path
from webhook.base.memo import BoundedCache
from webhook.engine.exception_index import ExceptionIndex
from webhook.engine.exceptions import CompiledException, EmbeddedException, Search
from webhook.engine.indirect import joined, metadata_roads
from webhook.engine.lookups import Source
from webhook.engine.mutator import Mutator
from webhook.engine.plan import Plan, pod_path_of, step_for
from webhook.engine.request import Request
from webhook.engine.rule import Finding, Roads, Rule
from webhook.engine.target import Target
from webhook.kube.glob import has_wildcard
from webhook.kube.prediction import kinds_that_fill, prediction_for
from webhook.kube.wildcards import ONLY_BY_NAME

if TYPE_CHECKING:  # Only a policy with `data` needs the module.
    from webhook.expr.indexes import Index

_MAX_PLANS: Final = 4096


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

    @cached_property
    def pod_sources(self) -> set[tuple[str, str]]:
        """The groups and kinds that `Lookups.others` must have, since rules read what they add to a template's pod."""
        rules = (rule for rule in self.rules if any(kind.kind != "Pod" for kind in rule.scope.kinds))
        return kinds_that_fill(_pod_reads(rules))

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
        steps = tuple((rule, step_for(rule, rule.check, target)) for rule in rules if rule.scope.selects(target))
        pod_path = pod_path_of(target, (each for rule in rules for each in rule.pod_paths))
        pod_reads = _pod_reads(rules)
        if self.exceptions:
            pod_reads.add(("metadata", "labels"))  # An exception may select by the labels that a controller adds.
        prediction = prediction_for(target.group, target.kind, pod_path, pod_reads)
        plan = Plan(target, tuple(rules), pod_path, steps, prediction)
        for rule in rules:
            filling = kinds_that_fill(_pod_reads([rule])) if prediction and prediction.plugins else ()
            if filling or rule.sources:
                plan.sources[rule] = {*rule.sources, *(Source(*each) for each in filling)}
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


def _pod_reads(rules: Iterable[Rule]) -> set[Path]:
    return {path[1:] for rule in rules for path in rule.reads if path[0] == "pod"}
