"""Compiles one expression to a Python function of the value that it is applied to."""

from collections.abc import Callable
from typing import TypeAlias

from webhook.base.data import JSON
from webhook.expr.budget import Context
from webhook.expr.emitter import Emitter, Value
from webhook.expr.functions.function import Functions
from webhook.expr.generator import Generator
from webhook.expr.tree import Node
from webhook.expr.validate import validate

Compiled: TypeAlias = Callable[[Context, JSON], JSON]


def compile_tree(tree: Node, functions: Functions) -> Compiled:
    """Compile a tree, or raise `ExpressionError`. Every loop costs budget, as the caller may be in one of its own."""
    validate(tree, functions)
    out = Emitter("r", "document")
    out.line(f"return {Generator(out, functions, Value('document'), loops=1).value(tree).code}")
    return out.build()
