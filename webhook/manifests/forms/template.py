"""An unrendered Jinja manifest as partial objects. Nothing in it is rendered or run."""

import re
from bisect import bisect_left
from typing import Final

from msgspec import structs

from webhook.base.data import JSON, OTHER_KEYS, Path, Unknown, children, expand
from webhook.base.errors import InputError, Problem
from webhook.documents import Chunk, Document, split
from webhook.documents.from_yaml import parse_yaml
from webhook.documents.source import SourceText, Span, Spans
from webhook.kube.kinds import split_api_version
from webhook.kube.schema.decode import SchemaProblem, conform, is_built_in
from webhook.kube.workloads import POD_PATHS
from webhook.manifests.forms.jinja_text import MARK, Branch, Skeleton, skeleton_of
from webhook.manifests.manifest import Manifest, NotAnObjectError
from webhook.manifests.objects import find_objects

_RENDER: Final = "render the template and check the result"
_TAG = re.compile(r"\{[{%]").search
_SURE_SIGN = re.compile(r"^[ \t]*\{[%#]|^\{\{|\.(?:Values|Release|Chart)\.", re.MULTILINE).search
#: These fields of a workload hold text for another program, which may have templates of its own.
_FREE_TEXT: Final = frozenset({"annotations", "args", "command", "env"})


def needs_rendering(chunk: Chunk) -> bool:
    """Whether a chunk is a template. Alert rules and policies also hold braces, but meant for another program."""
    try:
        documents = chunk.documents()
    except InputError as error:
        lines = chunk.text.split("\n")
        *before, at = lines[: error.problems[0].line - chunk.line + 1]
        return bool(_SURE_SIGN(chunk.text) or _TAG(at) or "".join(before[-1:]).lstrip().startswith("{{"))
    return any(_cannot_be_literal(found) for d in documents for found in find_objects(d) if type(found) is Manifest)


def _cannot_be_literal(manifest: Manifest) -> bool:
    """Whether an object has a tag where no stored object could, such as in its name or in place of a number."""
    value = manifest.value
    problems: list[SchemaProblem] = []
    conform(value, problems)
    paths: list[Path] = [("metadata", key) for key in ("name", "namespace", "labels")]
    paths += [problem.path for problem in problems]
    pod_path = POD_PATHS.get((split_api_version(value["apiVersion"])[0], value["kind"]))
    if pod_path is not None and is_built_in(value):
        paths.append(("spec",))
    return any(_has_tag(found) for path in paths for _, found in expand(value, path))


def _has_tag(value: JSON) -> bool:
    if type(value) is dict:
        return any(_TAG(key) or (key not in _FREE_TEXT and _has_tag(item)) for key, item in value.items())
    return any(map(_has_tag, value)) if type(value) is list else type(value) is str and bool(_TAG(value))


def read_template(chunk: Chunk) -> list[Manifest | InputError]:
    skeleton = skeleton_of(SourceText(chunk.text, chunk.file, chunk.line))
    found: list[Manifest | InputError] = []
    inserted = sorted(skeleton.insertions)
    unplaced = set(inserted)
    for part in split("\n".join(skeleton.lines) + "\n", chunk.file):
        source = SourceText(part.text, part.file, part.line)
        try:
            parsed = parse_yaml(source, False, True)
        except InputError as error:
            help = f"it is not YAML with its tags taken out; {_RENDER}"
            raise InputError(structs.replace(error.problems[0], help=help, source="")) from None
        first = part.line - 1
        lines = inserted[bisect_left(inserted, first) : bisect_left(inserted, first + part.text.count("\n"))]
        for value, place in parsed:
            if value is not None:
                unplaced.difference_update(lines)
                document = Document(
                    _UnknownMarker(skeleton, source).make(value, place, lines), part.file, source, place
                )
                found += find_objects(document, "template")
    # These are strays: errors in a file that has objects, while a file with none may be a template of anything.
    message = "the template inserts a whole document here"
    return found + [NotAnObjectError(Problem(message, _RENDER, chunk.file, line + 1)) for line in sorted(unplaced)]


