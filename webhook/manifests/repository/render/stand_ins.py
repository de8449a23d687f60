"""Stand-ins for the secrets in a chart's values and templates, which tell what part of helm's error may be shown.

A template can change a secret past recognition before an error quotes it. So a chart that fails is rendered again
with stand-ins, and what only the first error says is hidden.
"""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Final

from msgspec.structs import replace

from webhook.base.data import JSON
from webhook.base.errors import InputError
from webhook.base.text import SENSITIVE_KEY
from webhook.documents import decode, read_documents
from webhook.manifests.repository.model import Values
from webhook.manifests.repository.packages.chart import ASSIGNMENT
from webhook.manifests.repository.packages.chart_files import pack, unpack
from webhook.manifests.repository.render.redaction import HIDDEN, LONG_SECRET
from webhook.manifests.repository.render.template_secrets import TemplateSecrets
from webhook.manifests.repository.render.workspace import as_yaml

_WORDS: Final = re.compile(r"\w+").findall


class StandIns:
    """A chart's `files` and `layers` of values, with a stand-in for all that is under a key such as `password`.

    A copy of such a secret in another value, as by an alias or in a list of arguments, gets the same stand-in.
    So do the literals of Secrets, if `said`, which is helm's error, names a file that has any.
    """

    def __init__(self, files: dict[str, bytes], layers: Sequence[Values], said: str) -> None:
        # A schema that the real values passed could refuse a stand-in.
        self._with_schemas = "schema" in said
        self._template_words: set[str] = set()
        templates = [*_templates(files)]
        self.literals = TemplateSecrets(text for _, text in templates)
        # Otherwise their stand-ins could only make the chart fail for another reason.
        self.with_literals = any(f"/{name}" in said and self.literals.holds_any(text) for name, text in templates)
        self._secrets = set(self.literals.literals) if self.with_literals else set()
        #: The secrets to look for in other values, longest first. They are known only once all values have been read.
        self._copied: list[str] = []
        named = {os.path.normpath(str(layer.value)) for layer in layers if layer.option == "--values"}
        for _ in range(2):
            self.layers, self.files = list(map(self._layer, layers)), self._files(files, named)
            self._copied = sorted((each for each in self._secrets if len(each) >= LONG_SECRET), key=len, reverse=True)
        self.replaced_any = bool(self._secrets)

    def shown(self, said: str, with_stand_ins: str) -> str:
        """The parts of an error that helm also says with stand-ins, or whose words are all the templates' own."""
        in_both, secret_words = set(with_stand_ins.split()), set(_WORDS(" ".join(self._secrets)))

        def is_safe(part: str) -> bool:
            words = set(_WORDS(part))
            is_known = part in in_both or (bool(words) and words <= self._template_words)
            return is_known and words.isdisjoint(secret_words)

        return " ".join(" ".join(parts) if safe else HIDDEN for safe, parts in groupby(said.split(), is_safe))

    def _layer(self, layer: Values) -> Values:
        if not isinstance(layer.value, str):
            return replace(layer, value=self._value(layer.value))
        key, _, text = layer.value.partition("=")
        if layer.option in ("--set", "--set-string"):
            return replace(layer, value=ASSIGNMENT.sub(self._assignment, layer.value))
        if layer.option == "--set-literal" or (layer.option == "--set-file" and SENSITIVE_KEY(key)):
            return replace(layer, value=f"{key}={self._value(text, bool(SENSITIVE_KEY(key)))}", option="--set-literal")
        return layer

    def _assignment(self, found: re.Match[str]) -> str:
        key, text = found.groups()
        if text in ("true", "false", "null"):
            return found[0]
        return f"{key}={self._value(text, bool(SENSITIVE_KEY(key)))}"

    def _files(self, files: dict[str, bytes], values_files: set[str]) -> dict[str, bytes]:
        changed = {}
        for name, data in files.items():
            last = posixpath.basename(name)
            try:
                if last == "values.yaml" or name in values_files:
                    data = b"\n---\n".join(as_yaml(self._value(each.value)) for each in read_documents(data, name))
                elif name.startswith("charts/") and last.endswith(".tgz"):
                    data = pack(self._files(unpack(data, name), set()))
                elif "templates/" in name:
                    if self.with_literals and self.literals.holds_any(decode(data)):
                        data = self.literals.with_stand_ins(decode(data)).encode()
                    self._template_words.update(_WORDS(decode(data)))
            except InputError:
                pass  # helm fails on this file too, and names only its line.
            if self._with_schemas or last != "values.schema.json":
                changed[name] = data
        return changed

    def _value(self, value: JSON, is_secret: bool = False) -> JSON:
        """A stand-in has the type and the length of its secret, so that the chart is likely to fail in the same way."""
        if type(value) is dict:
            data = ("data", "stringData") if value.get("kind") == "Secret" else ()
            return {
                key: self._value(each, is_secret or key in data or bool(SENSITIVE_KEY(key)))
                for key, each in value.items()
            }
        if type(value) is list:
            return [self._value(each, is_secret) for each in value]
        if not (value and type(value) in (str, int, float)):
            return value
        text = str(value)
        if is_secret:
            self._secrets.add(text)
        if type(value) is not str:
            return int("1" * len(text)) if is_secret or text in self._copied else value
        if not is_secret and (written := TemplateSecrets([text])).literals:
            self._secrets |= written.literals
            text = written.with_stand_ins(text)
        for secret in [text] if is_secret else self._copied:
            text = text.replace(secret, ("1" if secret.isdecimal() else "x") * len(secret))
        return text


def _templates(files: dict[str, bytes]) -> Iterator[tuple[str, str]]:
    """The name and text of what a chart and its subcharts may print: their templates, and the files that those read."""
    for name, data in files.items():
        with contextlib.suppress(InputError):  # helm fails on this file too.
            if name.startswith("charts/") and name.endswith(".tgz"):
                yield from _templates(unpack(data, name))
            elif "templates/" in name:
                yield name[name.index("templates/") :], decode(data)
            elif b"Secret" in data and name.endswith((".yaml", ".yml", ".tpl")) and not name.endswith("values.yaml"):
                yield name, decode(data)
