"""The rules for one kind of request, each ready to run behind its match."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec import Struct, structs

from webhook.base.data import EACH_ITEM, Path, expand, find_unknown, without_unknowns
from webhook.engine.indirect import REPLICAS
from webhook.engine.lookups import Source, UnknownError
from webhook.engine.request import Request
from webhook.engine.rule import Check, Finding, Rule, unknown_finding
from webhook.engine.target import KindPattern, Target
from webhook.kube.prediction import Prediction
from webhook.kube.subresources import WHOLE_OBJECT
from webhook.kube.workloads import CONTAINER_LISTS, POD_PATHS


class Plan(Struct, eq=False):
    """The rules for one `Target`."""

    target: Target
    rules: tuple[Rule, ...]
    pod_path: Path | None
    #: For each rule that names the target, its check with its match in front.
    steps: tuple[tuple[Rule, Check], ...]
    #: Turns the template into its pod, if the rules read anything in which the two differ.
    prediction: Prediction | None
    #: The rules that read other objects, as data or through what those add to that pod, each with their sources.
    sources: dict[Rule, set[Source]] = {}
    #: The other rules, which decide a write to this subresource as an update of the object itself if it changes one of
    #: the fields that they are listed with.
    indirect: "tuple[tuple[frozenset[Path], Plan], ...]" = ()

    def reads_of(self, rule: Rule) -> list[Path]:
        """What a rule reads, as paths from the top of the object."""
        starts = {"object": (), "pod": self.pod_path, "namespaceObject": () if self.target.is_namespace else None}
        return [(*start, *path[1:]) for path in rule.reads if (start := starts[str(path[0])]) is not None]

    def reads(self) -> set[Path]:
        """All of an object that deciding looks at, apart from `Request.whole_objects`."""
        paths = {path for rule, _ in self.steps for path in self.reads_of(rule)}
        for fields, _ in self.indirect:
            paths |= {REPLICAS, *fields}
        # What exceptions match on, what the update rule asks first, and what names a finding's container.
        paths |= {("metadata", key) for key in ("name", "generateName", "labels", "deletionTimestamp")}
        if self.pod_path is not None:
            paths.add((*self.pod_path, "metadata", "labels"))
            spec = (*self.pod_path, "spec")
            paths |= {(*spec, key, EACH_ITEM, field) for key in CONTAINER_LISTS for field in ("name", "image")}
            if any(path[: len(spec) + 1] == (*spec, "volumes") for path in paths):
                paths.add((*spec, "volumes", EACH_ITEM, "image", "reference"))
        return paths | self.prediction.reads if self.prediction else paths

    def partial_steps(self) -> list[tuple[Rule, Check]]:
        """What runs in place of `steps` on a request with unknown values."""
        own = {rule: step_for(rule, rule.check_partial, self.target) for rule, _ in self.steps if rule.check_partial}
        return [(rule, own.get(rule) or partial(self._if_known, rule, check)) for rule, check in self.steps]

    def _if_known(self, rule: Rule, check: Check, request: Request) -> Sequence[Finding] | None:
        """Run a rule that has no `check_partial`, unless anything that it reads is unknown."""
        for path in sorted(self.reads_of(rule), key=repr):
            for _, value in expand(request.subject, path):
                if unknown := find_unknown(value):
                    return [unknown_finding(rule, unknown)]
        new, old = without_unknowns(request.object), without_unknowns(request.old_object)
        known = request.replace(object=new, old_object=old, partial=False)
        known.find_pod(self.pod_path, self.prediction)
        return check(known)


def step_for(rule: Rule, check: Check, target: Target) -> Check:
    """One of a rule's checks as it runs for a target: behind its match, and only on the version that it reads."""
    wanted = structs.replace(target, version=rule.scope.version_for(target))

    def unconverted(request: Request) -> None:
        hint = f"the rule reads {wanted.api_version}: write the object in that version, or name its own in the policy"
        raise UnknownError(f"the object as {wanted.api_version}", hint)

    return guarded(rule, check if wanted == target else unconverted)


def pod_path_of(target: Target, custom_workloads: Iterable[tuple[KindPattern, Path]]) -> Path | None:
    """Where the object of a request has its pod or pod template. None if it has neither."""
    if target.subresource not in WHOLE_OBJECT:
        return None
    custom = (path for kind, path in custom_workloads if kind.matches(target))
    return POD_PATHS.get((target.group, target.kind), next(custom, None))


def guarded(rule: Rule, check: Check) -> Check:
    """Wrap a check so that it runs only on the requests that the rule's match lets through."""
    applies = rule.scope.applies
    if applies is None:
        return check

    def run(request: Request) -> Sequence[Finding] | None:
        try:
            if not applies(request):
                return ()
        except UnknownError as doubt:
            # Whether a rule applies does not matter when it would find nothing.
            try:
                findings = check(request)
            except Exception:
                raise doubt from None
            return findings and [finding.doubted(doubt) for finding in findings]
        return check(request)

    return run
