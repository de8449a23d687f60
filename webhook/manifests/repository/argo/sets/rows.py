"""Rows: the parameters that a generator gives for one Application.

A row is nested for Go templates, and for plain ones a flat map of text with keys such as `path.basename`.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Final, TypeAlias

from webhook.base.data import JSON, Object, children
from webhook.base.errors import InputError
from webhook.manifests.repository.argo.field import AppField

Row: TypeAlias = Object

#: For one ApplicationSet, and for the rows of each of its generators.
MAX_APPLICATIONS: Final = 5000
#: Stands in text for what only a live Argo CD knows of a cluster. As a key, it says that its map may have any other.
#: It is text, and no `Unknown`, since a template puts it inside longer text.
LIVE: Final = "\ue000"
#: What users see in its place.
ANY_CLUSTER: Final = "CLUSTER"


def needs_clusters(field: AppField, what: str) -> InputError:
    """The error for a field that has `LIVE` in it. `what` is a subject and its verb, as in `this patch depends`."""
    remedy = "add the clusters' Secrets to the repository (their credentials are not needed)"
    return field.not_rendered(f"{what} on clusters that only Argo CD knows", remedy)


def check_count(count: int, generator: AppField) -> None:
    if count > MAX_APPLICATIONS:
        message = f"this expands to more than {MAX_APPLICATIONS:,} Applications"
        raise generator.place.error(message, "split the ApplicationSet")


def is_live(value: JSON) -> bool:
    """Whether a value has a part that only a live Argo CD knows."""
    if type(value) is str:
        return LIVE in value
    return any(is_live(key) or is_live(child) for key, child in children(value))


def look_up(row: Row, keys: Sequence[str | int]) -> JSON:
    """What a nested row has at a path: None for nothing, and `LIVE` if it cannot tell."""
    value: JSON = row
    for key in keys:
        if type(value) is dict:
            value = value.get(key, value.get(LIVE))
        elif type(value) is list and type(key) is int and key < len(value):
            value = value[key]
        elif value != LIVE:
            return None
    return value


def look_up_flat(row: Row, key: str) -> str | None:
    """The same, for a flat row."""
    if key in row:
        return str(row[key])
    return LIVE if any(each.endswith(LIVE) and key.startswith(each[:-1]) for each in row) else None


def flatten(row: Row) -> Row:
    return dict(_leaves(row, ""))


def combined(weak: JSON, strong: JSON) -> JSON:
    """Two rows as one. Maps merge at every depth."""
    if type(weak) is not dict or type(strong) is not dict:
        return strong
    return weak | {key: combined(weak.get(key), value) for key, value in strong.items()}


def go_text(value: JSON) -> str:
    """A value from JSON as Go prints it, for which every number is a float."""
    if type(value) is dict:
        return f"map[{' '.join(f'{key}:{go_text(value[key])}' for key in sorted(value))}]"
    if type(value) is list:
        return f"[{' '.join(map(go_text, value))}]"
    if type(value) in (int, float):
        number = Decimal(repr(value)).normalize()
        if -4 <= number.adjusted() < 6:
            return f"{number:f}"
        return f"{number.scaleb(-number.adjusted()):f}e{number.adjusted():+03d}"
    return value if type(value) is str else "<nil>" if value is None else str(value).lower()


def normalized(name: str) -> str:
    """A name as Argo CD makes it fit for DNS."""
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def _leaves(value: JSON, prefix: str) -> Iterator[tuple[str, str]]:
    for key, child in children(value):
        if type(child) in (dict, list):
            yield from _leaves(child, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", go_text(child)
