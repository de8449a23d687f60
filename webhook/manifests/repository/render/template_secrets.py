"""Finds what a chart's templates write literally into Secrets. A template is no YAML, so this goes by its text."""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from webhook.manifests.repository.render.redaction import HIDDEN

_STRING: Final = r'"(?:\\.|[^"\\\n])*+"|`[^`]*+`'
_ACTION: Final = re.compile(rf"\{{\{{(?:{_STRING}|[^}}]|\}}(?!\}}))*+(?:\}}\}})?")
_IS_SECRET: Final = re.compile(r"""\bkind["']?: *["']?Secret\b""").search
_DOCUMENT: Final = re.compile(r"(?m)(?:^(?!---\s).*\n?)+")
#: From the key to the next one that is not indented further.
_DATA: Final = re.compile(
    r"""(?m)^( *+).*?\b(?:data|stringData)["']?:(.*(?:\n(?!(?!\1 ) *+["']?\w+["']?:(?:\s|$)).*)*)"""
)
_DEFINITION: Final = re.compile(r'(?s)\{\{-? *define +"([^"]*)"[^}]*\}\}(.*?)(?=\{\{-? *define |\Z)')
_INCLUDED: Final = re.compile(r'\b(?:include|template) +"([^"]*)"').findall
#: A string, and what comes before it if that makes it a name or a message.
_OPERAND: Final = re.compile(rf"(\b(?:include|template|define|required|fail) +)?({_STRING})")
_CONDITION: Final = re.compile(r"\{\{-? *(?:if|else|/\*)").match
_TAKES_KEYS: Final = re.compile(r"\b(?:dict|index|get|dig|hasKey)\b").search
#: A line of text without its key.
_VALUE: Final = re.compile(r"(?m)(?:^ *+[\w.-]++:(?=\s|$))?[ \t]*+(.*)")
#: Tags, escapes and verbs of printf stay, so that a stand-in is likely to fail as its secret does.
_REPLACED: Final = re.compile(r"!!(?:int|float|bool|str|binary|timestamp|null)\b|\\.|%[a-z]|(\w)")


class TemplateSecrets:
    """The literals in the `data` and `stringData` of Secrets, in their variables, and in the templates they include."""

    def __init__(self, texts: Iterable[str]) -> None:
        texts = [*dict.fromkeys(texts)]
        #: By text, the parts of it that end up in a Secret.
        self._parts = {text: [*_secret_parts(text)] for text in texts if _IS_SECRET(text)}
        actions = (action for text in texts if self._parts for action in _ACTION.findall(text))
        self._fields = {field for action in actions for field in re.findall(r"\.(\w+)", action)}
        definitions: dict[str, list[re.Match[str]]] = {}
        for found in (found for text in texts if self._parts for found in _DEFINITION.finditer(text)):
            definitions.setdefault(found[1], []).append(found)
        waiting = [text[start:end] for text, parts in self._parts.items() for start, end in parts]
        for part in waiting:
            for found in (found for name in _INCLUDED(part) for found in definitions.pop(name, ())):
                self._parts.setdefault(found.string, []).append(found.span(2))
                waiting.append(found[2])
        self._written = "\n".join(waiting)
        self._spans = {text: sorted(self._literals_in(text)) for text in self._parts}
        self.literals = {text[start:end] for text, spans in self._spans.items() for start, end in spans}

    def holds_any(self, text: str) -> bool:
        return text in self._parts

    def with_stand_ins(self, text: str) -> str:
        characters = list(text)
        for start, end in self._spans.get(text, ()):
            characters[start:end] = _REPLACED.sub(_stand_in, text[start:end])
        return "".join(characters)

    def hide(self, said: str, is_vetted: bool) -> str:
        """An error without the literals that it quotes, or the part of a secret that helm took for code.

        `is_vetted` says that it was compared with the error for stand-ins, so that a literal in it is a coincidence.
        """
        if "parse error" in said:
            said = re.sub(r'"((?:\\.|[^"\\])*)"', lambda it: HIDDEN if it[1] in self._written else it[0], said)
        for literal in sorted(
            (each for each in self.literals if not is_vetted and each in said), key=len, reverse=True
        ):
            said = re.sub(rf"(?<![\w./]){re.escape(literal)}(?![\w/])", HIDDEN, said)
        return said

    def _literals_in(self, text: str) -> Iterator[tuple[int, int]]:
        for start, end in self._parts[text]:
            spans = []
            for action in _ACTION.finditer(text, start, end):
                spans += [each.span(1) for each in _VALUE.finditer(text, start, action.start())]
                start = action.end()
                keys = self._fields if _TAKES_KEYS(action[0]) else ()
                for each in () if _CONDITION(action[0]) else _OPERAND.finditer(text, *action.span()):
                    if not each[1] and each[2][1:-1] not in keys:
                        spans.append((each.start(2) + 1, each.end(2) - 1))
            spans += [each.span(1) for each in _VALUE.finditer(text, start, end)]
            yield from (span for span in spans if any(map(str.isalnum, text[slice(*span)])))


def _secret_parts(text: str) -> Iterator[tuple[int, int]]:
    for document in _DOCUMENT.finditer(text):
        if _IS_SECRET(document[0]):
            yield from (data.span(2) for data in _DATA.finditer(text, *document.span()))
    yield from (action.span() for action in _ACTION.finditer(text) if re.search(r"\$\w+ *:?=", action[0]))


def _stand_in(found: re.Match[str]) -> str:
    return found[0] if not found[1] else "1" if found[1].isdecimal() else "x"
