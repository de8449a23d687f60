"""Which exceptions have expired, are about to, or excuse nothing."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Final

from webhook.audit.model import EXCEPTION_STATES, Audit, ExceptionState, ExceptionUse
from webhook.audit.scan.next_pods import INTERMEDIATE
from webhook.audit.scan.scan import Scan, why_not_auditable
from webhook.audit.write_exceptions import MADE_BY
from webhook.base.data import Object, dig
from webhook.base.times import rfc3339
from webhook.engine.exceptions import CompiledException
from webhook.engine.rule import Rule, Scope
from webhook.engine.target import ALL_OPERATIONS, KindPattern
from webhook.kube.subresources import POD_SUBRESOURCES
from webhook.kube.workloads import POD_PATHS
from webhook.loading.loaded import Loaded

_SOON_SECONDS: Final = 14 * 86400
_ANYTHING: Final = Scope((KindPattern("*", "*", "*"),), ALL_OPERATIONS)


def exception_use(audit: Audit, loaded: Loaded, scan: Scan, whole: bool, is_dump: bool) -> list[ExceptionUse]:
    """The state of each exception, the most pressing first. `whole` says that the scan had no gaps.

    An exception is called unused only if the scan would have shown any use of it.
    """
    used = Counter(name for finding in audit.findings() for name in finding.exceptions)
    sight = _Sight(audit, loaded, scan, is_dump)
    uses = []
    for status in loaded.statuses:
        if native := status.exception:
            unused = whole and not used[native.name] and sight.shows(native, status.document.value)
            uses.append(_use(native, status.document.value["spec"], used[native.name], unused, audit.time))
    for embedded in loaded.policies.embedded_exceptions:  # Kyverno's, which have no reason and no expiry.
        shown = not embedded.needs_live_request and sight.shows_rules(embedded.policies, None, _ANYTHING, ())
        unused = whole and shown and not used[embedded.name]
        state: ExceptionState = "unused" if unused else "active"
        uses.append(ExceptionUse(embedded.name, state, used[embedded.name], policies=embedded.policies))
    return sorted(uses, key=lambda use: (EXCEPTION_STATES.index(use.state), use.expires, use.name))


class _Sight:
    """Tells whether a scan would have shown every use of an exception."""

    def __init__(self, audit: Audit, loaded: Loaded, scan: Scan, is_dump: bool) -> None:
        self._by_policy, self._scan, self._is_dump = loaded.policies.by_policy, scan, is_dump
        self._unknown = {finding.compiled_rule for finding in audit.findings() if finding.result == "unknown"}

    def shows(self, exception: CompiledException, document: Object) -> bool:
        if dig(document, ("metadata", "annotations", MADE_BY)):
            return False
        return all(self._shows_entry(each, document["spec"]) for each in exception.entries)

    def _shows_entry(self, exception: CompiledException, spec: Object) -> bool:
        scan, match = self._scan, exception.match
        if match.get("users") or match.get("groups"):
            return False
        if any("/" in kind for kind in match.get("kinds") or ()):
            return False
        # It may be for a debug container, or for a sidecar that only a running pod would show.
        if (exception.containers or exception.images) and not match.get("names"):
            return False
        if not scan.for_injected.get(exception.name, set()) <= scan.running:
            return False
        policies, rules = (match.get(key) or spec.get(key) or [] for key in ("policies", "rules"))
        return self.shows_rules(policies, rules, exception.scope, exception.namespaces)

    def shows_rules(
        self, policies: Sequence[str], names: list[str] | None, scope: Scope, namespaces: Sequence[str]
    ) -> bool:
        scan, loaded = self._scan, self._by_policy
        if self._is_dump and not (namespaces and scan.occupied.issuperset(namespaces)):
            return False
        if not (scan.namespaces.covers(namespaces) and loaded.keys() >= set(policies)):
            return False
        rules = (rule for policy in policies for rule in loaded[policy] if not names or rule.name in names)
        return all(self._shows_rule(rule, scope) for rule in rules)

    def _shows_rule(self, rule: Rule, scope: Scope) -> bool:
        """Whether the scan decided an object for every request that both the rule and an exception's `scope` match."""
        operations = rule.scope.operations & scope.operations
        if why_not_auditable(rule) or rule in self._unknown or "CREATE" not in operations:
            return False
        if "DELETE" in operations and not rule.policy.allows_deletion:
            return False
        for kind in filter(None, (one.shared_with(other) for one in rule.scope.kinds for other in scope.kinds)):
            # A rule on Pods is given these two by default, and an exception that names them was ruled out above.
            if kind.subresource not in ("", *POD_SUBRESOURCES):
                return False
            makers = [maker for maker, made in INTERMEDIATE.items() if made.kind == kind.kind]
            makers += POD_PATHS if kind.kind == "Pod" else ()
            if not all(map(self._scan.saw_all, (kind, *(KindPattern(*maker) for maker in makers)))):
                return False
        return True


def _use(exception: CompiledException, spec: Object, findings: int, unused: bool, now: float) -> ExceptionUse:
    use = ExceptionUse(exception.name, "unused" if unused else "active", findings, exception.reason)
    use.policies = tuple(
        dict.fromkeys([*spec["policies"], *(name for each in exception.entries for name, _ in each.rules)])
    )
    if all(globs := [each.match.get("namespaces") or () for each in exception.entries]):
        use.namespaces = tuple(dict.fromkeys(chain(*globs)))
    if (expires := exception.expires) is not None:
        use.expires = rfc3339(expires)
        if expires <= now:
            use.state = "expired"
        elif expires - now < _SOON_SECONDS and not unused:
            use.state = "expiring"
    return use
