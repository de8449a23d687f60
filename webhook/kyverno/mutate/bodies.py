"""The body of a mutate rule: one patch, or a `foreach` whose patches accumulate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import TypeAlias

from msgspec import UNSET, structs, to_builtins

from webhook.base.changes import same
from webhook.base.data import JSON, Object, Path, dig
from webhook.documents.place import Place
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.standard import weigh
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS
from webhook.kyverno.mutate.anchors import Unmet, compile_patch, has_anchors, patch_reads, picked_by_name
from webhook.kyverno.mutate.json_patch import apply_operations
from webhook.kyverno.mutate.merge import merge_patch, schema_of
from webhook.kyverno.mutate.patch_text import PatchText
from webhook.kyverno.mutate.series import joined, narrowed
from webhook.kyverno.validate.conditions import ConditionBlock
from webhook.kyverno.variables.context import declare
from webhook.kyverno.variables.queries import BoundQuery
from webhook.kyverno.variables.scope import NameScope, RuleState
from webhook.kyverno.variables.templates import ValueTemplate

#: Gives the new object, or the very one that it was given if it changes nothing. Raises one of `FAULTS`.
MutateBody: TypeAlias = Callable[[Object, RuleState], Object]
_Holder: TypeAlias = model.MutateRule | model.MutateEach


@contextmanager
def failing_as(opening: str) -> Iterator[None]:
    """Open the message of any fault as Kyverno does."""
    try:
        yield
    except FAULTS as error:
        raise EvaluationError(f"{opening}: {error}") from None


def compile_body(holder: _Holder, scope: NameScope, place: Place) -> MutateBody:
    """`place` is that of the rule, or of the entry of a `foreach`."""
    body, within = (holder.mutate, ("mutate",)) if isinstance(holder, model.MutateRule) else (holder, ())
    if sum((body.patch_strategic_merge is not None, bool(body.patches_json6902), bool(body.foreach))) != 1:
        raise place.at(*within).error("exactly one of patchStrategicMerge, patchesJson6902 and foreach is needed")
    if body.foreach:
        loops = [_Loop(each, scope, place.at(*within, "foreach", n)) for n, each in enumerate(body.foreach)]
        return partial(_run_loops, loops)
    if body.patches_json6902:
        patch = _json_patch(body.patches_json6902, scope, place.at(*within, "patchesJson6902"))
    else:
        patch = _StrategicMerge(body.patch_strategic_merge, scope, place, (*within, "patchStrategicMerge"))
    others = _other_variables(holder, scope, place) if isinstance(holder, model.MutateRule) else None
    if others is None or others.constant:
        return patch

    def run(resource: Object, state: RuleState) -> Object:
        with failing_as("variable substitution failed"):
            others.values(state)
        return patch(resource, state)

    return run


def _checked(resource: Object, patched: JSON) -> Object:
    """What a body gives for the result of its patch."""
    if type(patched) is not dict or not patched.get("kind"):
        raise EvaluationError("failed to patch resource: the patch leaves no object with a kind")
    return resource if same(resource, patched) else patched


def _other_variables(rule: model.MutateRule, scope: NameScope, place: Place) -> ValueTemplate:
    """Outside a `foreach`, Kyverno fills in even the context entries and the conditions that it had no need of."""
    parts = {"context": to_builtins(rule.context)}
    if isinstance(rule.preconditions, model.Conditions) and rule.preconditions.any:
        parts["preconditions"] = {"any": [None, *to_builtins(rule.preconditions.any[1:])]}
    return ValueTemplate(parts, scope, place)


class _StrategicMerge:
    """A `patchStrategicMerge`, which is at `within` below `place`."""

    def __init__(self, patch: JSON, scope: NameScope, place: Place, within: Path) -> None:
        if type(patch) is not dict and not (type(patch) is str and "{{" in patch):
            raise place.at(*within).error("a patchStrategicMerge must be a map")
        # `{{@}}` goes by the path from the rule or the entry.
        for step in reversed(within):
            patch = {step: patch}
        self._template = ValueTemplate(patch, scope, place)
        skeleton = dig(self._template.skeleton, within)
        scope.needs.of_object.update(("object", *path) for path in patch_reads(skeleton))
        self._resolve, self._has_anchors = compile_patch(skeleton), has_anchors(skeleton)
        self._picked = picked_by_name(skeleton)

    def __call__(self, resource: Object, state: RuleState) -> Object:
        return self._patched(resource, self._filled(state))

    def for_each(self, resource: Object, elements: Iterable[RuleState], state: RuleState) -> Object:
        """The object after the patch for each element of a loop."""
        states = [*map(self._filled, elements)]
        views = self._views(resource, states)
        if views is None:
            return reduce(self._patched, states, resource)
        patches = (patch for patch in map(self._plain, views, states) if patch is not UNSET)
        for patch in joined(patches, schema_of(resource)):
            resource = self._merged(resource, patch, state)
        return resource

    def _views(self, resource: Object, states: Sequence[RuleState]) -> Iterable[Object] | None:
        """What each element's anchors need to see of the object. None if that includes other elements' patches."""
        if self._picked:
            path, name = self._picked
            return narrowed(resource, path, [state.slots[name.index] for state in states])
        return None if self._has_anchors else [resource] * len(states)

    def _filled(self, state: RuleState) -> RuleState:
        """The state, with the values of the patch's variables."""
        if not self._template.constant:
            with failing_as("variable substitution failed"):
                state.slots = self._template.values(state)
            weigh(state.request, state.slots)
        return state

    def _patched(self, resource: Object, state: RuleState) -> Object:
        return self._merged(resource, self._plain(resource, state), state)

    def _plain(self, resource: Object, state: RuleState) -> JSON:
        """The patch with its anchors resolved, or UNSET if nothing is left of it."""
        with failing_as("failed to patch resource"):
            try:
                return self._resolve(resource, state)
            except Unmet:
                return UNSET

    def _merged(self, resource: Object, plain: JSON, state: RuleState) -> Object:
        with failing_as("failed to patch resource"):
            patched = resource if plain is UNSET else merge_patch(resource, plain, state.request)
        return _checked(resource, patched)


