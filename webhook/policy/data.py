"""A policy's `data` names: what each declares, and the code behind it, which searches an index wherever it can."""

from collections.abc import Callable, Sequence

from webhook.base.data import JSON, Object, type_name
from webhook.documents.place import Place
from webhook.engine.display import describe_error
from webhook.engine.lookups import Source
from webhook.engine.request import Request
from webhook.engine.store import Listing
from webhook.expr import calls
from webhook.expr.budget import Context
from webhook.expr.compile import compile_tree
from webhook.expr.emitter import Value
from webhook.expr.errors import DATA_ERRORS, EvaluationError
from webhook.expr.functions.library import identity_of
from webhook.expr.generator import Generator, Virtual
from webhook.expr.indexes import UNSURE, Index, Keys, meaning_of, probes, shared_index
from webhook.expr.tree import Node
from webhook.expr.values import types_of
from webhook.kube.kinds import NAMESPACED
from webhook.policy.expression import FUNCTIONS, Expression
from webhook.policy.match import parse_kind
from webhook.policy.model import Data


def index_by_of(data: Data, place: Place) -> Expression | None:
    if not data.index_by:
        return None
    if data.object_name:
        raise place.at("indexBy").error('"indexBy" needs a list, and "objectName" gives one object', key=True)
    return Expression.parse(data.index_by, place.at("indexBy"), f'data "{data.name}"')


def source_of(data: Data, place: Place) -> Source:
    kind = parse_kind(data.kind, place.at("kind"), versioned=False)
    if "*" in kind.kind + kind.group or kind.subresource:
        message = "data needs one kind, with its group if it is custom"
        raise place.at("kind").error(message, "such as Gateway.example.com")
    if data.object_name and not data.namespace and NAMESPACED.get((kind.group, kind.kind)):
        raise place.at("objectName").error(f'a {kind.kind} with "objectName" needs "namespace" too', key=True)
    return Source(kind.group, kind.kind, data.namespace, data.object_name)


class ListedData:
    """A name for the list of a source's objects. `used` is told of each index that generated code searches."""

    def __init__(self, source: Source, used: Callable[[Index], object]) -> None:
        self._source, self._used = source, used

    def generate(self, generator: Generator) -> Virtual:
        out, me = generator.out, generator.out.bind(self)
        # Wherever the name is reached, data that cannot be read is an error, even if nothing is taken from it.
        out.once((me, "listing"), f"{me}.listing(r)")

        def whole() -> Value:
            return out.once((me, "whole"), f"{me}.whole(r)", types_of("array"))

        def narrowed(condition: Node) -> Value:
            found = probes(condition, generator.functions)
            if not found:
                return whole()
            for probe in found:
                self._used(probe.index)
            wanted = out.name()
            with out.block("try"):
                for node in dict.fromkeys(node for probe in found for node in probe.provided):
                    generator.value(node)
                out.line(f"{wanted} = [{', '.join(generator.value(probe.wanted).code for probe in found)}]")
            with out.block("except Exception"):
                out.line(f"{wanted} = None")  # A scan raises it again, if any object takes the filter that far.
            search = f"{me}.search(r, {out.bind([probe.index for probe in found])}, {wanted})"
            return out.assign(f"{search} if {wanted} else {me}.whole(r)", types_of("array"))

        return Virtual(lambda key: out.constant(None), whole, narrowed=narrowed)

    def listing(self, request: Request) -> Listing:
        """All the rules of a decision see a source at the same moment."""
        listing: Listing | None = request.memo.get((Listing, self._source))
        if listing is None:
            listing = request.memo[Listing, self._source] = request.lookups.objects(self._source)
        return listing

    def whole(self, request: Request) -> list[Object]:
        objects: list[Object] | None = request.memo.get((list, self._source))
        if objects is None:
            objects = request.memo[list, self._source] = self.listing(request).all()
        if self not in request.memo:
            request.spend(len(objects))
            request.memo[self] = True
        return objects

    def search(self, request: Request, indexes: Sequence[Index], wanted: Sequence[JSON]) -> list[Object]:
        """A part of the list that has every object that each index files under its wanted value."""
        keys = [(identity_of(request, value), UNSURE) for value in wanted]
        objects = self.listing(request).search(zip(indexes, keys, strict=True))
        request.spend(len(objects))
        return objects


class IndexedData:
    """A name with `indexBy`: a map from each key to the list of the objects that have it."""

    def __init__(self, source: Source, index_by: Expression, used: Callable[[Index], object]) -> None:
        self._listed, self._owner, self._used = ListedData(source, used), index_by.owner, used
        self._index = shared_index(("indexBy", meaning_of(index_by.tree)), _declared_keys(index_by))

    def generate(self, generator: Generator) -> Virtual:
        out, me = generator.out, generator.out.bind(self)
        out.once((me, "listing"), f"{out.bind(self._listed)}.listing(r)")

        def member(key: Value) -> Value:
            self._used(self._index)
            return out.assign(f"{me}.member(r, {key.code})", types_of("array|null"))

        def whole() -> Value:
            return out.once((me, "whole"), f"{me}.whole(r)", types_of("object"))

        return Virtual(lambda key: member(out.constant(key)), whole, member=member)

    def member(self, request: Request, key: JSON) -> JSON:
        """What lookup() gives for the whole map."""
        wanted = key if type(key) is str else None
        candidates = self._listed.search(request, [self._index], [wanted])
        found = [obj for obj in candidates if wanted in self._keys(request, obj)]
        return (found or None) if type(key) is str else calls.invoke(request, FUNCTIONS["lookup"], [{}, key])

    def whole(self, request: Request) -> dict[str, list[Object]]:
        by_key: dict[str, list[Object]] | None = request.memo.get(self)
        if by_key is None:
            by_key = {}
            for obj in self._listed.whole(request):
                for key in dict.fromkeys(self._keys(request, obj)):
                    by_key.setdefault(key, []).append(obj)
            request.memo[self] = by_key
        return by_key

    def _keys(self, request: Request, obj: Object) -> Sequence[JSON]:
        try:
            return self._index.keys(request, obj)
        except DATA_ERRORS as error:
            name = "/".join(filter(None, map(obj["metadata"].get, ("namespace", "name"))))
            message = f'{self._owner}: indexBy fails for {obj["kind"]} "{name}": {describe_error(error)}'
            raise EvaluationError(message) from None


def _declared_keys(index_by: Expression) -> Keys:
    with index_by.blamed():
        for node in index_by.tree.walk():
            if node.type == "function_expression" and node.value == "root":
                raise node.error("indexBy can read only the object", "test the request in a filter after lookup()")
        evaluate = compile_tree(index_by.tree, FUNCTIONS)

    def keys(context: Context, obj: JSON) -> list[str]:
        value = evaluate(context, obj)
        found = [key for key in (value if type(value) is list else [value]) if key is not None]
        context.spend(len(found))
        for key in found:
            if type(key) is not str:
                raise EvaluationError(f"a key must be a string, and got {type_name(key)}", "invalid-type")
        return found

    return keys
