"""The format of policies and exceptions. Files, CRDs and JSON Schemas all come from these models."""

from typing import Annotated, Any, Final, Literal, TypeAlias

from msgspec import UNSET, Meta, Struct, field

from webhook.engine.rule import Action, Severity
from webhook.engine.target import Operation
from webhook.kube.selectors import LabelSelector

API_VERSION: Final = "admit.dev/v1"

Text: TypeAlias = Annotated[str, Meta(min_length=1)]
Texts: TypeAlias = Annotated[list[Text], Meta(min_length=1)]
Name: TypeAlias = Annotated[str, Meta(pattern=r"^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$", max_length=253)]
Identifier: TypeAlias = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Mutate: TypeAlias = Annotated[bool, Meta(description="Apply the remedies at admission, if the webhook may mutate.")]


class Model(Struct, forbid_unknown_fields=True, rename="camel", omit_defaults=True):
    pass


class Metadata(Struct, kw_only=True):
    """Standard object metadata. Only the name is used."""

    name: Name


class Match(Model, kw_only=True):
    """A set of requests. Every field that is given must hold, and one entry of a list is enough."""

    kinds: Annotated[Texts, Meta(description="Workload, Service, Kind.group, Kind.v1.group, Pod/exec or *.")] | None = (
        None
    )
    operations: Annotated[list[Operation], Meta(min_length=1)] | None = None
    names: Annotated[Texts, Meta(description="Globs on the object's name.")] | None = None
    namespaces: Annotated[Texts, Meta(description="Globs on the namespace.")] | None = None
    selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    users: Annotated[Texts, Meta(description="Globs on the user name. This or `groups` must hold.")] | None = None
    groups: Annotated[Texts, Meta(description="Globs on the user's groups.")] | None = None

    def of_namespaces(self) -> "Match":
        """Only the fields that test the namespace."""
        return Match(namespaces=self.namespaces, namespace_selector=self.namespace_selector)


class OverrideSpec(Model, kw_only=True):
    """Other settings for some requests."""

    match: Match
    action: Action | None = None
    mutate: Mutate | None = None
    params: Annotated[dict[str, Any], Meta(description="Replace the policy's params of these names.")] = {}


class Variable(Model, kw_only=True):
    """A name for an expression, evaluated on first use."""

    name: Identifier
    expression: Text


class Data(Model, kw_only=True):
    """A name for objects in the cluster: a list of them or, with `objectName`, one object or null."""

    name: Identifier
    kind: Text
    namespace: str = ""
    object_name: str = ""
    index_by: Annotated[
        str, Meta(description="An expression for an object's keys. The name is then a map from a key to its objects.")
    ] = ""


class CustomWorkload(Model, kw_only=True):
    """Another kind that `Workload` stands for."""

    kind: Text
    template: Annotated[Text, Meta(description="The path of its pod template, such as spec.template.")]


class KeylessSpec(Model, kw_only=True):
    """What the signing certificate must say. Each pattern must match the whole text."""

    issuer: Annotated[str, Meta(description="A glob on the OIDC issuer.")] = ""
    issuer_regex: str = ""
    subject: Annotated[str, Meta(description="A glob on the identity: an email address or a URI.")] = ""
    subject_regex: str = ""
    extensions: Annotated[dict[str, Text], Meta(description="Globs on fields such as sourceRepositoryRef.")] = {}
    certificate_transparency: Annotated[bool, Meta(description="The certificate must have been logged.")] = True


class SignerSpec(Model, kw_only=True):
    """Who may sign some images: the holder of `key`, or a `keyless` identity."""

    name: Name
    images: Annotated[Texts, Meta(description="Globs on registry/repository. The registry must be spelt out.")]
    key: Annotated[str, Meta(description="A PEM public key.")] = ""
    keyless: KeylessSpec | None = None
    transparency_log: Annotated[bool, Meta(description="A signature must be in a log, such as Rekor.")] = True
    trusted_root: Annotated[str, Meta(description="The JSON of a private Sigstore's trusted root.")] = ""
    annotations: Annotated[dict[str, str], Meta(description="What `cosign sign -a` must have been given.")] = {}
    repository: Annotated[str, Meta(description="Where the signatures are, if not beside the image.")] = ""
    hash: Literal["sha224", "sha256", "sha384", "sha512"] | None = None


class RemedyStep(Model, kw_only=True):
    """One change: `set`, `add` or `remove`, with a path from `object`, `pod` or a forEach name."""

    set: Annotated[str, Meta(description="The field to give the value.")] = ""
    add: Annotated[str, Meta(description="The list to add the value to.")] = ""
    remove: Annotated[str, Meta(description="The field or item to remove.")] = ""
    value: Annotated[Any, Meta(description="Plain YAML. Strings may hold {{ expressions }}.")] = UNSET
    when: Annotated[str, Meta(description="The step is skipped unless this expression is true.")] = ""
    caution: Annotated[str, Meta(max_length=300, description="What may stop working after this change.")] = ""