def _json_patch(text: str, scope: NameScope, place: Place) -> MutateBody:
    patch = PatchText(text, scope, place)
    scope.needs.of_object.add(("object",))

    def run(resource: Object, state: RuleState) -> Object:
        with failing_as("variable substitution failed"):
            operations = patch.operations(state)
        with failing_as("failed to patch resource"):
            patched = apply_operations(resource, operations, state.request)
        return _checked(resource, patched)

    return run


class _Loop:
    """One entry of a `foreach`. Unlike in validation, any error ends the rule."""

    def __init__(self, entry: model.MutateEach, scope: NameScope, place: Place) -> None:
        self._items = BoundQuery(entry.items.strip(), {}, scope, place.at("list"))
        inner = declare(entry.context, structs.replace(scope, depth=scope.depth + 1), place.at("context"))
        self._preconditions = ConditionBlock(entry.preconditions, inner, place.at("preconditions"))
        self._body = compile_body(entry, inner, place)
        # A merge moves the item that it names to the front, so going backwards keeps the order of the list.
        self._descends = entry.order == "Descending" if entry.order else entry.patch_strategic_merge is not None

    def run(self, resource: Object, state: RuleState) -> Object:
        if isinstance(self._body, _StrategicMerge):
            return self._body.for_each(resource, self._elements(state), state)
        return reduce(self._body, self._elements(state), resource)

    def _elements(self, state: RuleState) -> Iterator[RuleState]:
        """The state for each element that meets the preconditions."""
        with failing_as("failed to evaluate list"):
            listed = self._items.evaluate(state)
        elements = list(enumerate(listed if type(listed) is list else [listed]))
        state.request.spend(20 * len(elements))
        for index, element in reversed(elements) if self._descends else elements:
            if element is not None:
                inner = state.enter(element, index, scoped=False)
                if preconditions_hold(self._preconditions, inner):
                    yield inner


def preconditions_hold(preconditions: ConditionBlock, state: RuleState) -> bool:
    if preconditions.empty:
        return True
    with failing_as("failed to evaluate preconditions"):
        return preconditions.held(state) is not None


def _run_loops(loops: Sequence[_Loop], resource: Object, state: RuleState) -> Object:
    """Patches see each other's output at once, but `request.object` does so only after each entry."""
    for loop in loops:
        patched = loop.run(resource, state)
        if not same(resource, patched):
            resource, variables = patched, state.root()
            state.variables = {**variables, "request": {**variables["request"], "object": patched}}
    return resource
