"""What the body of a rule comes to when it does not pass."""

from collections.abc import Callable
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON, Path
from webhook.kyverno.rule_state import RuleState


class Outcome(Struct):
    #: `none` is no result at all, which is not a skip: reports leave it out.
    result: Literal["fail", "error", "skip", "none"]
    message: str = ""
    #: The offending field, from the resource or else from `within`, and its value.
    path: Path = ()
    value: JSON = None
    #: The `foreach` element that `path` starts at.
    within: JSON = None
    #: Where the frame asks for every violation: something for each, equal only for the same violation.
    evidence: list[JSON] = []
    #: The exception that made it a skip.
    exception: str = ""


NO_RESULT: Final = Outcome("none")
#: None is a pass.
Body: TypeAlias = Callable[[RuleState], Outcome | None]
