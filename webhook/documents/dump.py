"""Writes YAML that kubectl reads back unchanged. PyYAML alone would leave `y`, `1e3` and `0o7` unquoted."""

import yaml

from webhook.base.data import JSON
from webhook.documents.scalars import resolve


class _Dumper(yaml.SafeDumper):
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


_Dumper.add_representer(str, _Dumper.represent_str)


def dump_yaml(value: JSON) -> str:
    """One document, in block style, with keys in their own order."""
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
    return text[:-4] if text.endswith("\n...\n") else text
