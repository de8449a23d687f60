"""Follows an expression with types in place of values.

`expr.reads` follows paths, and must take in every path that a value may have come from. This must know when a value
can be nothing else, and must forget all it knows when it may be. A step that cannot work gives `ANY`, so that the
checks find one mistake only once.
"""

from typing import Final

from webhook.expr.functions.function import Flow
from webhook.expr.tree import CHAINS, Node
from webhook.lint.types.functions import call_works, result_of
from webhook.lint.types.values import ANY, BOOLEAN, NULL, TypeUnion, list_of, of_data, one, union
from webhook.policy.expression import FUNCTIONS

_PROJECTIONS: Final = ("projection", "filter_projection", "value_projection", "flatten")


class Inference:
    """The type of every node of an expression. `root` is a map of the names in scope."""

    def __init__(self, tree: Node, root: TypeUnion) -> None:
        self._root = root
        #: By node, its type. Each node comes after its children.
        self.values: dict[Node, TypeUnion] = {}
        #: For each step into a map or a list: the type that it is applied to, and the node for a caret to point at.
        self.steps: dict[Node, tuple[TypeUnion, Node]] = {}
        self.result = self._visit(tree, root)

    def arguments(self, call: Node) -> list[TypeUnion]:
        """The types of a call's arguments. An `&expression` is `ANY`."""
        return [self.values.get(child, ANY) for child in call.children]

    def _visit(self, node: Node, current: TypeUnion, before: Node | None = None) -> TypeUnion:
        """`before` is the step that gave `current`."""
        kind, children = node.type, node.children
        if kind in CHAINS:
            for child in children:
                current = self._visit(child, current, before)
                before = before if child.type == "identity" else child
            value = current
        elif kind == "field":
            self.steps[node] = current, node
            value = _field(current, node.value)
        elif kind in _PROJECTIONS:
            source = self._visit(children[0], current, before)
            self.steps[node] = source, before if children[0].type == "identity" and before else children[0]
            value = self._project(node, source)
        elif kind in ("index", "slice"):
            self.steps[node] = current, before or node
            value = _part_of_list(current, kind) if current.known and "array" in current.kinds else ANY
        elif kind == "function_expression":
            value = self._call(node, current)
        elif kind == "multi_select_dict":
            fields = {pair.value: self._visit(pair.children[0], current) for pair in children}
            value = _null_if(current, one("object", fields=fields))
        else:
            value = _combine(node, current, [self._visit(child, current) for child in children])
        self.values[node] = value
        return value

    def _project(self, node: Node, source: TypeUnion) -> TypeUnion:
        needed = "object" if node.type == "value_projection" else "array"
        if source.known and needed in source.kinds:
            item = source.members() if needed == "object" else source.items()
        else:
            source, item = ANY if source.known else source, ANY
        if node.type == "flatten":
            flat = TypeUnion(tuple(option for option in item.options if option.json != "array"))
            result = list_of(union([flat, item.items()]))
        else:
            item = item.with_gap("")
            for test in node.children[2:]:
                self._visit(test, item)
            result = list_of(self._visit(node.children[1], item).not_null())
        return _null_if(source, result if source.kinds == {needed} else result.or_null())

    def _call(self, node: Node, current: TypeUnion) -> TypeUnion:
        function, children = FUNCTIONS[node.value], node.children
        plain = [self._visit(child, current) for child in children if child.type != "expref"]
        mapped = [self._visit(child.children[0], plain[0].items()) for child in children if child.type == "expref"]
        if not call_works(function, self.arguments(node)):
            return ANY
        if function.flow is Flow.ROOT:
            return self._root
        if function.flow is Flow.MAPPED:
            return list_of(mapped[0].with_gap(""))
        if function.flow is Flow.MEMBER and children[1].type == "literal" and type(children[1].value) is str:
            self.steps[children[1]] = plain[0], children[1]
            return _field(plain[0], children[1].value)
        return result_of(function, plain)


def is_always_null(holder: TypeUnion, key: str) -> bool:
    """Whether a key that the schema has is in no request: a Secret's `stringData`, or `object` in a DELETE."""
    if key == "stringData":
        return all(each.name == "Secret" for each in holder.maps if key in each.fields or each.rest)
    return key in ("object", "oldObject", "namespaceObject") and union(holder.under(key)).options == (NULL,)


def _field(holder: TypeUnion, key: str) -> TypeUnion:
    found = holder.under(key)
    if not holder.known or not found or is_always_null(holder, key):
        return ANY
    result = union(found)
    return result if len(found) == len(holder.options) else result.or_null().with_gap(result.gap or holder.gap)


def _part_of_list(source: TypeUnion, kind: str) -> TypeUnion:
    part = source.items() if kind == "index" else list_of(source.items())
    return _null_if(source, part if kind == "slice" and source.kinds == {"array"} else part.or_null())


def _null_if(source: TypeUnion, result: TypeUnion) -> TypeUnion:
    """The result of a step, which is null if its source is."""
    return result.or_null().with_gap(source.gap) if source.nullable else result


def _combine(node: Node, current: TypeUnion, parts: list[TypeUnion]) -> TypeUnion:
    match node.type:
        case "literal":
            return of_data(node.value, "literal")
        case "comparator":
            return BOOLEAN if node.value in ("eq", "ne") else BOOLEAN.or_null()
        case "not_expression":
            return BOOLEAN
        case "or_expression":
            return union([parts[0].not_null(), parts[1]])
        case "and_expression":
            # The left side is the result only when it is false, null or empty, which no field's own type describes.
            return union([parts[0].changed(origin="computed", values=(), fields={}, rest=ANY), parts[1]]).with_gap("")
        case "multi_select_list":
            return _null_if(current, list_of(union(parts).with_gap("")))
    return current
