"""A rule that changes the object of a request, and what it makes of one."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from webhook.base.data import Object
from webhook.engine.request import Request
from webhook.engine.rule import Check, Rule


class Outcome(Struct, frozen=True):
    """What one mutator made of a request. It passes only if it changed the object."""

    result: Literal["pass", "skip", "error", "unknown"]
    message: str = ""
    #: For a pass, the new object. It shares parts with the old one and with the policy, so never change it in place.
    object: Object | None = None
    #: The names of the exceptions that made this a `skip`.
    exceptions: tuple[str, ...] = ()
    #: For an `unknown`, how to supply what is missing.
    fix: str = ""


class Mutator(Rule, eq=False, kw_only=True):
    """One compiled mutate rule. Its `action` is what an `error` does to the request.

    Its `reads` also take in what it writes. `apply` still needs the whole object, since it returns the whole.
    """

    #: Takes a request that `scope` lets through, and that request as it was before any mutator of the policy ran.
    apply: Callable[[Request, Request], Outcome]
    #: Once it has changed the object, the policy's later mutators do not run.
    ends_policy: bool = False
    #: It runs after the other mutators of every policy, so that it sees what they add.
    late: bool = False
    #: It has nothing to validate.
    check: Check = lambda request: ()


def can_change(rule: Rule, operation: str, subresource: str) -> bool:
    """Whether a mutating rule acts on such a request, if it matches it. A remedy is only for a whole object."""
    if isinstance(rule, Mutator):
        return operation != "DELETE"
    return operation in ("CREATE", "UPDATE") and subresource in ("", "*", "ephemeralcontainers")
