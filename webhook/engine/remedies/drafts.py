"""Turns a remedy's edits into changes to an object as it is written, and tells which replace an author's value."""

from collections.abc import Callable, Iterator, Sequence
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from webhook.base.changes import Change, ChangeError, applied, in_order, removes_an_item, same
from webhook.base.data import JSON, Object, Path, Unknown, children, dig, find_unknown, format_path
from webhook.engine.containers import container_path, values_at
from webhook.engine.request import Request
from webhook.engine.rule import Edit
from webhook.kube.conflicts import INHERITED

#: Why a finding is left as it is.
Reason: TypeAlias = Literal[
    "no-remedy",
    "overwrite",
    "no-param",
    "no-value",
    "unknown",
    "not-written",
    "exception",
    "invalid",
    "breaks",
    "ineffective",
    "error",
]
_ACCOUNT_NAME: Final = ("spec", "serviceAccountName")


class Held(Exception):
    """A remedy is not applied. The text says why, and shows no value of the object."""

    def __init__(self, reason: Reason, why: str) -> None:
        super().__init__(why)
        self.reason = reason


class Drafted(Struct):
    """The changes that one remedy comes to."""

    changes: list[Change] = []
    cautions: list[str] = []
    #: The author's fields that the changes replace, override or remove.
    replaced: list[Path] = []
    #: Those that a `set` would have replaced, and that were kept.
    kept: list[Path] = []


class Draft:
    """An object on its way to being remedied. With `keep`, a `set` leaves a value of the author's as it is.

    `request` is the request for `written`. `defaulted` says that a value of `written` is not the author's.
    """

    def __init__(self, request: Request, written: Object, defaulted: Callable[[Path], bool], keep: bool) -> None:
        self._request, self._defaulted, self._keep = request, defaulted, keep
        self._written = self._value = written
        self._changes: list[Change] = []
        #: Items leave their lists last, so that the paths of other findings hold until then.
        self._leaving: set[Path] = set()

    def add(self, edits: Sequence[Edit]) -> Drafted:
        """Make the edits of one remedy. Raises `Held`."""
        drafted = Drafted()
        for edit in edits:
            count = len(drafted.changes)
            for change in self._changes_for(edit, drafted):
                self._make(change)
                drafted.changes.append(change)
            if edit.caution and len(drafted.changes) > count:
                drafted.cautions.append(edit.caution)
        return drafted

    def finish(self) -> tuple[Object, list[Change]]:
        """The new object, and the series of changes that leads to it."""
        removals = in_order(Change("remove", path) for path in self._leaving)
        return applied(self._value, removals), [*self._changes, *removals]

    def _make(self, change: Change) -> None:
        if removes_an_item(change):
            self._leaving.add(change.path)
            return
        try:
            self._value = applied(self._value, [change])
        except ChangeError as error:
            raise Held("error", str(error)) from None
        self._changes.append(change)

    def _changes_for(self, edit: Edit, drafted: Drafted) -> Iterator[Change]:
        path, old = edit.path, self._at(edit.path)
        needed = path
        while edit.op != "remove" and needed and type(needed[-1]) is not int:
            needed = needed[:-1]  # Maps are made as they are needed, but not the items of lists.
        if dig(self._value, needed) is None and self._is_added(needed):
            raise Held("not-written", f"{format_path(needed)} is added by Kubernetes, not written in the object")
        if edit.op == "remove":
            if old is not None:
                drafted.replaced += [] if self._defaulted(path) else [path]
                yield Change("remove", path)
        elif edit.value is None:
            if edit.op == "add" or old is None or not self._keep:
                if edit.param:
                    raise Held("no-param", f'the param "{edit.param}" gives no value for {format_path(path[-1:])}')
                raise Held("no-value", f"the remedy gives no value for {format_path(path)}")
            drafted.kept.append(path)
        elif edit.op == "set":
            yield from self._set(path, edit.value, drafted)
        else:
            yield from self._add(path, edit.value, drafted)

    def _add(self, path: Path, item: JSON, drafted: Drafted) -> Iterator[Change]:
        items = dig(self._value, path)
        if items is None:
            # A default such as a NetworkPolicy's `policyTypes` ends once the list is written. A pod's are appended.
            items = (dig(self._request.subject, path) if self._request.pod_path is None else None) or []
            yield from (Change("insert", (*path, index), each) for index, each in children(items))
        if type(items) is not list:
            raise Held("error", f"cannot add to {format_path(path)}, which is not a list")
        if (index := _index_of(item, items)) is not None:
            yield from self._set((*path, index), item, drafted)
        elif self._may_replace(self._inherited(path), drafted):
            yield Change("insert", (*path, len(items)), item)

    def _set(self, path: Path, value: JSON, drafted: Drafted) -> Iterator[Change]:
        """The changes that give a field a value. A map is merged into the one that is there."""
        old = dig(self._value, path)
        if type(value) is dict and (type(old) is dict or (old is None and value)):
            for key, member in value.items():
                yield from self._set((*path, key), member, drafted) if member is not None else ()
        elif not same(self._at(path), value):
            authored = self._inherited(path, value) if old is None or self._defaulted(path) else path
            if self._may_replace(authored, drafted):
                yield Change("set", path, value)

    def _may_replace(self, authored: Path, drafted: Drafted) -> bool:
        if authored:
            (drafted.kept if self._keep else drafted.replaced).append(authored)
        return not (authored and self._keep)

    def _inherited(self, path: Path, value: JSON = None) -> Path:
        """The author's field that stands in for an absent one, such as the pod's setting, unless it agrees."""
        pod, container = self._request.pod_path or (), container_path(self._request, path)
        rest = path[len(container) :]
        if container and rest[:2] in INHERITED and dig(self._value, (*container, *rest[:2])) is None:
            setting, counterpart = (*pod, "spec", *rest[:2]), (*pod, "spec", *rest)
        elif path == (*pod, *_ACCOUNT_NAME):
            setting = counterpart = (*pod, "spec", "serviceAccount")
        else:
            return ()
        if self._at(setting) is None or self._defaulted(setting):
            return ()
        return () if value is not None and same(dig(self._value, counterpart), value) else setting

    def _at(self, path: Path) -> JSON:
        value = dig(self._value, path)
        unknown: Unknown | None = find_unknown(value) if self._request.partial else None
        if unknown:
            raise Held("unknown", f"{format_path(path)} is not known")
        return value

    def _is_added(self, path: Path) -> bool:
        """Whether the rules saw a value that is not written."""
        return dig(self._written, path) is None and any(each is not None for each in values_at(self._request, path))


def _index_of(item: JSON, items: list[JSON]) -> int | None:
    """Where a list has an item already: one of the same name, or else an equal one."""
    name = dig(item, ("name",)) if type(item) is dict and "mountPath" not in item else None
    return next(
        (at for at, each in enumerate(items) if same(each, item) or (name and dig(each, ("name",)) == name)), None
    )
