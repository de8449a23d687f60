"""Selectors, percentages, releases, local time, remainders and joined strings, at their edges."""

import zoneinfo

import pytest

from tests.expr.functions.test_library import evaluate
from webhook.expr.errors import EvaluationError, ExpressionError


def requiring(operator, *values):
    return {"matchExpressions": [{"key": "a", "operator": operator, "values": list(values) or None}]}


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, [False, False, False]),
        ({}, [True, True, True]),
        ({"matchLabels": None, "matchExpressions": []}, [True, True, True]),
        ({"matchLabels": {"a": "x"}}, [True, False, False]),
        (requiring("In", "x", "z"), [True, False, False]),
        (requiring("NotIn", "x"), [False, True, True]),
        (requiring("Exists"), [True, True, False]),
        (requiring("DoesNotExist"), [False, False, True]),
        ({"matchLabels": {"a": "x"}, **requiring("NotIn", "x")}, [False, False, False]),
    ],
)
def test_selectors(selector, expected):
    assert [evaluate("selector_match(s, l)", s=selector, l=each) for each in ({"a": "x"}, {"a": ""}, None)] == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[int_or_percent('7%', `100`), int_or_percent('1%', `1`), int_or_percent('0%', `9`)]", [7, 1, 0]),
        ("[int_or_percent(`2`, `9`), int_or_percent(absent, `9`), int_or_percent_floor('99%', `1`)]", [2, None, 0]),
        ("[modulo(`-7`, `3`), modulo(`7`, `-3`), modulo(`0.3`, `0.1`), modulo(`1.5`, `1`)]", [-1, 1, 0, 0.5]),
        ("[release_at_least(`1.3`, 'v1.29'), release_at_least('v1.9', '1.10')]", [True, False]),
        ("[release_at_least('latest', 'v9.0'), release_at_least('v1.34.3-eks-1', 'v1.34')]", [True, True]),
        ("[deprecation('apps', 'v1', 'Deployment'), deprecation(absent, 'v1', 'Endpoints').removed]", [None, None]),
        ("hour(timestamp('2030-03-31T00:59:59Z'), 'Europe/Berlin')", 1),
        ("hour(timestamp('2030-03-31T01:00:00Z'), 'Europe/Berlin')", 3),
    ],
)
def test_values(expression, expected):
    assert evaluate(expression) == expected


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("selector_match(v, v)", {"app": "s3cret"}),
        ("selector_match(v, absent)", requiring("s3cret", "x")),
        ("selector_match(v, absent)", requiring("NotIn")),
        ("int_or_percent(v, `3`)", "s3cret"),
        ("int_or_percent(v, `3`)", "2"),
        ("int_or_percent('500%', v)", 1e308),
        ("modulo(`1`, v)", 0),
        ("concat_strings('a', v)", None),
        ("hour(v, 'UTC')", 1e300),
        *(("hour(`0`, v)", name) for name in ("s3cret", "localtime", "Europe", "../zones", "")),
    ],
)
def test_errors_quote_no_argument(expression, value):
    with pytest.raises((EvaluationError, ValueError)) as raised:
        evaluate(expression, v=value)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("expression", ["hour(t, 'Europe/Berln')", "release_at_least('newest', v)"])
def test_a_bad_constant_is_refused_at_load(expression):
    with pytest.raises(ExpressionError):
        evaluate(expression)


def test_zones_need_no_system_data():
    zoneinfo.reset_tzpath([])
    try:
        assert evaluate("weekday(`-1`, 'Pacific/Auckland')") == "Thursday"
    finally:
        zoneinfo.reset_tzpath()
