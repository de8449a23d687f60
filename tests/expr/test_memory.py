"""What an expression builds is paid for from its budget, so that a rule's memory is bounded too."""

import tracemalloc

import pytest

from webhook.expr.budget import BYTES_PER_STEP, Context, OverBudget
from webhook.expr.compile import compile_tree
from webhook.expr.errors import ExpressionError
from webhook.expr.tree import parse
from webhook.policy.expression import FUNCTIONS

STEPS = 50_000
DOCUMENT = {
    "some": list(range(100)),
    "many": list(range(40_000)),
    "map": {f"k{number}": 1 for number in range(40_000)},
    "maps": [{"a": {"a": number}} for number in range(10_000)],
    "key": {"k" * 100_000: 1},
    "wide": "😀" + "a" * 300_000,
    "words": "ab," * 100_000,
    "json": "[" + '{"":{"":1}},' * 20_000 + "1]",
}


@pytest.mark.parametrize(
    "text",
    [
        "to_string(some[*].[root().key])",
        "to_string([wide, wide, wide, wide])",
        "join('', [wide, wide, wide, wide])",
        "some[*].reverse(root().wide)",
        "split(words, ',')",
        "items(map)",
        "unique(maps)",
        "parse_json(json)",
        "many[*].{a: @}",
        "many[*].[[@]]",
    ],
)
def test_the_budget_ends_before_memory_does(text):
    run = compile_tree(parse(text), FUNCTIONS)
    tracemalloc.start()
    try:
        with pytest.raises(OverBudget):
            run(Context(STEPS), DOCUMENT)
        assert tracemalloc.get_traced_memory()[1] < 2 * STEPS * BYTES_PER_STEP
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_an_expression_that_would_take_too_much_to_compile_is_refused():
    with pytest.raises(ExpressionError, match="too many parts"):
        compile_tree(parse("[" + "a[*]," * 13_000 + "a]"), FUNCTIONS)
