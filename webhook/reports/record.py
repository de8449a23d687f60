"""One finding as plain text, its verdict, and its record with an object and a place."""

from typing import Any, Final, Literal, Self, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON, Path, dig, format_path
from webhook.base.memo import memoize
from webhook.engine.request import Request
from webhook.engine.rule import Action, Finding, Result

#: What a finding means for its object. An object with several findings has the worst, which is the first here.
Verdict: TypeAlias = Literal["denied", "undecided", "warned", "excepted"]
VERDICTS: Final[tuple[Verdict, ...]] = ("denied", "undecided", "warned", "excepted")

_field_name: Final = memoize(format_path)


class ObjectName(Struct, frozen=True, rename="camel", gc=False):
    api_version: str
    kind: str
    #: Empty for a cluster-scoped object.
    namespace: str
    name: str

    @classmethod
    def of(cls, request: Request) -> Self:
        target = request.target
        namespace = "" if target.kind == "Namespace" else request.namespace
        return cls(target.api_version, target.kind or target.resource, namespace, request.name)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def full_name(self) -> str:
        name = self.name or "(no name)"
        return f"{self.namespace}/{name}" if self.namespace else name

    def __str__(self) -> str:
        return f"{self.kind} {self.full_name}"


class PlainFinding(Struct, frozen=True, gc=False, omit_defaults=True):
    """A `Finding` as text. It refers to no object, so it can be logged, sent between processes and shared by objects.

    The server's log lines and audit annotations hold its JSON form, with only the fields up to `container` set.
    """

    policy: str
    rule: str
    result: Result
    action: Action
    message: str
    field: str = ""
    container: str = ""
    severity: str = ""
    #: The value of the field, shortened and with secrets left out.
    found: str = ""
    fix: str = ""
    #: The exception that made this a `skip`.
    exception: str = ""
    #: The old object of the update had the same violation.
    existing: bool = False
    #: The page about its policy.
    link: str = ""

    @classmethod
    def of(cls, finding: Finding, **subclass_fields: Any) -> Self:
        rule = finding.rule
        return cls(
            rule.policy.name,
            rule.name,
            finding.result,
            finding.action,
            finding.message,
            _field_name(finding.path),
            finding.container,
            rule.policy.severity,
            finding.found,
            finding.fix,
            finding.exception,
            finding.existing,
            rule.policy.link,
            **subclass_fields,
        )

    @property
    def rule_id(self) -> str:
        return f"{self.policy}/{self.rule}"

    @property
    def verdict(self) -> Verdict:
        if self.result == "skip":
            return "excepted"
        if self.action != "Deny":
            return "warned"
        return "undecided" if self.result == "unknown" else "denied"

    @property
    def not_applicable(self) -> bool:
        """Whether the rule's own condition skipped the object. Reports for people leave that out."""
        return self.result == "skip" and not (self.exception or self.existing)

    @property
    def details(self) -> list[str]:
        """The lines that follow the message."""
        lines = [f"{self.field}: {self.found}"] if self.found else []
        advice = (f"{label}: {text}" for label, text in (("fix", self.fix), ("see", self.link)) if text)
        return lines if self.result == "skip" else [*lines, *advice]


class SuggestedFix(Struct):
    """The edits to an object's files that cure its findings."""

    description: str
    #: By file, each part to replace: its line and column, the line and column after it, and the new text.
    replacements: dict[str, list[tuple[int, int, int, int, str]]]


class Record(Struct, gc=False):
    """A finding, with its object and its place. Every report format is written from these."""

    finding: PlainFinding
    resource: ObjectName
    file: str = ""
    #: 0 where the line of a rendered field cannot be told.
    line: int = 0
    #: Each part of the rule's expression, and its value.
    explanation: tuple[tuple[str, str], ...] = ()
    #: In an audit: the pod, ReplicaSet or Job that has the finding where the workload itself does not, and how many do.
    seen_on: str = ""
    seen: int = 0
    #: The entry point that deploys the object. Empty for a loose file.
    entry: str = ""
    #: For a chart: the file and line that set the value which the template prints.
    values: tuple[str, int] | None = None
    #: The field with list items named, as in `spec.containers.web.image`, so that reordering does not change it.
    stable_field: str = ""
    suggested: SuggestedFix | None = None

    @property
    def seen_on_all(self) -> str:
        return f"{self.seen_on} and {self.seen - 1:,} more" if self.seen > 1 else self.seen_on

    @property
    def message(self) -> str:
        """The finding's message, for a format that has no other field in which to say where it was seen."""
        return f"{self.finding.message} (on {self.seen_on_all})" if self.seen_on else self.finding.message

    @property
    def details(self) -> list[str]:
        """The lines that follow the message, in a format that has no fields for the entry point and the values."""
        values = [f"value set at {self.values[0]}:{self.values[1]}"] if self.values else []
        return [*self.finding.details, *values, *([f"deployed by {self.entry}"] if self.entry else [])]


def stable_field(value: JSON, path: Path) -> str:
    """A path in an object as text, in which a list's item that has a name goes by that and not by its index."""
    steps = []
    for step in path:
        value = dig(value, (step,))
        name = dig(value, ("name",)) if type(step) is int else None
        steps.append(name if type(name) is str else step)
    return format_path(tuple(steps))
