"""The official JMESPath compliance suite, through both ways of generating code."""

import json

import pytest

from tests.support import shared
from webhook.expr.budget import Context
from webhook.expr.compile import compile_tree, validate
from webhook.expr.errors import EvaluationError, ExpressionError
from webhook.expr.functions.standard import STANDARD
from webhook.expr.partial import Interpreter
from webhook.expr.tree import parse, unparse
from webhook.expr.values import equal


def cases():
    for file in sorted(shared("conformance/jmespath").glob("*.json")):
        for suite in json.loads(file.read_text(encoding="utf-8")):
            for case in suite["cases"]:
                yield suite["given"], case


def outcome(text, given, interpreted=False):
    try:
        tree = parse(text)
        if interpreted:
            validate(tree, STANDARD)
            return {"result": Interpreter(Context(), STANDARD, given).value(tree, given)}
        return {"result": compile_tree(tree, STANDARD)(Context(), given)}
    except (ExpressionError, EvaluationError) as error:
        return {"error": error.kind}


@pytest.mark.parametrize("interpreted", [False, True])
def test_every_case(interpreted):
    wrong, total = [], 0
    for given, case in cases():
        total += 1
        got = outcome(case["expression"], given, interpreted)
        if not equal(got, {key: case[key] for key in ("result", "error") if key in case}):
            wrong.append((case, got))
    assert wrong == []
    assert total == 892


def test_unparsed_text_means_the_same():
    texts = [(given, case["result"], unparse(parse(case["expression"]))) for given, case in cases() if "result" in case]
    assert [text for given, result, text in texts if not equal(outcome(text, given), {"result": result})] == []
