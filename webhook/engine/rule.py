"""The rule that every policy format is compiled to, and the findings that it reports."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, Literal, Self, TypeAlias, get_args

from msgspec import Struct, structs

from webhook.base.data import JSON, Object, Path, Unknown, format_path
from webhook.engine.display import REDACTED, describe_error, show
from webhook.engine.fingerprint import Fingerprint
from webhook.engine.lookups import Source, UnknownError
from webhook.engine.offences import Offences
from webhook.engine.request import Request
from webhook.engine.target import KindPattern, Target
from webhook.kube.subresources import WHOLE_OBJECT

if TYPE_CHECKING:  # Only a policy with `data` needs the module.
    from webhook.expr.indexes import Index

Action: TypeAlias = Literal["Deny", "Warn", "Audit"]
Severity: TypeAlias = Literal["critical", "high", "medium", "low", "info"]
Result: TypeAlias = Literal["pass", "fail", "skip", "error", "unknown"]
#: Returns None for a pass, no findings if the rule turns out not to apply, and else all its findings, each with its
#: fingerprint if the request is `compared`. Whatever it raises becomes an `error`, and `UnknownError` an `unknown`.
Check: TypeAlias = Callable[[Request], Sequence["Finding"] | None]
RequestTest: TypeAlias = Callable[[Request], bool]
#: Subresources, each with the fields of the object itself whose change through it matters. See `engine.indirect`.
Roads: TypeAlias = Mapping[KindPattern, frozenset[Path]]
EditOp: TypeAlias = Literal["set", "add", "remove"]

#: Strictest first.
ACTIONS: Final[tuple[Action, ...]] = get_args(Action)
SEVERITIES: Final[tuple[Severity, ...]] = get_args(Severity)
EVERYTHING: Final[frozenset[Path]] = frozenset({("object",)})
#: What a finding costs of the budget, which so bounds how many there can be.
FINDING_STEPS: Final = 500


class Scope(Struct, frozen=True):
    """Which requests something applies to. `kinds` and `operations` are settled once for each `Target`."""

    kinds: tuple[KindPattern, ...]
    operations: frozenset[str]
    #: The rest of the test, if there is any. May raise `UnknownError`.
    applies: RequestTest | None = None

    def selects(self, target: Target) -> bool:
        return target.operation in self.operations and any(kind.matches(target) for kind in self.kinds)

    @property
    def partial_subresources(self) -> tuple[KindPattern, ...]:
        """The subresources in `kinds` whose requests do not hold the parent object, such as `Deployment/scale`."""
        return tuple(kind for kind in self.kinds if kind.subresource not in WHOLE_OBJECT)

    def version_for(self, target: Target) -> str:
        """The version in which the object of a selected request must be read."""
        if target.subresource not in WHOLE_OBJECT:
            return target.version  # A Scale, say, is the same whichever version it belongs to.
        wanted = [kind.version or target.preferred for kind in self.kinds if kind.converts and kind.matches(target)]
        return target.version if target.version in wanted or not all(wanted) else next(iter(wanted), target.version)


class PolicyInfo(Struct, frozen=True):
    #: Unique among the loaded policies.
    name: str
    description: str = ""
    severity: str = "medium"
    category: str = ""
    #: Where it is defined.
    file: str = ""
    line: int = 0
    #: None of its rules can refuse a deletion, even if their `match` takes in DELETE, as Kyverno's does by default.
    allows_deletion: bool = False
    #: The http(s) address of a page about the policy, for those whom it denies.
    link: str = ""


class Override(Struct, frozen=True):
    """Other settings for some of a rule's requests, as reports show them. The rule's `check` applies them."""

    #: As it was written.
    match: Object
    #: None if it leaves the rule's action as it is.
    action: Action | None
    params: Object = {}
    #: None if it leaves the policy's `mutate` as it is.
    mutate: bool | None = None


class Edit(Struct, frozen=True):
    """One step of a remedy, worked out for a finding. `engine.remedies` decides whether it is made."""

    op: EditOp
    #: Into `Request.subject`. For `add`, that of the list.
    path: Path
    #: None for a `remove`, and where the remedy has no value to give.
    value: JSON = None
    caution: str = ""
    #: Where there is no value, the param that should have given one.
    param: str = ""


class Rule(Struct, eq=False, kw_only=True):
    """One compiled rule. It only reports findings: the engine applies exceptions and the update rule to them."""

    policy: PolicyInfo
    name: str
    #: The action where no override gives another.
    action: Action
    scope: Scope
    check: Check
    #: In order: the first that matches a request applies.
    overrides: tuple[Override, ...] = ()
    #: Where the action depends on the request, what gives it for the findings that the engine makes.
    action_for: Callable[[Request], Action] | None = None
    #: The actions that its failures can have in the namespace of a request. See `engine.overrides`.
    namespace_actions: Callable[[Request], Iterable[Action]] | None = None
    #: The message with nothing of the request in it, used where the real one could hold a secret.
    plain_message: str = ""
    fix: str = ""
    #: The edits that would put one of its failures right. It may read more than `reads`, and raises as `check` does.
    remedy: Callable[[Request, "Finding"], Sequence[Edit]] | None = None
    #: Whether its policy asks for the remedy to be applied to a request at admission. None if it never does.
    mutates: RequestTest | None = None
    #: All that `scope` and `check` may look at, each path with everything beneath it. A path starts with `object`
    #: (for the new and the old one alike), `pod` or `namespaceObject`. The server decodes nothing else.
    reads: frozenset[Path] = EVERYTHING
    #: The cluster data that it reads through `Lookups.objects` and `Lookups.get`.
    sources: tuple[Source, ...] = ()
    #: The indexes of that data which a server builds in advance.
    indexes: "tuple[tuple[Source, Index], ...]" = ()
    #: It may use `Lookups.call`.
    calls_api: bool = False
    #: It may use `Lookups.images`.
    asks_registries: bool = False
    #: The subresources that it does not name, but through which what it reads can change.
    indirect: Roads = {}
    #: The subresources for which it needs `Lookups.parent`.
    parents: tuple[KindPattern, ...] = ()
    #: It can reach Secrets in the cluster, so its findings never show values.
    confidential: bool = False
    #: Used on partial requests. Without it, the rule is `unknown` if any of `reads` meets an unknown value.
    check_partial: Check | None = None
    #: The text and the value of each part of the rule's expression, for one of its findings.
    explain: Callable[[Request, "Finding"], Sequence[tuple[str, str]]] | None = None
    #: For custom workloads among its kinds, where the pod template is.
    pod_paths: tuple[tuple[KindPattern, Path], ...] = ()
    #: What becomes of a denial on UPDATE when the old object gives a finding with the same fingerprint.
    on_existing: Literal["warn", "skip", "deny"] = "warn"
    #: It treats a controller's pod template as a Pod, so changing the template ends an old violation's excuse.
    about_pods: bool = False
    #: Its check looks at nothing but `pod.spec` and params, so it decides a controller and its pods alike.
    reads_only_pod_spec: bool = False
    #: It can fail only because the request is an update, and its fingerprints do not show that. A violation is then an
    #: old one only if an update that changes nothing has it too.
    reads_change: bool = False
    #: Why an audit of stored objects cannot decide it, such as "reads request.userInfo". Empty if it can.
    needs_live_request: str = ""
    #: False for a rule that only audits run.
    admission: bool = True
    #: For a rule that Kyverno generates for controllers, the name of the rule on Pods that it comes from.
    derived_from: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.policy.name}/{self.name}"

    def may_see_secrets(self, target: Target) -> bool:
        """Whether what it says of such a request could hold a Secret's data."""
        return self.confidential or target.kind == "Secret"


