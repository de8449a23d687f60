"""The two ways an expression goes wrong: when it is compiled, and when it runs."""

from typing import Final


class ExpressionError(Exception):
    """A mistake in the text of an expression, at a character offset."""

    def __init__(self, message: str, offset: int = 0, width: int = 1, help: str = "", kind: str = "syntax") -> None:
        super().__init__(message)
        self.message, self.offset, self.width, self.help = message, offset, width, help
        #: The name that the JMESPath specification gives this error.
        self.kind = kind


class EvaluationError(Exception):
    """The data does not suit the expression."""

    def __init__(self, message: str, kind: str = "invalid-value", function: str = "") -> None:
        super().__init__(message)
        #: `function` names the call that refused its arguments, where that is known.
        self.kind, self.function = kind, function


#: What a compiled expression may raise because of the data, as opposed to a fault in Admit.
DATA_ERRORS: Final = (EvaluationError, ValueError, ArithmeticError)
