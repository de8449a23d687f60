"""Where Python or the library would give another answer than the specification, and the limits."""

import json

import pytest

from webhook.base.data import format_path
from webhook.expr.budget import Context, OverBudget
from webhook.expr.compile import compile_tree
from webhook.expr.errors import ExpressionError
from webhook.expr.reads import Analysis, Origins
from webhook.expr.tree import parse
from webhook.policy.expression import FUNCTIONS

DOCUMENT = {"zero": 0, "one": 1, "yes": True, "rows": [[{"b": 1}, {"b": 2}, {"b": 3}]], "key": "one"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`[1]` == `[true]`", False),
        ("[one] == [yes]", False),
        ('{a: zero} == `{"a": false}`', False),
        ("one == `1.0`", True),
        ("yes == `1`", False),
        ("contains([yes], one)", False),
        ("zero && 'set'", "set"),
        ("!zero", False),
        ("'b' > 'a'", None),
        ("yes > zero", None),
        ("to_number('1_0')", None),
        ("to_number('inf')", None),
        ("rows[0][1:].b", [2, 3]),
        ("lookup(@, key)", 1),
        ("lookup(rows[0], `-1`).b", 3),
        ("lookup(missing, key)", None),
        ("rows[0][?b == root().one].b", [1]),
        ("if(zero, 'then', length(missing))", "then"),
        ("concat(missing, rows[0][*].b, [one])", [1, 2, 3, 1]),
        ("items(rows[0][0])", [{"key": "b", "value": 1}]),
    ],
)
def test_value(text, expected):
    assert json.dumps(compile_tree(parse(text), FUNCTIONS)(Context(), DOCUMENT)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.b == c", ["a.b", "c"]),
        ("a[?b].c", ["a[*].b", "a[*].c"]),
        ("not_null(a, b).c", ["a.c", "b.c"]),
        ("{x: a}.x.b", ["a.b"]),
        ("items(a)[*].value.b", ["a.*.b"]),
        ("a[?b == root().c].d", ["a[*].b", "a[*].d", "c"]),
        ("a.[`1`]", ["a"]),
    ],
)
def test_reads(text, expected):
    analysis = Analysis(FUNCTIONS, Origins.at())
    analysis.use(analysis.visit(parse(text)))
    assert sorted(map(format_path, analysis.reads())) == expected


@pytest.mark.parametrize(
    "text",
    ["(" * 5000 + "a" + ")" * 5000, "a" + "[*]" * 40, "a" + " || a" * 2000, "a" * 70_000, "[" + "9" * 5000 + "]"],
    ids=["parentheses", "loops", "operators", "length", "digits"],
)
def test_an_expression_past_the_limits_is_refused(text):
    with pytest.raises(ExpressionError, match=r"deep|long"):
        compile_tree(parse(text), FUNCTIONS)


@pytest.mark.parametrize(
    "text",
    [
        "items[?length(root().items[?@ == `-1`]) > `0`]",
        "items[?contains(root().items, to_string(@))]",
        "items[?root().items == root().copy]",
        "items[?regex_match('x$', root().text)]",
        "items" + " | [@, @][]" * 40,
        "items" + " | [@, @]" * 40 + " | to_string(@)",
        "items" + " | concat(@, @)" * 40,
        "join(text, map(&to_string(@), items))",
    ],
    ids=["loops", "contains", "equality", "regex", "flatten", "shared-parts", "concat", "join"],
)
def test_work_that_is_not_linear_runs_out_of_budget(text):
    document = {"items": list(range(2000)), "copy": list(range(2000)), "text": "a" * 50_000}
    with pytest.raises(OverBudget):
        compile_tree(parse(text), FUNCTIONS)(Context(200_000), document)
