"""An expression on partial data never hides that the real data could make it raise."""

from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.expr.generated import ALL_EXPRESSIONS, DOCUMENTS
from tests.expr.test_properties import ERROR, hide, run, seeded, without_nulls
from webhook.base.data import Unknown
from webhook.expr.partial import with_risk

interpret = partial(run, interpreted=True)


@pytest.mark.parametrize(
    ("text", "risky"),
    [
        ("a || `true`", False),
        ("a == 'x' || `true`", False),
        ("contains(['x'], a) || `true`", False),
        ("not_null(b, a)", False),
        ("a[?name == 'x'] || `true`", False),
        ("starts_with(a, 'x') || `true`", True),
        ("length(a) > `0` && `false`", True),
        ("(a && abs(b)) || `true`", True),
        ("not_null(b, abs(a))", True),
        ("[abs(a), b][1]", True),
        ("a[?abs(size)] || `true`", True),
        ("a.{size: abs(size)} || `true`", True),
        ("if(a, abs(b), b) || `true`", True),
    ],
)
def test_an_unknown_part_that_could_raise_is_a_risk(text, risky):
    unknown = Unknown(("a",), "")
    result, risk = with_risk(interpret, text, {"a": unknown, "b": "text"})
    assert result != ERROR
    assert (risk is not None) == risky


@seeded
@given(ALL_EXPRESSIONS, DOCUMENTS.map(without_nulls), st.randoms(use_true_random=False))
@pytest.mark.slow
def test_no_error_goes_unnoticed(text, document, random):
    if run(text, document) == ERROR:
        result, risk = with_risk(interpret, text, hide(document, random))
        assert result == ERROR or risk is not None
