"""Which exceptions have expired, are about to, or excuse nothing."""

from collections import Counter
from datetime import UTC, datetime
from typing import Final

from webhook.audit.policies import Selection
from webhook.audit.scan import Namespaces, why_not_auditable
from webhook.data import dig
from webhook.engine.exemption import Exemption
from webhook.loader import format_of
from webhook.reports.audit_result import Audit, ExceptionUse

SOON_SECONDS: Final = 14 * 86400
_ORDER: Final = ("expired", "expiring", "unused", "active")


def exception_use(audit: Audit, selection: Selection, seen: Namespaces | None) -> list[ExceptionUse]:
    """`seen` is what the scan saw in full. An exception is called unused only if a use of it would have shown."""
    used: Counter[str] = Counter()
    for workload in audit.workloads:
        for fact in workload.all_facts():
            if fact.exception:
                used.update(fact.exception.split(", "))
    live_only = {rule.policy.name for rule in audit.rules if why_not_auditable(rule)}
    uses = []
    by_user = set()
    for document in selection.documents:
        value = document.value
        if value.get("kind") != "PolicyException":
            continue
        name = str(dig(value, ("metadata", "name")))
        if format_of(document) == "admit":
            if any(dig(value, ("spec", "match", key)) for key in ("users", "groups")):
                by_user.add(name)
            continue
        # Kyverno's exceptions are part of the rules that they name, and have no expiry.
        name = f"{dig(value, ('metadata', 'namespace')) or ''}/{name}".lstrip("/")
        named = {dig(entry, ("policyName",)) for entry in dig(value, ("spec", "exceptions")) or ()}
        unused = seen is not None and not seen.only and not used[name] and live_only.isdisjoint(named)
        uses.append(ExceptionUse(name, "unused" if unused else "active", used[name]))
    for exemption in selection.policies.exemptions:
        name = exemption.name
        observable = "CREATE" in exemption.scope.operations and name not in by_user
        observable = observable and live_only.isdisjoint(policy for policy, _ in exemption.rules)
        observable = observable and seen is not None and all(place in seen for place in exemption.namespaces or [""])
        uses.append(_use(exemption, used[name], observable, audit.time))
    return sorted(uses, key=lambda use: (_ORDER.index(use.state), use.expires, use.name))


def _use(exemption: Exemption, findings: int, observable: bool, now: float) -> ExceptionUse:
    use = ExceptionUse(
        exemption.name, "unused" if observable and not findings else "active", findings, exemption.reason
    )
    if (expires := exemption.expires) is not None:
        use.expires = f"{datetime.fromtimestamp(min(max(expires, 0), 253402300799), UTC):%Y-%m-%dT%H:%M:%SZ}"
        if expires <= now:
            use.state = "expired"
        elif expires - now < SOON_SECONDS and use.state != "unused":
            use.state = "expiring"
    return use
