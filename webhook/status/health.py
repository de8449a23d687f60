"""Whether an installation works: its replicas, certificates and registration, told from its record and no Secret."""

import base64
from collections.abc import Iterator
from typing import Final

from webhook.base.data import Object, dig
from webhook.base.text import some_of
from webhook.base.times import rfc3339
from webhook.certs import issue
from webhook.cluster.claims import AWAITED_KINDS, Claim
from webhook.cluster.in_force import InForce
from webhook.status.model import AuthorityStatus, RegistrationStatus, ReplicaStatus, Status

#: A replica writes its claim every 30 s. Once that is late, either the replica has died or the clocks differ.
_LATE_SECONDS: Final = 40
_SILENT_SECONDS: Final = 120
_MOST_NAMED: Final = 5


def add_health(status: Status, found: InForce, now: float) -> None:
    """Fills in the replicas, the CAs and the registration, and what is wrong with them."""
    bundle = issue.certificates(base64.b64decode(dig(found.webhook, ("clientConfig", "caBundle")) or ""))
    status.authorities = [
        AuthorityStatus(subject=ca.subject.rfc4514_string(), expires=timestamp(ca.not_valid_after_utc.timestamp()))
        for ca in bundle
    ]
    if not any(ca.not_valid_after_utc.timestamp() > now for ca in bundle):
        status.faults.append("the caBundle has no valid CA, so the API server cannot call the webhook")
    rules = [rule for entry in found.entries for rule in entry.get("rules") or () if _is_for_reviews(entry, found)]
    status.registration = _registration(found, rules)
    if found.claims is None:
        return
    status.replicas = [_replica(name, claim, found, now) for name, claim in sorted(found.claims.items())]
    serving = [each for each in status.replicas if each.state in ("running", "differs", "late")]
    live = {each.name: found.claims[each.name] for each in serving}
    if not live:
        outcome = "refused" if status.registration.failure_policy == "Fail" else "admitted unchecked"
        effect = f"the writes that policies match are {outcome}" if rules else "nothing is reviewed"
        status.faults.append(f"no replica is running, so {effect}")
    elif all(each.state == "late" for each in serving):
        status.doubts.append("every replica's heartbeat is late: none may be running, or this machine's clock is ahead")
    for name, claim in live.items():
        if 0 < claim.expires <= now:
            status.faults.append(f"the certificate of replica {name} expired at {timestamp(claim.expires)}")
        if not any(ca in bundle for ca in issue.certificates(claim.authorities.encode())):
            status.faults.append(f"the caBundle lacks the CA of replica {name}")
    if unsent := sorted({each for claim in live.values() for each in _unsent(claim, rules)}):
        status.faults.append(f"the API server does not send what policies match: {some_of(unsent, _MOST_NAMED)}")


def timestamp(seconds: float | None) -> str:
    return rfc3339(seconds) if seconds else ""


def _is_for_reviews(entry: Object, found: InForce) -> bool:
    """Whether an entry is the webhook's own, or a copy of that for another API version."""
    awaits = any(each["name"] == AWAITED_KINDS for each in entry.get("matchConditions") or ())
    return bool(entry["name"].endswith(found.webhook["name"])) and not awaits


def _replica(name: str, claim: Claim, found: InForce, now: float) -> ReplicaStatus:
    replica = ReplicaStatus(
        name=name, state="running", heartbeat=timestamp(claim.written), certificate_expires=timestamp(claim.expires)
    )
    age = now - claim.written if claim.written else 0
    if age > _SILENT_SECONDS:
        replica.state = "silent"
    elif claim.rules is None:
        replica.state = "starting"
    elif age > _LATE_SECONDS:
        replica.state = "late"
    elif found.setup and claim.policies != found.setup.digest:
        replica.state = "differs"
    return replica


def _registration(found: InForce, rules: list[Object]) -> RegistrationStatus:
    operations: dict[str, set[str]] = {}
    for rule in rules:
        for name in (_name(group, path) for group in rule["apiGroups"] for path in rule["resources"]):
            operations.setdefault(name, set()).update(rule["operations"])
    return RegistrationStatus(
        failure_policy=found.webhook["failurePolicy"],
        timeout_seconds=found.webhook["timeoutSeconds"],
        resources={name: sorted(each) for name, each in sorted(operations.items())},
        namespace_selector=found.webhook.get("namespaceSelector", {}),
        match_conditions=found.added_conditions,
    )


def _name(group: str, path: str) -> str:
    """A resource as kubectl names it: `deployments.apps/scale`."""
    resource, slash, subresource = path.partition("/")
    return f"{resource}.{group}".rstrip(".") + slash + subresource


def _unsent(claim: Claim, rules: list[Object]) -> Iterator[str]:
    """What a replica wants, and no rule of the configuration sends."""
    for group, path, operation in claim.rules or ():
        resource, slash, subresource = path.partition("/")
        covering = {path, "*/*", f"{resource}/*", f"*{slash}{subresource}"}
        if not any(
            {group, "*"} & {*rule["apiGroups"]} and {operation, "*"} & {*rule["operations"]}
            for rule in rules
            if covering.intersection(rule["resources"])
        ):
            yield f"{operation} of {_name(group, path)}"
