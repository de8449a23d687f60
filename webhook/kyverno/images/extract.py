"""The images of an object: those of its containers, or those that a rule's `imageExtractors` point to."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from webhook.base.data import JSON, Path, children, dig, format_path
from webhook.documents.place import Place
from webhook.expr.errors import EvaluationError
from webhook.kube.image import Image, parse_image
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.kyverno.images import model
from webhook.kyverno.variables.images import describe_image, pod_path_by_kind
from webhook.kyverno.variables.scope import NameScope, RuleState
from webhook.kyverno.variables.templates import bare_query


class FoundImage(Struct, frozen=True):
    path: Path
    #: As a runtime pulls it.
    image: Image
    #: The `image` variable.
    described: Mapping[str, str]
    #: False if an expression made it from the field, which so cannot be given a digest.
    pinnable: bool
    #: An update leaves it as it was.
    unchanged: bool

    @property
    def reference(self) -> str:
        """Kyverno's spelling, which has no tag if there is a digest."""
        return self.described["reference"]


class _Extractor:
    def __init__(self, written: model.Extractor, scope: NameScope, place: Place) -> None:
        self.steps = [step.strip() for step in written.path.split("/") if step.strip()]
        self.steps += [written.value] if written.value else []
        if not self.steps:
            raise place.at("path").error("the path names no field")
        self.key, text = written.key, written.jmes_path
        self.query = bare_query(text, scope, place.at("jmesPath"), detached=True) if text else None

    def fields(self, value: JSON, path: Path = ()) -> Iterator[tuple[Path, JSON]]:
        if len(path) == len(self.steps):
            yield path, value
        elif value is not None:
            step = self.steps[len(path)]
            if type(value) is not dict and (step != "*" or type(value) is not list):
                raise EvaluationError(f"{format_path(path)} does not fit the path of an image extractor")
            for key, child in children(value) if step == "*" else [(step, dig(value, (step,)))]:
                yield from self.fields(child, (*path, key))


class ImageFinder:
    def __init__(self, extractors: Mapping[str, Sequence[model.Extractor]], scope: NameScope, place: Place) -> None:
        self._by_kind = {
            kind: [_Extractor(each, scope, place.at(kind, index)) for index, each in enumerate(listed)]
            for kind, listed in extractors.items()
        }
        scope.needs.reads.add(("images",))  # The containers' names and images, as for that variable.
        reads = scope.needs.of_object
        for kind, listed in self._by_kind.items():
            if not listed:
                raise place.at(kind).error("there are no extractors for this kind")
            reads |= {("object", *each.steps[: [*each.steps[:-1], "*"].index("*")]) for each in listed}

    def images(self, state: RuleState) -> list[FoundImage]:
        request, found = state.request, []
        old = request.old_object if request.target.operation == "UPDATE" else None
        had = {(holder, text) for _, holder, text, _ in self._texts(old, state)} if old else set()
        for path, holder, text, pinnable in self._texts(request.subject, state):
            unchanged = (holder, text) in had
            try:
                image = parse_image(text).normalized()
            except ValueError as error:
                if unchanged:
                    continue
                raise EvaluationError(f"{format_path(path)} is {error}") from None
            found.append(FoundImage(path, image, describe_image(text), pinnable, unchanged))
        return found

    def _texts(self, resource: JSON, state: RuleState) -> Iterator[tuple[Path, object, str, bool]]:
        """The path of each image, what tells its holder from the others, its text, and whether that is the field's."""
        if extractors := self._by_kind.get(state.request.target.kind):
            for number, extractor in enumerate(extractors):
                for path, value in extractor.fields(resource):
                    if type(value) is str and value.strip():
                        text = extractor.query.evaluate(state, value) if extractor.query else value
                        if type(text) is not str:
                            raise EvaluationError("the jmesPath of an image extractor must give a string")
                        holder = str(dig(resource, (*path[:-1], extractor.key))) if extractor.key else path
                        yield path, (number, holder), text, text == value
        elif (pod_path := pod_path_by_kind(state.request)) is not None:
            for key in CONTAINER_LISTS:
                for index, container in children(dig(resource, (*pod_path, "spec", key))):
                    if type(text := dig(container, ("image",))) is str and text.strip():
                        yield (*pod_path, "spec", key, index, "image"), (key, str(container.get("name"))), text, True
