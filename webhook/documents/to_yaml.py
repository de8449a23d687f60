"""Writes YAML that kubectl reads back unchanged. PyYAML alone would leave `y`, `1e3` and `0o7` unquoted."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from webhook.base.data import JSON
from webhook.documents.scalars import resolve


def dump_yaml(value: JSON, compact: bool = False) -> str:
    """`compact` puts each list or map of scalars on one line."""
    text: str = _dumper()(value, default_flow_style=None if compact else False)
    return text[:-4] if text.endswith("\n...\n") else text


@cache
def _dumper() -> Callable[..., Any]:
    import yaml  # As in reader.py.

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: JSON) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

        def represent_str(self, data: str) -> yaml.ScalarNode:
            style = None
            if not data.replace("\n", "").isprintable() or type(resolve(data)) is not str:
                style = '"'
            elif "\n" in data:
                style = "|"
            return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    Dumper.add_representer(str, Dumper.represent_str)
    return partial(yaml.dump, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=2**30)
