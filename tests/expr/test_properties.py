"""The compiler against the library's interpreter, and the analyses against the compiler."""

import json
import os
import re

import jmespath
import msgspec
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from jmespath import exceptions, functions, visitor

from tests.expr.generated import ALL_EXPRESSIONS, DOCUMENTS, STANDARD_EXPRESSIONS, VALUES
from webhook.base.data import OTHER_KEYS, Unknown, find_unknown
from webhook.engine.pruning import pruned_decoder
from webhook.expr import emitter
from webhook.expr.budget import Context
from webhook.expr.compile import compile_tree
from webhook.expr.errors import EvaluationError, ExpressionError
from webhook.expr.functions.standard import STANDARD
from webhook.expr.functions.structural import STRUCTURAL
from webhook.expr.partial import Interpreter, truth
from webhook.expr.reads import Analysis, Origins
from webhook.expr.tree import parse
from webhook.expr.values import truthy

FUNCTIONS = {**STANDARD, **STRUCTURAL}
EXAMPLES = int(os.environ.get("ADMIT_FUZZ_EXAMPLES", 600))
seeded = settings(derandomize=True, max_examples=EXAMPLES, deadline=None, suppress_health_check=list(HealthCheck))
ERROR = "an error"


def canonical(value):
    """Text in which 1 is 1.0 but not true."""
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)


def run(text, document, interpreted=False):
    try:
        if interpreted:
            return Interpreter(Context(), FUNCTIONS, document).value(parse(text), document)
        return compile_tree(parse(text), FUNCTIONS)(Context(), document)
    except EvaluationError:
        return ERROR


class SpecFunctions(functions.Functions):
    """Where the library's functions depart from the specification."""

    @functions.signature({"types": ["array", "string"]}, {"types": []})
    def _func_contains(self, subject, search):
        if isinstance(subject, str):
            return isinstance(search, str) and search in subject
        return canonical(search) in map(canonical, subject)

    def _type_check(self, actual, signature, function_name):
        # It checks only the first of variadic arguments.
        return super()._type_check(actual, signature + signature[-1:] * (len(actual) - len(signature)), function_name)


class SpecInterpreter(visitor.TreeInterpreter):
    def visit_comparator(self, node, value):
        left, right = (self.visit(child, value) for child in node["children"])
        if node["value"] in ("eq", "ne"):
            return (canonical(left) == canonical(right)) == (node["value"] == "eq")
        if type(left) in (int, float) and type(right) in (int, float):
            return self.COMPARATOR_FUNC[node["value"]](left, right)
        return None


@seeded
@given(STANDARD_EXPRESSIONS, DOCUMENTS)
def test_compiled_code_agrees_with_the_interpreter(text, document):
    # The library's parser does not make a projection of a slice that follows an index.
    assume(not re.search(r"\d\]\)*\[1?:", text))
    interpreter = SpecInterpreter(jmespath.Options(custom_functions=SpecFunctions()))
    try:
        expected = interpreter.visit(jmespath.compile(text).parsed, document)
    except (exceptions.JMESPathTypeError, TypeError):
        expected = ERROR
    assert canonical(run(text, document)) == canonical(expected)


@seeded
@given(ALL_EXPRESSIONS, DOCUMENTS)
def test_decoding_only_what_is_read_changes_no_result(text, document):
    analysis = Analysis(FUNCTIONS, Origins.at())
    analysis.use(analysis.visit(parse(text)))
    pruned = pruned_decoder(analysis.reads()).decode(msgspec.json.encode(document))
    assert canonical(run(text, pruned)) == canonical(run(text, document))


def hide(value, random):
    """The value as a partial input could show it."""
    unknown = Unknown((), "")
    if random.random() < 0.12:
        return unknown
    if type(value) is dict:
        shown = {key: hide(child, random) for key, child in value.items()}
        if shown and random.random() < 0.15:
            del shown[random.choice(list(shown))]
            shown[OTHER_KEYS] = unknown
        return shown
    if type(value) is list:
        shown = [hide(item, random) for item in value]
        if random.random() < 0.15:
            start = random.randint(0, len(shown))
            shown[start : random.randint(start, len(shown))] = [unknown]
        return shown
    return value


def without_nulls(value):
    """As the API server stores objects, and as a map with unknowns needs it."""
    if type(value) is dict:
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    return [without_nulls(item) for item in value if item is not None] if type(value) is list else value


@seeded
@given(ALL_EXPRESSIONS, DOCUMENTS.map(without_nulls), st.randoms(use_true_random=False))
def test_a_result_from_partial_data_is_never_a_guess(text, document, random):
    real = run(text, document)
    assume(real != ERROR)
    partial = run(text, hide(document, random), interpreted=True)
    assert partial != ERROR
    if not find_unknown(partial):
        assert canonical(partial) == canonical(real)
    elif isinstance(truth(partial), bool):
        assert truth(partial) == truthy(real)


@seeded
@given(st.text(), VALUES)
def test_keys_and_literals_never_become_source(text, value):
    sources, real = [], emitter._compile
    emitter._compile = lambda source: sources.append(source) or real(source)
    try:
        key = json.dumps(f"marker{text}")
        literal = key.replace("`", "\\`")
        assert run(f"{{{key}: [{key}, `{literal}`]}}.{key}", {f"marker{text}": value}) == [value, f"marker{text}"]
    finally:
        emitter._compile = real
    assert sources
    assert "marker" not in "".join(sources)


PIECES = [
    *"ab.[]{}()*?@&|!<>=,:'\"`\\-0 \n",
    "length",
    "`1`",
    "&&",
    "[?",
    "sort_by",
    "if",
    "root()",
    "\u00e9",
    "9" * 30,
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), DOCUMENTS)
def test_any_text_compiles_or_is_refused_with_a_position(text, document):
    try:
        json.dumps(run(text, document))
    except ExpressionError as error:
        assert 0 <= error.offset <= len(text)