class RuleSpec(Model, kw_only=True):
    name: Name
    action: Annotated[Action, Meta(description="Holds whatever the policy and its overrides say.")] | None = None
    when: Annotated[str, Meta(description="The rule is skipped unless this expression is true.")] = ""
    for_each: Annotated[Text | Texts, Meta(description="`NAME in EXPRESSION`, or a list for nested loops.")] | None = (
        None
    )
    assertion: Annotated[Text, Meta(description="The expression that must be true.")] = field(name="assert")
    message: Annotated[str, Meta(description="What is wrong. May hold {{ expressions }}.")] = ""
    fix: Annotated[str, Meta(description="How to put it right. May hold {{ expressions }}.")] = ""
    remedy: Annotated[list[RemedyStep], Meta(max_length=64, description="The changes that put it right.")] = []
    field: Annotated[str, Meta(description="The offending field, if not the one that `assert` reads.")] = ""


class PolicySpec(Model, kw_only=True):
    description: str = ""
    severity: Severity | None = None
    category: str = ""
    link: Annotated[str, Meta(description="The http(s) address of a page that denials and reports show.")] = ""
    action: Action | None = None
    mutate: Mutate | None = None
    overrides: Annotated[list[OverrideSpec], Meta(max_length=256, description="The first that matches applies.")] = []
    extends: Annotated[str, Meta(description="What to reuse: a policy of yours, or such as builtin:core.")] = ""
    match: Match | None = None
    exclude: Match | list[Match] | None = None
    workloads: list[CustomWorkload] = []
    params: Annotated[dict[str, Any], Meta(description="Values for expressions to read as params.NAME.")] = {}
    signers: (
        Annotated[list[SignerSpec], Meta(min_length=1)]
        | Annotated[str, Meta(pattern=r"^params\.\w+$", description="The param that lists them.")]
        | None
    ) = None
    data: list[Data] = []
    variables: list[Variable] = []
    when: Annotated[str, Meta(description="The rules are skipped unless this expression is true.")] = ""
    existing_violations: (
        Annotated[Literal["Warn", "Deny"], Meta(description="What a violation does when the old object had it too.")]
        | None
    ) = None
    rules: list[RuleSpec] = []


class Policy(Model, kw_only=True):
    """Rules that Kubernetes objects must follow."""

    api_version: Literal["admit.dev/v1"]
    kind: Literal["Policy"]
    metadata: Metadata
    spec: PolicySpec
    status: dict[str, Any] = {}


class ExceptedFinding(Model, kw_only=True):
    """An offending field. Nothing here is a glob. A map may have further keys, and a list may be in any order."""

    field: Annotated[Text, Meta(description="Its path without list positions, such as spec.volumes.hostPath.")]
    item: Annotated[dict[str, Any], Meta(description="Fields of the list item that it is in.")] | None = None
    value: Annotated[Any, Meta(description="Its value. Any value if left out.")] = UNSET
    unset: Annotated[bool, Meta(description="It must have no value.")] = False


class ExceptionMatch(Match, kw_only=True):
    """What is excepted. Every field that is given must hold, and one entry of a list is enough."""

    containers: Annotated[Texts, Meta(description="Globs on the offending container's name.")] | None = None
    images: Annotated[Texts, Meta(description="Globs on the offending image, as written.")] | None = None
    findings: Annotated[list[ExceptedFinding], Meta(min_length=1, description="Only these violations.")] | None = None
    policies: Annotated[Texts, Meta(description="Only these of the exception's policies.")] | None = None
    rules: Annotated[Texts, Meta(description="Only these of the exception's rules.")] | None = None


class ExceptionSpec(Model, kw_only=True):
    policies: Annotated[Texts, Meta(description="Names of policies.")]
    rules: Annotated[Texts, Meta(description="Names of their rules. All of them if left out.")] | None = None
    match: ExceptionMatch | Annotated[list[ExceptionMatch], Meta(min_length=1)]
    reason: Text
    expires: Annotated[Text, Meta(description="An RFC 3339 time, or a date, which means its start in UTC.")] | None = (
        None
    )


class PolicyException(Model, kw_only=True):
    """Turns some violations into skips."""

    api_version: Literal["admit.dev/v1"]
    kind: Literal["PolicyException"]
    metadata: Metadata
    spec: ExceptionSpec
    status: dict[str, Any] = {}
