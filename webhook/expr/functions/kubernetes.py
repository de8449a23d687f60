"""Functions that follow Kubernetes's own rules: label selectors, int-or-percent values, releases and deprecations."""

import operator
import re
import sys
from typing import Final

import msgspec

from webhook.base.data import JSON, Object
from webhook.expr.budget import Context
from webhook.expr.functions.function import Function
from webhook.expr.functions.standard import weigh
from webhook.kube.selectors import LabelSelector, compile_selector

_NOT_A_SELECTOR: Final = "not a label selector, which has matchLabels and matchExpressions; label_match() takes a map"


def _without_nulls(value: JSON) -> JSON:
    """The API server reads a null field as an absent one."""
    return {key: each for key, each in value.items() if each is not None} if type(value) is dict else value


def _selector_match(context: Context, selector: Object | None, labels: Object | None) -> bool:
    if selector is None:
        return False
    weigh(context, selector)
    fields = _without_nulls(selector)
    if type(expressions := fields.get("matchExpressions")) is list:
        fields["matchExpressions"] = list(map(_without_nulls, expressions))
    try:
        parsed = msgspec.convert(fields, LabelSelector)
    except msgspec.ValidationError:
        raise ValueError(_NOT_A_SELECTOR) from None
    if parsed.malformed():
        raise ValueError("In and NotIn need values, and Exists and DoesNotExist take none")
    return compile_selector(parsed.requirements())(labels or {})


def _int_or_percent(name: str, *, round_up: bool) -> Function:
    def run(value: str | float | None, total: float) -> float | None:
        if not isinstance(value, str):
            return value
        if not re.fullmatch(r"[0-9]{1,18}%", value):
            raise ValueError("neither a number nor a percentage such as 25%")
        whole, rest = divmod(int(value[:-1]) * total, 100)
        if abs(whole) > sys.float_info.max or whole != whole:
            raise ValueError("the result is too large")
        return int(whole) + (round_up and rest > 0)

    return Function(name, ("string|number|null", "number"), "number|null", run)


def _release(version: str | float) -> tuple[int, int]:
    """The major and minor number of a release of Kubernetes."""
    if version == "latest":
        return sys.maxsize, 0
    # YAML reads an unquoted 1.30 as the number 1.3.
    text = version if isinstance(version, str) else f"{version:.2f}"
    if not (parts := re.fullmatch(r"v?([0-9]{1,4})\.([0-9]{1,4})(\.[0-9]+([-+].*)?)?", text)):
        raise ValueError("not a release of Kubernetes, such as v1.34, or latest")
    return int(parts[1]), int(parts[2])


def _deprecation(group: str | None, version: str, kind: str) -> Object | None:
    from webhook.kube.schema.deprecations import deprecations  # Few policies need it.

    found = deprecations().get((f"{group}/{version}" if group else version, kind))
    return {"deprecated": found.deprecated, "removed": found.removed, "use": found.use} if found else None


FUNCTIONS: Final = (
    Function("selector_match", ("object|null",) * 2, "boolean", _selector_match, takes_context=True),
    _int_or_percent("int_or_percent", round_up=True),
    _int_or_percent("int_or_percent_floor", round_up=False),
    Function("release_at_least", ("string|number",) * 2, "boolean", operator.ge, prepare={0: _release, 1: _release}),
    Function("deprecation", ("string|null", "string", "string"), "object|null", _deprecation),
)