class _UnknownMarker:
    """In one parsed skeleton, puts an unknown in place of all that depends on the template's variables."""

    def __init__(self, skeleton: Skeleton, source: SourceText) -> None:
        self.skeleton = skeleton
        self.source = source
        #: By path, the line of each insertion that can land there.
        self.inserted_at: dict[Path, list[int]] = {}
        #: By path, the lines and keys of its members, in the order of the text.
        self.starts: dict[Path, tuple[list[int], list[str | int]]] = {}

    def make(self, value: JSON, place: Span, insertions: list[int]) -> JSON:
        """The partial value of a document. `insertions` are its lines that insert YAML."""
        if type(value) is not dict:
            return value
        members = self.members(place)
        for line in insertions:
            self.place_insertion(value, place, line)
        # An object that is in a block as a whole is checked as if the block were taken.
        anchors = [self.branch(members[key][0]) for key in ("apiVersion", "kind", "metadata", "spec") if key in members]
        result = self.walk(value, place, (), min(anchors, key=len, default=()))[0]
        if type(result) is Unknown:
            return {"kind": result, "metadata": result}
        if type(items := result.get("items")) is list:
            for index, item in enumerate(items):
                _rebase(item, ("items", index))
        return result

    def line(self, index: int) -> int:
        return self.source.line_at(index) - 1

    def column(self, index: int) -> int:
        return index - self.source.text.rfind("\n", 0, index) - 1

    def branch(self, index: int) -> Branch:
        return self.skeleton.branches[self.line(index)]

    def unknown(self, path: Path, line: int) -> Unknown:
        return Unknown(path, f"the template decides it, on line {line + 1}; {_RENDER}")

    def members(self, place: Span) -> Spans:
        return place[3] if type(place[3]) is dict else {}

    def place_insertion(self, value: JSON, place: Span, line: int) -> None:
        """Notes each map, list or scalar that the YAML inserted at `line` could become part of."""
        column = self.skeleton.insertions[line]
        path: Path = ()
        around, fitting = [], []
        while True:
            members = self.members(place)
            if path not in self.starts:
                ordered = sorted(members, key=lambda key: members[key][0])
                self.starts[path] = [self.line(members[key][0]) for key in ordered], ordered
            lines, keys = self.starts[path]
            if not members:
                # The insertion may supply an empty value, or continue a string.
                least = self.column(place[0]) if value is None else self.column(place[0]) + 1
                deeper = column is None or column >= least
                if deeper and (value is None or (column is not None and type(value) is str)):
                    fitting.append(path)
                break
            around.append(path)
            if column == self.column(place[1]):
                fitting.append(path)
            if not (before := bisect_left(lines, line)):
                break
            key = keys[before - 1]
            value, place, path = value[key], members[key], (*path, key)
        for path in fitting if fitting and column is not None else around + fitting:
            self.inserted_at.setdefault(path, []).append(line)

    def walk(self, value: JSON, place: Span, path: Path, around: Branch) -> tuple[JSON, set[Branch]]:
        """The value with its unknowns, and the branches that its lines lie in. `around` is taken for granted."""
        first = self.line(place[1])
        if not self.members(place):
            last = self.line(max(place[1], place[2] - 1))
            seen = {self.skeleton.branches[n] for n in range(first, last + 1) if self.skeleton.lines[n]}
            varies = any(not _within(around, branch) for branch in seen) or (type(value) is str and MARK in value)
            return self.unknown(path, first) if varies or path in self.inserted_at else value, seen
        seen = set()
        result: dict[JSON, JSON] = {}
        ambiguous = False
        for key, member in self.members(place).items():
            branch = self.branch(member[0])
            # Like whole objects, the items of a List are checked as if their blocks were taken.
            conditional = not _within(around, branch) and path != ("items",)
            item, below = self.walk(value[key], member, (*path, key), max(around, branch, key=len))
            # Lines after a block may be nested under a key inside it. They get another parent if it is not taken.
            ambiguous |= conditional and any(not _within(other, branch) for other in below)
            seen |= below | {branch}
            if type(key) is str and MARK in key:
                result[OTHER_KEYS] = self.unknown(path, self.line(member[0]))
            else:
                result[key] = self.unknown((*path, key), self.line(member[0])) if conditional else item
        if ambiguous:
            return self.unknown(path, first), seen
        inserted = self.inserted_at.get(path)
        if type(value) is dict:
            return result | ({OTHER_KEYS: self.unknown(path, inserted[0])} if inserted else {}), seen
        items = [*result.values()]
        if inserted:
            # The items after the insertion keep their indexes, so that their lines can be found.
            items.append(self.unknown(path, inserted[0]))
        return items, seen


def _within(inner: Branch, outer: Branch) -> bool:
    """Whether `outer` is taken whenever `inner` is."""
    return inner[: len(outer)] == outer


def _rebase(value: JSON, prefix: Path) -> None:
    """Makes the paths of the unknowns in a List's item start at the item."""
    if type(value) is Unknown:
        value.path = value.path[len(prefix) :]
    for _, child in children(value):
        _rebase(child, prefix)
