"""Which exceptions have expired, are about to, or excuse nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final

from msgspec import json

from webhook.audit.dependents import INTERMEDIATE
from webhook.audit.model import Audit, ExceptionUse
from webhook.audit.policies import Selection
from webhook.audit.scan import Scan, why_not_auditable
from webhook.audit.write_exceptions import MADE_BY
from webhook.base.data import Object, dig
from webhook.engine.exceptions import CompiledException
from webhook.engine.rule import KindPattern, Rule, Scope
from webhook.kube.glob import glob_match, has_wildcard
from webhook.kube.subresources import POD_SUBRESOURCES
from webhook.kube.workloads import POD_PATHS
from webhook.loading.load import format_of
from webhook.policy.exceptions import RuleIndex

SOON_SECONDS: Final = 14 * 86400
_ORDER: Final = ("expired", "expiring", "unused", "active")
_ANYTHING: Final = Scope((KindPattern("*", "*", "*"),), frozenset({"CREATE", "UPDATE", "DELETE", "CONNECT"}))


def exception_use(audit: Audit, selection: Selection, scan: Scan, whole: bool, is_dump: bool) -> list[ExceptionUse]:
    """An exception is called unused only if a use of it would have shown. `whole` says that the scan had no gaps."""
    used: Counter[str] = Counter()
    for finding in audit.findings():
        if finding.exception:
            used.update(finding.exception.split(", "))
    sight = _Sight(audit, selection, scan, is_dump)
    exceptions = {exception.name: exception for exception in selection.policies.exceptions}
    uses = []
    for document in selection.documents:
        value = document.value
        if value.get("kind") != "PolicyException":
            continue
        name = str(dig(value, ("metadata", "name")))
        if format_of(document) == "admit":
            observable = whole and not used[name] and sight.shows(exceptions[name], value)
            uses.append(_use(exceptions[name], used[name], observable, audit.time))
        else:
            # Kyverno's exceptions are part of the rules that they name, and have no expiry.
            name = _kyverno_name(value)
            unused = whole and not used[name] and sight.shows_kyverno(value)
            uses.append(ExceptionUse(name, "unused" if unused else "active", used[name]))
    return sorted(uses, key=lambda use: (_ORDER.index(use.state), use.expires, use.name))


class _Sight:
    """Tells whether a scan would have shown every use of an exception."""

    def __init__(self, audit: Audit, selection: Selection, scan: Scan, is_dump: bool) -> None:
        self._scan, self._is_dump = scan, is_dump
        self._index = RuleIndex(audit.rules)
        self._unknown = {finding.compiled_rule for finding in audit.findings() if finding.result == "unknown"}
        #: Kyverno's rules match deletions by default, but only one with `deny` can refuse them.
        self._allow_deletion = {
            _kyverno_name(document.value)
            for document in selection.documents
            if format_of(document) != "admit"
            and document.value.get("kind") != "PolicyException"
            and b'"deny":' not in json.encode(document.value)
        }

    def shows(self, exception: CompiledException, document: Object) -> bool:
        spec, scan = document["spec"], self._scan
        match = spec["match"]
        if match.get("users") or match.get("groups") or dig(document, ("metadata", "annotations", MADE_BY)):
            return False
        if any("/" in kind for kind in match.get("kinds") or ()):
            return False
        # It may be for a debug container, or for a sidecar that only a running pod would show.
        if (exception.containers or exception.images) and not match.get("names"):
            return False
        if not scan.for_injected.get(exception.name, set()) <= scan.running:
            return False
        return self._shows_rules(spec["policies"], spec.get("rules"), exception.scope, exception.namespaces)

    def shows_kyverno(self, document: Object) -> bool:
        spec = document["spec"]
        for each in (*(spec["match"].get("any") or ()), *(spec["match"].get("all") or ())):
            resources = each.get("resources") or {}
            # A subresource, unlike a kind, starts with a small letter: Pod/exec, Pod.exec.
            subresource = any(re.search(r"[A-Z]\w*[/.][a-z*]", kind) for kind in resources.get("kinds") or ())
            by_user = any(each.get(key) for key in ("subjects", "roles", "clusterRoles"))
            if subresource or by_user or "CREATE" not in (resources.get("operations") or ["CREATE"]):
                return False
        policies = [entry["policyName"] for entry in spec["exceptions"]]
        return not spec.get("conditions") and self._shows_rules(policies, None, _ANYTHING, ())

    def _shows_rules(
        self, policies: list[str], names: list[str] | None, scope: Scope, namespaces: Sequence[str]
    ) -> bool:
        scan, loaded = self._scan, self._index.by_policy
        if self._is_dump and not (namespaces and scan.occupied.issuperset(namespaces)):
            return False
        if not (scan.namespaces.covers(namespaces) and loaded.keys() >= set(policies)):
            return False
        rules = (rule for policy in policies for rule in loaded[policy] if not names or rule.name in names)
        return all(self._shows_rule(rule, scope) for rule in rules)

    def _shows_rule(self, rule: Rule, scope: Scope) -> bool:
        """Whether every request that both the rule and the exception's scope take in stands for a judged object."""
        operations = rule.scope.operations & scope.operations
        if why_not_auditable(rule) or rule in self._unknown or "CREATE" not in operations:
            return False
        if "DELETE" in operations and rule.policy.name not in self._allow_deletion:
            return False
        for kind in (shared for one in rule.scope.kinds for other in scope.kinds if (shared := _shared(one, other))):
            # A rule on Pods is given these two by default, and an exception that names them was ruled out above.
            if kind.subresource not in ("", *POD_SUBRESOURCES):
                return False
            if not all(map(self._scan.saw_all, (kind, *_makers(kind)))):
                return False
        return True


def _kyverno_name(document: Object) -> str:
    return f"{dig(document, ('metadata', 'namespace')) or ''}/{dig(document, ('metadata', 'name'))}".lstrip("/")


def _shared(one: KindPattern, other: KindPattern) -> KindPattern | None:
    """A pattern that takes in all that both do. None if there is no such kind."""
    parts = []
    for first, second in ((one.group, other.group), (one.kind, other.kind), (one.subresource, other.subresource)):
        both_wild = has_wildcard(first) and has_wildcard(second)
        if not (both_wild or glob_match(first, second) or glob_match(second, first)):
            return None
        parts.append(second if has_wildcard(first) else first)
    return KindPattern(*parts)


def _makers(kind: KindPattern) -> list[KindPattern]:
    """The controllers that make objects of a kind."""
    if kind.kind == "Pod":
        return [KindPattern(*each) for each in POD_PATHS]
    return [KindPattern(*maker) for maker, made in INTERMEDIATE.items() if made.kind == kind.kind]


def _use(exception: CompiledException, findings: int, observable: bool, now: float) -> ExceptionUse:
    use = ExceptionUse(
        exception.name, "unused" if observable and not findings else "active", findings, exception.reason
    )
    if (expires := exception.expires) is not None:
        use.expires = f"{datetime.fromtimestamp(min(max(expires, 0), 253402300799), UTC):%Y-%m-%dT%H:%M:%SZ}"
        if expires <= now:
            use.state = "expired"
        elif expires - now < SOON_SECONDS and use.state != "unused":
            use.state = "expiring"
    return use
