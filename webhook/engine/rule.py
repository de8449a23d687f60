"""The compiled form that every policy format is lowered to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from webhook.base.data import Path, Wildcard
from webhook.engine.finding import Action, Finding
from webhook.engine.lookups import Source
from webhook.engine.request import Request, Target
from webhook.kube.glob import glob_match, has_wildcard
from webhook.kube.kinds import plural
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.kube.versions import SINGLE_VERSION

#: Returns None for a pass, no findings if the rule turns out not to apply, and else all its findings, each with its
#: fingerprint if the request is `compared`. Whatever it raises becomes an `error`, and `UnknownError` an `unknown`.
Check: TypeAlias = Callable[[Request], Sequence[Finding] | None]
RequestTest: TypeAlias = Callable[[Request], bool]

EVERYTHING: Final[frozenset[Path]] = frozenset({("object",)})
#: As the version of a `KindPattern`: the one that the cluster prefers.
PREFERRED: Final = ""


class KindPattern(Struct, frozen=True):
    """Selects kinds. Each part is exact or a glob. A subresource of `*` takes in the resource itself too."""

    group: str
    kind: str
    subresource: str = ""
    #: The version in which a rule reads the object: an exact one, `PREFERRED`, or `*` for whichever was sent.
    version: str = "*"

    @property
    def converts(self) -> bool:
        """Whether it takes an object sent in any version, and reads it in its own.

        Otherwise the version only narrows the match, as in Kyverno's `v1/Service`, which may be of any group.
        """
        if self.version == PREFERRED:
            return True
        exact = not has_wildcard(self.group + self.kind + self.version)
        return exact and (self.group, self.kind) not in SINGLE_VERSION

    def matches(self, target: Target) -> bool:
        if target.kind:
            named = _fits(self.kind, target.kind)
        else:
            named = _fits(self.kind if self.kind == "*" else plural(self.kind), target.resource)
        return (
            named
            and _fits(self.group, target.group)
            and _fits(self.subresource, target.subresource)
            and (self.converts or _fits(self.version, target.version))
        )


def _fits(pattern: str, text: str) -> bool:
    return pattern in ("*", text) or (has_wildcard(pattern) and glob_match(pattern, text))


def overlaps(read: Path, field: Path) -> bool:
    """Whether reading all that is beneath one path, which may have wildcards, takes in any of a field."""
    return all(step == key or type(step) is Wildcard for step, key in zip(read, field, strict=False))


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


class Rule(Struct, eq=False, kw_only=True):
    """One compiled rule. It only reports findings: the engine applies exceptions and the update rule to them."""

    policy: PolicyInfo
    name: str
    #: The action of the findings that the engine makes for it: errors and unknowns.
    action: Action
    scope: Scope
    check: Check
    #: Where the action depends on the request, what gives it in place of `action`.
    action_for: Callable[[Request], Action] | None = None
    #: The message with nothing of the request in it, used where the real one could hold a secret.
    plain_message: str = ""
    fix: str = ""
    #: All that `scope` and `check` may look at, each path with everything beneath it. A path starts with `object`
    #: (for the new and the old one alike), `pod` or `namespaceObject`. The server decodes nothing else.
    reads: frozenset[Path] = EVERYTHING
    #: The cluster data that it reads through `Lookups.objects` and `Lookups.get`.
    sources: tuple[Source, ...] = ()
    #: The subresources that it does not name, but through which what it reads can change. See `engine.indirect`.
    indirect: tuple[KindPattern, ...] = ()
    #: The subresources for which it needs `Lookups.parent`.
    parents: tuple[KindPattern, ...] = ()
    #: It can reach Secrets in the cluster, so its findings never show values.
    confidential: bool = False
    #: Used on partial requests. Without it, the rule is `unknown` if any of `reads` meets an unknown value.
    check_partial: Check | None = None
    #: The text and the value of each part of the rule's expression, for one of its findings.
    explain: Callable[[Request, Finding], Sequence[tuple[str, str]]] | None = None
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

    @property
    def full_name(self) -> str:
        return f"{self.policy.name}/{self.name}"
