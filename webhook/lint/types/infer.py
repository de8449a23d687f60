"""Follows an expression with types in place of values.

`expr.reads` follows paths, and must take in every path that a value may have come from. This must know when a value
can be nothing else, and must forget all it knows when it may be. A step that cannot work gives `ANY`, so that the
checks find one mistake only once.
"""

from collections.abc import Sequence
from typing import Final

from webhook.expr.budget import Context, OverBudget
from webhook.expr.calls import invoke
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.function import Flow, Function
from webhook.expr.functions.local_time import WEEKDAYS
from webhook.expr.functions.structural import special_form
from webhook.expr.tree import CHAINS, PROJECTIONS, Node
from webhook.expr.values import types_of
from webhook.lint.types.values import ANY, BOOLEAN, NULL, NUMBER, STRING, Type, TypeUnion, list_of, of_data, one, union
from webhook.policy.expression import FUNCTIONS
from webhook.policy.names import OLD_NAMES

_IMAGE_FIELDS: Final = {"registry": STRING, "repository": STRING} | {
    key: STRING.or_null().with_gap(key) for key in ("tag", "digest")
}
#: The results of which more is known than `Function.returns` says.
_RESULTS: Final = {
    "image": one("object", name="the result of image()", fields=_IMAGE_FIELDS).or_null(),
    "signers": list_of(STRING),
    "attestations": list_of(
        one("object", name="an attestation", fields={"signer": STRING, "predicateType": STRING, "predicate": ANY})
    ),
    "keys": list_of(STRING),
    "split": list_of(STRING),
    "weekday": one("string", values=WEEKDAYS, origin="schema"),
    "deprecation": one("object", fields={"deprecated": STRING, "removed": STRING.or_null(), "use": STRING}).or_null(),
}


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
        elif kind in PROJECTIONS or kind == "flatten":
            source = self._visit(children[0], current, before)
            self.steps[node] = source, before if children[0].type == "identity" and before else children[0]
            value = self._project(node, source)
        elif kind in ("index", "slice"):
            self.steps[node] = current, before or node
            value = ANY
            if current.known and "array" in current.kinds:
                part = current.items() if kind == "index" else list_of(current.items())
                value = _null_if(current, part if kind == "slice" and current.kinds == {"array"} else part.or_null())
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
        arguments = self.arguments(node)
        fitting = all(fits(value, function.param(position)) for position, value in enumerate(arguments))
        if not fitting or constant_error(function, arguments):
            return ANY
        if function.flow is Flow.ROOT:
            return self._root
        if function.flow is Flow.MAPPED:
            return list_of(mapped[0].with_gap(""))
        if function.flow is Flow.MEMBER and children[1].type == "literal" and type(children[1].value) is str:
            self.steps[children[1]] = plain[0], children[1]
            return _field(plain[0], children[1].value)
        return _result_of(function, plain)


def is_always_null(holder: TypeUnion, key: str) -> bool:
    """Whether a key that the schema has is in no request: a Secret's `stringData`, or `object` in a DELETE."""
    if key == "stringData":
        return all(each.name == "Secret" for each in holder.maps if key in each.fields or each.rest)
    return key in ("object", "namespaceObject", *OLD_NAMES) and union(holder.under(key)).options == (NULL,)


def _field(holder: TypeUnion, key: str) -> TypeUnion:
    found = holder.under(key)
    if not holder.known or not found or is_always_null(holder, key):
        return ANY
    result = union(found)
    return result if len(found) == len(holder.options) else result.or_null().with_gap(result.gap or holder.gap)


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


def fits(value: TypeUnion, declared: str) -> bool:
    """Whether a value can ever be of the type that a parameter declares."""
    if declared in ("any", "expref") or not value.known:
        return True
    allowed = declared.split("|")
    item_types = [each.removeprefix("array[").removesuffix("]") for each in allowed if each.startswith("array[")]
    return any(
        option.json in allowed or (option.json == "array" and any(map((option.rest or ANY).may_be, item_types)))
        for option in value.present or value.options
    )


def constant_error(function: Function, arguments: Sequence[TypeUnion]) -> Exception | None:
    """The error that a call raises, if all its arguments are constants, as in `quantity('1GB')`."""
    constant = all(len(each.options) == 1 and each.comes_from("literal", "params") for each in arguments)
    if arguments and constant and function.run is not special_form:
        try:
            invoke(Context(10_000), function, [each.options[0].values[0] for each in arguments])
        except (ValueError, EvaluationError) as error:
            return error
        except (ArithmeticError, RecursionError, OverBudget):
            pass
    return None


def _result_of(function: Function, arguments: Sequence[TypeUnion]) -> TypeUnion:
    """The type of a call's result, where that follows from the types of its arguments alone."""
    first = arguments[0] if arguments else ANY
    match function.flow:
        case Flow.BRANCH:
            return union(arguments[1:]).with_gap("")
        case Flow.FIRST_SET:
            return union([*(each.not_null() for each in arguments[:-1]), arguments[-1]])
        case Flow.ALL_ITEMS:
            return list_of(union(each.items() for each in arguments))
        case Flow.ENTRIES:
            return list_of(one("object", name="an entry of items()", fields={"key": STRING, "value": first.members()}))
        case Flow.MEMBER:
            return union([first.members(), first.items()]).or_null().with_gap("")
        case Flow.SOME_ITEMS:
            return list_of(first.items())
        case Flow.ONE_ITEM:
            return first.items().or_null()
        case Flow.VALUES:
            return list_of(first.members())
        case Flow.REORDERED:
            return first.not_null().changed(values=(), origin="computed")
    if function.name in ("quantity", "int_or_percent", "int_or_percent_floor"):
        return NUMBER.or_null().with_gap(first.gap)
    if function.name in _RESULTS or function.returns == "any":
        return _RESULTS.get(function.name, ANY)
    special = {"null": NULL, "array": Type("array", rest=ANY), "object": Type("object", rest=ANY)}
    return TypeUnion(tuple(special.get(kind) or Type(kind) for kind in sorted(types_of(function.returns))))
