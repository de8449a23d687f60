"""The fields of Kyverno's ClusterPolicy, Policy and PolicyException. Any other field is a mistake."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from webhook.engine.target import Operation
from webhook.kube.selectors import LabelSelector


class Model(Struct, rename="camel", forbid_unknown_fields=True):
    pass


class Subject(Model):
    kind: Literal["User", "Group", "ServiceAccount"]
    name: str
    namespace: str = ""
    api_group: str = ""


class Resources(Model):
    kinds: list[str] = []
    name: str = ""
    names: list[str] = []
    namespaces: list[str] = []
    annotations: dict[str, str] | None = None
    selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    operations: list[Operation] = []


class Filter(Model):
    resources: Resources = field(default_factory=Resources)
    subjects: list[Subject] = []
    roles: list[str] = []
    cluster_roles: list[str] = []

    @property
    def about_user(self) -> bool:
        return bool(self.subjects or self.roles or self.cluster_roles)


class Match(Filter):
    any: list[Filter] = []
    all: list[Filter] = []

    @property
    def filters(self) -> list[Filter]:
        return self.any or self.all or [self]


class Condition(Struct):
    """Kyverno ignores other keys here."""

    operator: str
    key: Any = None
    value: Any = None
    message: str = ""


class Conditions(Model):
    any: list[Condition] | None = None
    all: list[Condition] = []
    #: Kyverno ignores any other key. Only this one cannot be a condition gone astray.
    message: str = ""


class Variable(Model):
    value: Any = None
    jmes_path: str = ""
    default: Any = None


class ConfigMap(Model):
    name: str
    namespace: str


class CallDatum(Model):
    key: str
    value: Any = None


class Call(Model):
    url_path: str
    method: Literal["GET", "POST"] = "GET"
    data: list[CallDatum] = []
    jmes_path: str = ""
    default: Any = None


class Credentials(Model):
    #: Refused.
    allow_insecure_registry: bool = False
    # A policy does not choose credentials: Admit uses those that it was given for the registry.
    providers: list[str] = []
    secrets: list[str] = []


class ImageRegistry(Model):
    reference: str
    jmes_path: str = ""
    image_registry_credentials: Credentials = field(default_factory=Credentials)


class Entry(Model):
    name: str
    variable: Variable | None = None
    config_map: ConfigMap | None = None
    api_call: Call | None = None
    image_registry: ImageRegistry | None = None
    #: Refused, except in a test, where values stand in for it.
    global_reference: Any = None


class Deny(Model):
    conditions: Conditions | list[Condition] = []


class Exclusion(Model):
    control_name: str
    images: list[str] = []
    restricted_field: str = ""
    values: list[str] = []


class PodSecurity(Model):
    level: Literal["privileged", "baseline", "restricted"] | None = None
    version: str = "latest"
    exclude: list[Exclusion] = []


class Body(Model, kw_only=True):
    pattern: Any = None
    any_pattern: list[Any] | None = None
    deny: Deny | None = None
    foreach: list[ForEach] = []


class ForEach(Body):
    items: str = field(name="list")
    element_scope: bool | None = None
    #: Ignored, as Kyverno does in a nested foreach.
    message: str = ""
    context: list[Entry] = []
    preconditions: Conditions | list[Condition] = []


Action = Literal["Audit", "Enforce", "audit", "enforce"]


class Override(Model):
    action: Action
    namespaces: list[str] | None = None
    namespace_selector: LabelSelector | None = None


class Validate(Body):
    message: str = ""
    pod_security: PodSecurity | None = None
    failure_action: Action | None = None
    failure_action_overrides: list[Override] = []
    allow_existing_violations: bool = True


class Patches(Model, kw_only=True):
    patch_strategic_merge: Any = None
    patches_json6902: str = ""
    foreach: list[MutateEach] = []


class MutateEach(Patches):
    items: str = field(name="list")
    order: Literal["Ascending", "Descending"] | None = None
    context: list[Entry] = []
    preconditions: Conditions | list[Condition] = []


class Mutate(Patches):
    #: It concerns only `targets`, which are refused.
    mutate_existing_on_policy_update: bool = False


class AnyRule(Model, kw_only=True):
    name: str
    match: Match
    exclude: Match = field(default_factory=Match)
    context: list[Entry] = []
    preconditions: Conditions | list[Condition] = []
    # These two concern Kyverno's reports and its own controllers, and no verdict.
    report_properties: dict[str, str] = {}
    skip_background_requests: bool = True


class Rule(AnyRule):
    validate: Validate


class MutateRule(AnyRule):
    mutate: Mutate
    validate: Validate = field(default_factory=Validate)


class Webhook(Model):
    failure_policy: Literal["Fail", "Ignore"] | None = None
    timeout_seconds: int = 10


class Spec(Model):
    #: Converted one by one, since some may be left out.
    rules: list[dict[str, Any]]
    apply_rules: Literal["All", "One"] = "All"
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    validation_failure_action: Action = "Audit"
    validation_failure_action_overrides: list[Override] = []
    emit_warning: bool = False
    admission: bool = True
    background: bool = True
    webhook_configuration: Webhook = field(default_factory=Webhook)
    # The rest has no bearing on admission.
    webhook_timeout_seconds: int = 10
    schema_validation: bool = True
    mutate_existing_on_policy_update: bool = False
    generate_existing_on_policy_update: bool = False
    generate_existing: bool = False
    use_server_side_apply: bool = False

    @property
    def ignores_errors(self) -> bool:
        return (self.webhook_configuration.failure_policy or self.failure_policy) == "Ignore"


class Metadata(Struct):
    name: str
    namespace: str = ""
    annotations: dict[str, Any] = {}


class TopLevel(Model, kw_only=True):
    api_version: str
    kind: str
    metadata: Metadata
    status: Any = None


class Policy(TopLevel):
    spec: Spec


class Excepted(Model):
    policy_name: str
    rule_names: list[str]


class ExceptionMatch(Model):
    any: list[Filter] = []
    all: list[Filter] = []


class ExceptionSpec(Model):
    exceptions: list[Excepted]
    match: ExceptionMatch
    conditions: Conditions | list[Condition] = []
    pod_security: list[Exclusion] = []
    background: bool = True


class PolicyException(TopLevel):
    spec: ExceptionSpec
