"""The policies and exceptions that an installation has loaded, and those that it has not, with the reasons."""

import os
from collections.abc import Iterator, Sequence

from msgspec import Struct

from webhook.base.data import Object, dig
from webhook.base.times import rfc3339
from webhook.cluster.in_force import InForce
from webhook.engine.mode import SOFTENED
from webhook.engine.mutator import Mutator
from webhook.engine.overrides import actions_in
from webhook.engine.rule import ACTIONS, Action, Rule
from webhook.kube.kinds import NAMESPACED
from webhook.loading.loaded import DocumentStatus, Loaded
from webhook.manifests import OfflineLookups
from webhook.status.health import timestamp
from webhook.status.model import ExceptionStatus, NotInForce, PolicyStatus, RuleStatus, Status
from webhook.status.overrides import mutates_in, overrides_of, params_in
from webhook.status.scope import WrittenScope, distinct, kyverno_scopes, native_scope


class Inventory(Struct):
    """Fills in the policies and exceptions of `status`, for one Namespace or with None for the whole cluster."""

    status: Status
    found: InForce
    loaded: Loaded
    namespace: Object | None
    now: float

    def fill(self) -> None:
        status = self.status
        policies = {each.name: each for document in self.loaded.statuses for each in self._policies(document)}
        for exception in (each for document in self.loaded.statuses for each in self._exceptions(document)):
            if named := [policies[name] for name in exception.policies if name in policies]:
                status.exceptions.append(exception)
                for policy in named:
                    policy.exceptions.append(exception.name)
        status.policies = [policy for _, policy in sorted(policies.items())]
        for key, error in self.loaded.errors.items():
            if key in self.loaded.accepted:
                reason = f"its last good version is in force, as this one does not load:\n{error}"
                status.not_in_force.append(NotInForce(name=key, state="outdated", reason=reason))
            else:
                status.not_in_force.append(NotInForce(name=key, state="invalid", reason=error))
        faults = {name: why for claim in (self.found.claims or {}).values() for name, why in claim.faults.items()}
        for name in sorted(faults.keys() & policies.keys()):
            status.not_in_force.append(NotInForce(name=name, state="impaired", reason=faults[name]))

    def _policies(self, document: DocumentStatus) -> Iterator[PolicyStatus]:
        for policy in document.native:
            if self._reaches([scope := native_scope(policy.definition)]):
                rules, spec = [rule for rule, _ in policy.rules], policy.definition.spec
                yield from self._policy(document, rules, [scope], spec.params, bool(spec.mutate))
        if (lowered := document.kyverno) and not lowered.exception:
            if document.unsupported:
                reason = "\n".join(each.message for each in document.unsupported)
                self.status.not_in_force.append(NotInForce(name=lowered.name, state="unsupported", reason=reason))
            if document.every_rule and self._reaches(scopes := kyverno_scopes(document)):
                yield from self._policy(document, document.every_rule, scopes, {}, False)

    def _policy(
        self,
        document: DocumentStatus,
        rules: Sequence[Rule],
        scopes: Sequence[WrittenScope],
        params: Object,
        mutate: bool,
    ) -> Iterator[PolicyStatus]:
        if rules and not any(rule.admission for rule in rules):
            reason = "it has admission: false, so only audits run it"
            self.status.not_in_force.append(NotInForce(name=rules[0].policy.name, state="audit-only", reason=reason))
        if not (rules := [rule for rule in rules if rule.admission and not (self.namespace and _is_global(rule))]):
            return
        info, listed = rules[0].policy, [RuleStatus(name=rule.name, actions=self._actions(rule)) for rule in rules]
        overrides = overrides_of(rules, self.namespace)
        remedied = mutates_in(self.namespace, mutate, overrides)
        mutates = any(isinstance(rule, Mutator) or (remedied and rule.mutates) for rule in rules)
        if mutates and (why := self.found.why_not_mutating):
            reason = f"it asks for mutation, but no object is changed: {why}"
            is_chosen = self.found.mode != "enforce"
            entry = NotInForce(name=info.name, state="softened" if is_chosen else "impaired", reason=reason)
            self.status.not_in_force.append(entry)
        yield PolicyStatus(
            name=info.name,
            source=self._source(document),
            description=info.description,
            severity=info.severity,
            link=info.link,
            actions=[action for action in ACTIONS if any(action in rule.actions for rule in listed)],
            rules=listed,
            mutates=mutates,
            match=distinct(block for scope in scopes for block in scope.match),
            exclude=distinct(block for scope in scopes for block in scope.exclude),
            params=params_in(self.namespace, params, overrides),
            overrides=overrides,
        )

    def _actions(self, rule: Rule) -> list[Action]:
        if isinstance(rule, Mutator):
            return []
        actions = [rule.action]
        if namespace := self.namespace:
            actions = actions_in(rule, namespace["metadata"]["name"], OfflineLookups([namespace]))
        return [*dict.fromkeys(SOFTENED[self.found.mode][action] for action in actions)]

    def _exceptions(self, document: DocumentStatus) -> Iterator[ExceptionStatus]:
        spec, source = dig(document.document.value, ("spec",)), self._source(document)
        if own := document.exception:
            entries = [entry for entry in own.entries if self._reaches([WrittenScope([entry.match])])]
            if not entries:
                return
            if own.expires is not None and own.expires <= self.now:
                reason = f"the exception expired at {rfc3339(own.expires)}"
                self.status.not_in_force.append(NotInForce(name=own.name, state="expired", reason=reason))
                return
            if document.dangling:
                reason = "\n".join(each.message for each in document.dangling)
                self.status.not_in_force.append(NotInForce(name=own.name, state="unused", reason=reason))
            yield ExceptionStatus(
                name=own.name,
                source=source,
                policies=[*dict.fromkeys(policy for entry in entries for policy, _ in entry.rules)],
                rules=spec.get("rules") or [],
                match=[entry.match for entry in entries],
                reason=own.reason,
                expires=timestamp(own.expires),
            )
        elif document.kyverno and document.kyverno.exception and self._reaches(scopes := kyverno_scopes(document)):
            described = document.kyverno.exception.describe()
            rules = document.kyverno.exception.rule_globs(described.policies)
            policies = [*dict.fromkeys(described.policies)]
            yield ExceptionStatus(
                name=described.name, source=source, policies=policies, rules=rules, match=scopes[0].match
            )

    def _reaches(self, scopes: Sequence[WrittenScope]) -> bool:
        namespace = self.namespace
        return namespace is None or (self.status.reviewed and any(scope.reaches(namespace) for scope in scopes))

    def _source(self, document: DocumentStatus) -> str:
        """The origin of a resource, and for a file in the replicas' containers its folder and name."""
        file = document.document.file
        return file if file in self.found.resources else "/".join(os.path.normpath(file).split("/")[-2:])


def _is_global(rule: Rule) -> bool:
    """Whether the rule is only about kinds that are in no namespace."""
    return all(
        NAMESPACED.get((each.group, each.kind)) is False and each.kind != "Namespace" for each in rule.scope.kinds
    )
