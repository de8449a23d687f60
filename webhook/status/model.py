"""What `admit status` reports. Its JSON output is these records as they are."""

from typing import Final, Literal

from msgspec import Struct

from webhook.base.data import Object
from webhook.engine.rule import Action, Override
from webhook.reports.model import CLEAN, UNKNOWN

#: The exit status when something is out of order.
FAULTY: Final = 1


class _Part(Struct, rename="camel", kw_only=True):
    pass


class RuleStatus(_Part, kw_only=True):
    name: str
    #: As in `PolicyStatus`.
    actions: list[Action]


class PolicyStatus(_Part, kw_only=True):
    name: str
    #: The resource or the file that defines it.
    source: str
    description: str
    severity: str
    link: str
    #: What a failure does, strictest first: in the namespace that was asked about, or else where no override matches.
    actions: list[Action]
    rules: list[RuleStatus]
    #: It asks to change objects at admission, everywhere or through an override.
    mutates: bool = False
    #: The blocks of its `match` and `exclude`. A request is taken in by one of the first and none of the second.
    match: list[Object]
    exclude: list[Object]
    #: For one namespace: the overrides that can apply there and, if one does to all its objects, that one's params.
    params: Object
    overrides: list[Override]
    #: The names of the exceptions in force that name it.
    exceptions: list[str] = []


class ExceptionStatus(_Part, kw_only=True):
    name: str
    source: str
    policies: list[str]
    #: Empty for all the rules of those policies.
    rules: list[str] = []
    match: list[Object]
    reason: str = ""
    expires: str = ""


class NotInForce(_Part, kw_only=True):
    """A policy or an exception that the cluster holds, and that does not apply as it is written."""

    name: str
    state: Literal[
        "invalid", "outdated", "impaired", "unsupported", "unwatched", "audit-only", "softened", "expired", "unused"
    ]
    reason: str

    @property
    def is_fault(self) -> bool:
        """Whether it is meant to apply. The other states follow from what somebody chose."""
        return self.state in ("invalid", "outdated", "impaired")


class ReplicaStatus(_Part, kw_only=True):
    name: str
    state: Literal["running", "starting", "differs", "late", "silent"]
    #: RFC 3339 times. Empty for a release that does not record them.
    heartbeat: str
    certificate_expires: str


class AuthorityStatus(_Part, kw_only=True):
    """A CA of the webhook's caBundle."""

    subject: str
    expires: str


class RegistrationStatus(_Part, kw_only=True):
    failure_policy: str
    timeout_seconds: int
    #: The resources that the API server sends, each with its operations.
    resources: dict[str, list[str]]
    namespace_selector: Object
    #: The names of the conditions that an administrator has added.
    match_conditions: list[str]


class Status(_Part, kw_only=True):
    server: str
    #: The name of the webhook's configuration.
    instance: str = ""
    mode: str = ""
    #: Whether the webhook changes objects.
    mutation: bool = False
    #: The namespace that was asked about, if any, and whether the webhook is sent its requests.
    namespace: str = ""
    reviewed: bool = True
    #: None if what is in force could not be read.
    policies: list[PolicyStatus] | None = None
    exceptions: list[ExceptionStatus] = []
    not_in_force: list[NotInForce] = []
    replicas: list[ReplicaStatus] = []
    authorities: list[AuthorityStatus] = []
    registration: RegistrationStatus | None = None
    #: What is wrong with the replicas, the certificates or the registration.
    faults: list[str] = []
    #: What could not be read, and any other reason why this may not be exactly what is enforced.
    doubts: list[str] = []
    #: What could not be read, and does not bear on what is enforced.
    notes: list[str] = []

    def exit_status(self) -> int:
        if self.faults or any(each.is_fault for each in self.not_in_force):
            return FAULTY
        return UNKNOWN if self.doubts else CLEAN
