"""The native functions: their reference page, their edges, and that no error quotes an argument."""

import json
import operator
import re
import time
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT
from webhook.expr.budget import Context, OverBudget
from webhook.expr.compile import compile_tree
from webhook.expr.errors import EvaluationError, ExpressionError
from webhook.expr.functions.library import FUNCTIONS
from webhook.expr.functions.standard import STANDARD
from webhook.expr.functions.structural import STRUCTURAL
from webhook.expr.tree import parse

ROWS = re.findall(
    r"(?m)^\| `(\w+)\(.*?` \| .*? \| `(.*?)` \| `(.*?)` \|$", (ROOT / "docs" / "functions.md").read_text()
)


class Clocked(Context):
    def now(self):
        return time.time()


def evaluate(expression, **document):
    return compile_tree(parse(expression), {**STANDARD, **STRUCTURAL, **FUNCTIONS})(Clocked(), document)


def test_the_page_lists_every_function():
    assert sorted(name for name, _, _ in ROWS) == sorted([*STRUCTURAL, *FUNCTIONS])


@pytest.mark.parametrize(("name", "example", "result"), ROWS, ids=[row[0] for row in ROWS])
def test_the_pages_examples_hold(name, example, result):
    assert f"{name}(" in example
    assert json.dumps(evaluate(example, name="b")) == result


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[quantity(absent), quantity(`2`), quantity('1e3'), image(absent)]", [None, 2, 1000, None]),
        (
            'difference(`[1, true, 0, false, null, [1], {"a": 1}]`, `[1.0, 0, [true], {"a": 1.0}]`)',
            [True, False, None, [1]],
        ),
        ("[difference(absent, ['a']), difference(['a'], absent), intersection(['a'], absent)]", [[], ["a"], []]),
        ("unique(`[1, true, 1.0, [], {}, []]`)", [1, True, [], {}]),
        ("[label_match(absent, absent), label_match({a: 'x'}, absent)]", [True, False]),
        ("[regex_match('^a$', 'a\n'), regex_match('^.$', '\u00e9'), regex_match('', '')]", [False, True, True]),
        ("regex_replace_all('a*', 'ba\u00e9', '-')", "-b-\u00e9-"),
        ("[glob_match(`[]`, ''), glob_match('', ''), glob_match('[a]', 'a')]", [False, True, False]),
        ("[cidr_contains('10.0.0.0/8', '::ffff:10.0.0.1'), cidr_contains('0.0.0.0/0', '::1')]", [True, False]),
        ("[cidr_contains('10.0.0.0/16', '10.0.0.0/8'), cidr_contains('fd00::/8', 'fd00::1')]", [False, True]),
        ("[to_upper('\u00df'), duration('-1.5s'), timestamp('1970-01-01T00:00:00.5Z')]", ["\u00df", -1.5, 0.5]),
    ],
)
def test_edges(expression, expected):
    assert json.dumps(evaluate(expression)) == json.dumps(expected)


@pytest.mark.parametrize(
    "expression",
    [
        *(f"{name}(secret)" for name in ("quantity", "image", "duration", "timestamp")),
        *(f"{name}(secret)" for name in ("parse_json", "parse_yaml", "base64_decode")),
        *(f"{name}(secret, secret)" for name in ("regex_match", "semver_compare", "cidr_contains", "add")),
        "semver_compare(secret, '1.x')",
        "cidr_contains('10.0.0.0/8', secret)",
        "divide(length(secret), `0`)",
        "multiply(`1e308`, length(secret))",
    ],
)
def test_an_error_does_not_quote_the_value(expression, capfd):
    with pytest.raises((ValueError, EvaluationError)) as error:
        evaluate(expression, secret="[hunter2(")
    assert "hunter2" not in str(error.value) and capfd.readouterr().err == ""


def test_a_bad_constant_pattern_is_found_at_load():
    with pytest.raises(ExpressionError, match="bad regular expression"):
        evaluate("absent && regex_match('(?=a)', absent)")


@pytest.mark.parametrize(
    "expression",
    [
        "replace_all(s, 'a', s)",
        "regex_replace_all('a', s, s)",
        "regex_replace_all('a*b|a', s, '')",
        "unique([deep])",
        "difference([deep], `[]`)",
        "intersection([s], [deep])",
        "label_match({a: deep}, {a: deep})",
    ],
)
def test_work_that_outgrows_the_arguments_runs_out_of_budget(expression):
    run = compile_tree(parse(expression), FUNCTIONS)
    with pytest.raises(OverBudget):
        run(Context(20_000), {"s": "a" * 100_000, "deep": {"items": [0] * 100_000}})


NUMBERS = st.integers(-(10**20), 10**20) | st.floats(-1e20, 1e20).map(lambda number: round(number, 9))
EXACT = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "modulo": lambda left, right: left - right * int(left / right),
}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(list(EXACT)), NUMBERS, NUMBERS.filter(bool))
def test_arithmetic_is_that_of_fractions(name, left, right):
    exact = EXACT[name](Fraction(repr(left)), Fraction(repr(right)))
    expected = int(exact) if exact.denominator == 1 else float(exact)
    assert repr(evaluate(f"{name}(a, b)", a=left, b=right)) == repr(expected)