class Finding(Struct):
    """One failure, error, unknown or skip of a rule."""

    rule: Rule
    #: Never `pass`.
    result: Result
    action: Action
    #: Holds text from the object as it is: escape it where it is shown.
    message: str
    #: The offending field in `Request.subject`, and its value. Show the value only through `found`.
    path: Path = ()
    value: JSON = None
    fix: str = ""
    #: Set if the request is `compared`. Without one, the update rule never takes this for an old violation.
    fingerprint: Fingerprint | None = None
    #: The path of the one item that it is about, such as a container. Empty if it may stand for several.
    item: Path = ()
    #: What the rule needs to explain this finding.
    bindings: Any = None
    #: Without it, no exception that has `findings` covers this one.
    offences: Offences | None = None
    # The engine sets the rest.
    container: str = ""
    image: str = ""
    #: The old object of this update had the same violation, so it does not deny.
    existing: bool = False
    #: The names of the exceptions that made this a `skip`.
    exceptions: tuple[str, ...] = ()
    #: In an audit: mutation would put it right, so it needs no exception.
    mended: bool = False

    @property
    def denies(self) -> bool:
        return self.action == "Deny" and self.result != "skip"

    @property
    def exception(self) -> str:
        return ", ".join(self.exceptions)

    def doubted(self, doubt: UnknownError) -> Self:
        """This finding as an `unknown`, for when the input cannot show whether its rule or an exception applies."""
        if self.result not in ("fail", "error"):
            return self
        message = f"{self.message}, but {doubt}"
        return structs.replace(self, result="unknown", message=message, fix=doubt.hint, fingerprint=None)

    def unmatched(self, what: str, error: Exception) -> Self:
        """This finding as an `unknown` or an `error`, for when the match of an exception or an override raised."""
        if isinstance(error, UnknownError):
            return self.doubted(error)
        message = f"{self.message} ({what} could not be matched: {describe_error(error)})"
        return structs.replace(self, result="error", message=message, fingerprint=None)

    @property
    def field(self) -> str:
        return format_path(self.path)

    @property
    def found(self) -> str:
        """The value of the field as short, JSON-like text. Empty where there is no field to speak of."""
        if not self.path or self.result not in ("fail", "error"):
            return ""
        value = self.value
        if value is None:
            return "not set"
        if value is REDACTED or (self.path[-1] == "value" and "env" in self.path):
            return REDACTED
        return show(value)


def unknown_finding(rule: Rule, unknown: Unknown, also: str = "") -> Finding:
    """The finding of a rule whose outcome depends on an unknown value. `also` opens the message."""
    message = f"{also}{format_path(unknown.path) or 'a value'} is not known"
    return Finding(rule, "unknown", rule.action, message, unknown.path, fix=unknown.hint)
