"""The format of test files. Their JSON Schema comes from these models."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from msgspec import Meta, field

from webhook.engine.rule import Action
from webhook.engine.target import Operation
from webhook.kube.subresources import SUBRESOURCES
from webhook.policy.model import Metadata, Model, Text, Texts

#: `unmatched` is the outcome of a rule whose `match` and `exclude` leave the request out.
CaseOutcome: TypeAlias = Literal["pass", "fail", "skip", "error", "unknown", "unmatched"]
if TYPE_CHECKING:
    Subresource: TypeAlias = str
else:
    Subresource = Literal[SUBRESOURCES]
#: Written in place, or a path from the folder of the test.
ObjectSource: TypeAlias = Text | dict[str, Any]
Changes: TypeAlias = Annotated[
    dict[str, Any], Meta(description="New values by path, such as spec.containers.0.image. Null removes a field.")
]


class Expectation(Model, kw_only=True):
    """One finding must have all of `message`, `field` and `action`."""

    result: CaseOutcome = "fail"
    message: Annotated[str, Meta(description="Text that the message contains.")] = ""
    path: Annotated[str, Meta(description="The offending field, as a finding prints it.")] = field(
        name="field", default=""
    )
    action: Action | None = None
    count: Annotated[int, Meta(ge=1, description="How many findings have this result.")] | None = None


class SuppliedAttestation(Model, kw_only=True):
    signer: Text
    predicate_type: Text
    predicate: Any = None


class SuppliedImage(Model, kw_only=True):
    """What verifying an image would show. Signers go by their names in the policy."""

    image: Annotated[Text, Meta(description="A reference with a digest.")]
    signed_by: list[Text] = field(default_factory=list)
    attestations: list[SuppliedAttestation] = field(default_factory=list)
    unreachable: Annotated[bool, Meta(description="Its registry does not answer.")] = False


class Setting(Model, kw_only=True):
    """The request and its surroundings. What a case gives replaces what its test gives; `params` are merged."""

    object: (
        Annotated[ObjectSource, Meta(description="The object, or a file of objects that are each judged.")] | None
    ) = None
    old_object: (
        Annotated[ObjectSource, Meta(description="By default `object`, without the changes of `set`.")] | None
    ) = None
    operation: Operation | None = None
    subresource: Subresource | None = None
    body: Annotated[dict[str, Any], Meta(description="Fields of what exec, eviction and the like send.")] | None = None
    user: str | None = None
    groups: list[Text] | None = None
    namespace_labels: dict[str, str] | None = None
    params: Annotated[dict[str, Any], Meta(description="Replace the params of these names.")] | None = None
    cluster: Annotated[list[ObjectSource], Meta(description="All the objects that the cluster holds.")] | None = None
    images: Annotated[list[SuppliedImage], Meta(description="All the images that anybody has signed.")] | None = None
    exceptions: Annotated[list[ObjectSource], Meta(description="PolicyExceptions to load too.")] | None = None
    allow_unknown: Annotated[bool, Meta(description="Accept fields and kinds that Admit does not know.")] | None = None
    now: Annotated[Text, Meta(description="An RFC 3339 time, or a date. By default the real time.")] | None = None


class Case(Setting, kw_only=True):
    name: Text
    changes: Changes = field(name="set", default={})
    old_changes: Changes = field(name="setOld", default={})
    fixed: (
        Annotated[ObjectSource, Meta(description="After the remedies: changes as in `set`, or the object or its file.")]
        | None
    ) = None
    overwrite: Annotated[bool, Meta(description="`fixed` is the result of `admit fix --overwrite`.")] = False
    mutated: (
        Annotated[ObjectSource, Meta(description="After mutation, written as `fixed` is. `expect` is then about that.")]
        | None
    ) = None
    expect: Annotated[
        CaseOutcome | Annotated[dict[str, CaseOutcome | Expectation], Meta(min_length=1)],
        Meta(description="The outcome of all rules together, or outcomes by rule, policy/rule or policy."),
    ]


class TestSpec(Setting, kw_only=True):
    policies: Annotated[Texts, Meta(description="Paths or bundled names. For NAME.test.yaml, NAME.yaml.")] | None = None
    cases: Annotated[list[Case], Meta(min_length=1)]


class Test(Model, kw_only=True):
    """Requests, and what policies must say to them."""

    api_version: Literal["admit.dev/v1"]
    kind: Literal["Test"]
    metadata: Metadata
    spec: TestSpec
