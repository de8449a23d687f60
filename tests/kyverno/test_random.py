"""Kyverno's `random()`, whose results must match the pattern that they were made from."""

import string

import pytest

from webhook.expr.budget import Context, OverBudget
from webhook.expr.functions.regex import searcher
from webhook.kyverno.functions.generate import generate


@pytest.mark.parametrize(
    "pattern",
    [
        "[0-9a-z]{8}",
        r"^\w+-\d{2,}\s\S\W\D$",
        "a.b*?c+d?",
        "(a|b(c|d){2}|)+x",
        "(?i)(?:ab){0,2}(?P<name>c)(?s:.)",
        r"[]a][^]a][a-][-a][\]\\][\d-x][^\W_]",
        r"\x41\101\n\.\(\[[\x41-\x43\t]",
        "a{b}{,3}]",
        "[\u03b1-\u03c9]\U0001f600{2}",
    ],
)
def test_a_result_matches_its_pattern(pattern):
    matches = searcher(f"^(?:{pattern})$")
    assert [text for _ in range(20) if not matches(text := generate(Context(), pattern))] == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("a{1,3}", {"a", "aa", "aaa"}), ("x(a|bc)?", {"x", "xa", "xbc"}), (r"[\da-c]", {*string.digits, *"abc"})],
)
def test_every_choice_comes_up(pattern, expected):
    assert {generate(Context(), pattern) for _ in range(1000)} == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", "empty"),
        ("(a", "bad regular expression"),
        ("(?=a)", "bad regular expression"),
        (r"\pL", "an escape"),
        ("[^ -~]", "nothing to choose"),
    ],
)
def test_a_pattern_that_cannot_be_used_says_why(pattern, expected):
    with pytest.raises(ValueError, match=expected):
        generate(Context(), pattern)


def test_nested_repeats_are_charged_to_the_budget():
    with pytest.raises(OverBudget):
        generate(Context(100_000), "(((a{9,})+)+)+")
