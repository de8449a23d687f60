"""Writes random values as YAML or JSON in varied styles, and notes where each field stands."""

import json

from webhook.base.changes import Change, applied
from webhook.base.data import children

KEYS = ["name", "image", "spec", "a", "b", "c", "env", "x.io/k", "on", "80", "two words", "é"]
PLAIN = ["web", "nginx:1.29", "500m", "/a/b", "two words", "é😀", "--flag=1", "a#b"]
TEXTS = [*PLAIN, "yes", "n", "1e3", "0o7", "22:22", "2024-01-02", "=", "<<", "", " a", "a: b", "#", "it's", '"', "${A}"]
TEXTS += ["a,b", "- a", "*a", "~", "\t", "\x85\u2028", "a\nb\n", "a\n\n# b", " a\nb\n", "a\n\n", "---\n"]


def value(random, depth=0):
    shape = random.random() * (1 + depth * 0.6)
    if shape < 0.55:
        return {key: value(random, depth + 1) for key in random.sample(KEYS, random.randint(0, 4))}
    if shape < 0.9:
        return [value(random, depth + 1) for _ in range(random.randint(0, 3))]
    return random.choice([*TEXTS, *PLAIN, None, None, None, True, False, 0, 1, -7, 1.5, 1e-7])


def paths(value, at=()):
    for key, member in children(value):
        yield (*at, key), member
        yield from paths(member, (*at, key))


def changes(random, old):
    """Changes below `v`, of which none moves or holds the field of another, and the fields that they replace."""
    chosen, taken = [], []
    for _ in range(random.randint(1, 4)):
        path, member = random.choice(list(paths(old["v"], ("v",))) or [(("v",), old["v"])])
        op = random.choice(["set", "remove", "add", "add"])
        if op == "add" and type(member) is list:
            change = Change("insert", (*path, random.randint(0, len(member))), value(random, 2))
        elif op == "add" and (member is None or type(member) is dict):
            change = Change(
                "set", (*path, *random.sample(["new", "no", "k/1"], random.randint(1, 2))), value(random, 2)
            )
        else:
            change = Change("remove", path) if op == "remove" else Change("set", path, value(random, 2))
        reach = change.path[:-1] if change.op != "set" and type(change.path[-1]) is int else change.path
        if not any(other[: len(reach)] == reach[: len(other)] for other in taken):
            chosen.append(change)
            taken.append(reach)
    return chosen, applied(old, chosen)


def _quoted(value):
    return json.dumps(value, ensure_ascii=type(value) is str and not value.isprintable())


class Writer:
    """A `plain` text is one that can be read a line at a time."""

    def __init__(self, random, plain=False):
        self.random, self.plain, self.text = random, plain, ""
        self.step, self.dash = random.choice([2, 2, 3, 4]), random.choice([2, 2, 4])
        self.list_step = random.choice([0, self.step])
        #: For each field: where its entry starts, and where it ends with the rest of its line.
        self.spans = {}

    def chance(self, odds, fancy=False):
        return self.random.random() < odds and not (fancy and self.plain)

    def end_line(self):
        self.text += self.random.choice(["", "", "", " ", "  # note: - 'x"]) + "\n"

    def key(self, key):
        return key if key not in ("on", "80") and not self.chance(0.1, True) else json.dumps(key, ensure_ascii=False)

    def scalar(self, value):
        if value is None:
            return self.random.choice(["null", "~"])
        if value in PLAIN and self.chance(0.7):
            return "!!str " * self.chance(0.1, True) + value
        if type(value) is str and value.isprintable() and self.chance(0.5):
            return "'" + value.replace("'", "''") + "'"
        return _quoted(value)

    def block(self, value, column, path=(), compact=False):
        for position, (key, member) in enumerate(children(value)):
            if position or not compact:
                if self.chance(0.15):
                    self.text += self.random.choice(["\n", "# above\n", " " * column + "# above\n"])
                self.text += " " * column
            start = len(self.text)
            if type(key) is int:
                self.text += "-"
            else:
                self.text += f"? {self.key(key)}\n{' ' * column}:" if self.chance(0.02, True) else self.key(key) + ":"
            self.member(member, column, (*path, key))
            self.spans[*path, key] = start, len(self.text)

    def member(self, value, column, path):
        is_item, inner = type(path[-1]) is int, " " * (column + self.step)
        if anchored := self.chance(0.05, True):
            self.text += f" &a{len(self.text)}"
        if value and type(value) in (dict, list) and self.chance(0.8):
            if is_item and not anchored and not self.chance(0.1, True):
                self.text += " " * (self.dash - 1)
                self.block(value, column + self.dash, path, compact=True)
            else:
                self.end_line()
                self.block(value, column + (self.step if is_item or type(value) is dict else self.list_step), path)
        elif value in ("a\nb\n", "a\n\n# b", "a\n\n", "web") and self.chance(0.6):
            self.text += (
                " |+" if value == "a\n\n" else " |" if value[-1] == "\n" else " >-" if value == "web" else " |-"
            )
            self.end_line()
            self.text += "".join(f"{line and inner}{line}\n" for line in value.splitlines())
            if value == "a\n\n":
                self.text += "# kept\n"
        elif value is None and self.chance(0.5):
            self.end_line()
        else:
            self.text += "\n" + inner if self.chance(0.05, True) else " "
            if value == "two words" and self.chance(0.5, True):
                self.text += f"two\n{inner}words"
            else:
                self.flow(value, path, inner if self.chance(0.4, True) else None)
            self.end_line()

    def flow(self, value, path, indent, is_json=False):
        if type(value) not in (dict, list):
            self.text += _quoted(value) if is_json else self.scalar(value)
            return
        opening, closing = "{}" if type(value) is dict else "[]"
        padding, inner = self.random.choice(["", " "]), None if indent is None else indent + " " * self.step
        self.text += opening
        for position, (key, member) in enumerate(children(value), 1):
            self.text += padding if inner is None else "\n" + inner
            start = len(self.text)
            if type(key) is str:
                self.text += json.dumps(key) + ":" + padding if is_json else self.key(key) + ": "
            self.flow(member, (*path, key), inner if self.chance(0.8) else None, is_json)
            self.text += "," * (position < len(value) or (not is_json and self.chance(0.2)))
            self.text += " # beside" * (inner is not None and not is_json and self.chance(0.2))
            self.spans[*path, key] = start, len(self.text)
        self.text += (padding if indent is None or not value else "\n" + indent) + closing


def saved(random, text):
    """A text as one of the many ways to save it gives it."""
    endings = random.choice([["\n"], ["\n"], ["\r\n"], ["\n", "\r\n"]])
    if random.random() < 0.3 and not text.endswith("\n\n"):
        text = text.removesuffix("\n")
    text = "".join(random.choice(endings) if char == "\n" else char for char in text)
    mark, encoding = random.choice([("", "utf-8")] * 4 + [("\ufeff", e) for e in ("utf-8", "utf-16-le", "utf-16-be")])
    return (mark + text).encode(encoding), encoding
