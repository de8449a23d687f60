"""Follows an expression with types in place of values, and calls each check on the way.

`expr.reads` follows paths, and must take in every path that a value may have come from. This must know when a value
can be nothing else, and must forget all it knows when it may be.
"""

from webhook.expr.tree import CHAINS, Node
from webhook.lint import calls, logic, steps
from webhook.lint.context import Context
from webhook.lint.values import ANY, BOOLEAN, Value, list_of, of_data, one, union
from webhook.policy.expression import FUNCTIONS


def infer(context: Context, node: Node, current: Value, before: Node | None = None) -> Value:
    """`before` is the step that gave `current`, for a caret."""
    kind, children = node.type, node.children
    if kind in CHAINS:
        for child in children:
            current = infer(context, child, current, before)
            before = before if child.type == "identity" else child
        value = current
    elif kind in ("projection", "filter_projection", "value_projection", "flatten"):
        source = infer(context, children[0], current, before)
        value = _project(context, node, source, before if children[0].type == "identity" and before else children[0])
    elif kind in ("index", "slice"):
        value = ANY
        if steps.require(context, before or node, current, "array", "an index" if kind == "index" else "a slice"):
            part = current.items() if kind == "index" else list_of(current.items())
            value = _like(current, part if kind == "slice" and current.kinds == {"array"} else part.or_null())
    elif kind == "function_expression":
        for child in children:
            if child.type != "expref":
                infer(context, child, current)
        for child in children:
            if child.type == "expref":
                listed = next(context.values[each] for each in children if each.type != "expref")
                infer(context, child.children[0], listed.items())
        value = calls.call(context, node, FUNCTIONS[node.value])
    elif kind == "multi_select_dict":
        fields = {pair.value: infer(context, pair.children[0], current) for pair in children}
        value = _like(current, one("object", fields=fields))
    else:
        value = _combine(context, node, current, [infer(context, child, current) for child in children])
    context.values[node] = value
    return value


def _like(source: Value, result: Value) -> Value:
    """A step that is applied to null gives null."""
    return result.or_null().with_gap(source.gap) if source.nullable else result


def _project(context: Context, node: Node, source: Value, named: Node) -> Value:
    json, step = {
        "value_projection": ("object", '".*"'),
        "filter_projection": ("array", "a filter"),
        "flatten": ("array", '"[]"'),
    }.get(node.type, ("array", '"[*]"'))
    item = ANY
    if steps.require(context, named, source, json, step):
        item = source.members() if json == "object" else source.items()
    elif source.known:
        source = ANY
    if node.type == "flatten":
        flat = Value(tuple(option for option in item.options if option.json != "array"))
        result = list_of(union([flat, item.items()]))
    else:
        item = item.with_gap("")
        for test in node.children[2:]:
            infer(context, test, item)
            logic.condition(context, test)
        result = list_of(infer(context, node.children[1], item).not_null())
    return _like(source, result if source.kinds == {json} else result.or_null())


def _combine(context: Context, node: Node, current: Value, parts: list[Value]) -> Value:
    match node.type:
        case "field":
            return steps.field(context, node, current, node.value)
        case "literal":
            return of_data(node.value, "literal")
        case "comparator":
            logic.compare(context, node)
            return BOOLEAN if node.value in ("eq", "ne") else BOOLEAN.or_null()
        case "not_expression":
            logic.condition(context, node.children[0])
            return BOOLEAN
        case "or_expression":
            logic.fallback(context, node)
            logic.contradiction(context, node)
            return union([parts[0].not_null(), parts[1]])
        case "and_expression":
            logic.contradiction(context, node)
            # The left side is the result only when it is false, null or empty, which no field's own type describes.
            return union([parts[0].changed(origin="computed", values=(), fields={}, rest=ANY), parts[1]]).with_gap("")
        case "multi_select_list":
            return _like(current, list_of(union(parts).with_gap("")))
    return current
