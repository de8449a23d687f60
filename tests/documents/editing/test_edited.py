import pytest

from webhook.base.changes import Change
from webhook.base.data import Unknown
from webhook.documents import Chunk, Document, read_documents
from webhook.documents.editing import EditError, Replacement, edited
from webhook.documents.variables import parse_around_variables


def change(op, path, value=None):
    return Change(op, tuple(int(step) if step.isdigit() else step for step in path.split(".")), value)


def put(path, value):
    return change("set", path, value)


def insert(path, value):
    return change("insert", path, value)


def remove(path):
    return change("remove", path)


def edit(data, *changes):
    """The changes are to the first document."""
    if isinstance(data, str):
        return edit(data.encode(), *changes).decode()
    return edited(data, "f.yaml", {read_documents(data, "f.yaml")[0]: changes}).data


DROP = put("s.drop", ["ALL"])
BLOCK = {
    "kubectl's-style-by-default": ("a: 1\n", [DROP], "a: 1\ns:\n  drop:\n  - ALL\n"),
    "own-step": ("a:\n    b:\n      -   c\n", [DROP], "a:\n    b:\n      -   c\ns:\n    drop:\n      -   ALL\n"),
    "another-document's-step": ("a: 1\n---\nb:\n   - 1\n", [put("c", [2])], "a: 1\nc:\n   - 2\n---\nb:\n   - 1\n"),
    "placeholder": ("s: {}  # why\nb: 1\n", [DROP], "s:  # why\n  drop:\n  - ALL\nb: 1\n"),
    "null": ("s: ~\nt: # why\n", [put("s.a", 1), insert("t.0", 1)], "s:\n  a: 1\nt: # why\n- 1\n"),
    "quotes": ("a:  'x' # c\nb: \"x\"\n", [put("a", "it's"), put("b", "z")], "a:  'it''s' # c\nb: \"z\"\n"),
    "neighbour's-quote": ("a:\n- 'x'\n", [insert("a.1", "z")], "a:\n- 'x'\n- 'z'\n"),
    "comments": ("a:\n  b: 1\n    # b\n\n# c\nc: 1\n", [put("a.d", 1)], "a:\n  b: 1\n    # b\n  d: 1\n\n# c\nc: 1\n"),
    "before-an-item's-comment": ("a:\n# x\n- x\n", [insert("a.0", "w")], "a:\n- w\n# x\n- x\n"),
    "after-lines-of-text": ("a: |\n  x\n  # y\n\n# end\n", [put("b", 1)], "a: |\n  x\n  # y\nb: 1\n\n# end\n"),
    "after-kept-lines": ("a: |+\n  x\n\n", [put("b", 1)], "a: |+\n  x\n\nb: 1\n"),
    "lines-of-text": ("a: | # c\n  x\n", [put("a", "z\n"), put("b", "1\n2")], "a: | # c\n  z\nb: |-\n  1\n  2\n"),
    "lines-below-a-gap": ("a:\n\n  b: 1\n", [put("a", "x\n")], 'a: "x\\n"\n\n'),
    "first-key-of-an-item": ("l:\n- a: 1\n  b: 2\n", [remove("l.0.a")], "l:\n- b: 2\n"),
    "emptied": ("a: # c\n  b: 1\nl:\n- 1\n", [remove("a.b"), remove("l.0")], "a: {} # c\nl: []\n"),
    "duplicate-key": ("a: 1\na: 2\nb: 1\nb: 2\n", [put("a", 3), remove("b")], "a: 1\na: 3\n"),
    "true-is-not-1": (
        "a: 1\nb: yes\nc: 0x10\n",
        [put("a", True), put("b", True), put("c", 16.0)],
        "a: true\nb: yes\nc: 0x10\n",
    ),
    "escaped-apostrophe": ('a: "it\\\'s"\nb: 1\n', [put("b", 2)], 'a: "it\\\'s"\nb: 2\n'),
    "end-marker": ("a: ${A}\n...\n", [put("b", "${B}")], "a: ${A}\nb: ${B}\n...\n"),
}
BRACKETS = {
    "kyaml": (
        '{\n  a: "x",\n  c: [{\n    d: 1,\n  }],\n}\n',
        [put("c.0.s", {"drop": ["ALL"]})],
        '{\n  a: "x",\n  c: [{\n    d: 1,\n    s: {\n      drop: [\n        "ALL",\n      ],\n    },\n  }],\n}\n',
    ),
    "flow": ("s: { a: 1 } # c\n", [DROP, put("s.m", {"b": "x,"})], 's: { a: 1, drop: [ALL], m: { b: "x," } } # c\n'),
    "ends": ("l: [a, b, c]\n", [remove("l.2"), remove("l.0")], "l: [b]\n"),
    "lines": ("l: [\n  a # c\n]\n", [insert("l.1", "b")], "l: [\n  a, # c\n  b\n]\n"),
    "final-comma": ("l: [\n  a,\n]\n", [insert("l.1", "b")], "l: [\n  a,\n  b,\n]\n"),
    "no-values": ("m: {a, b: }\nl: [c: 1]\n", [put("m.a", 1), put("l.0.d", 2)], "m: {a: 1, b: }\nl: [{c: 1, d: 2}]\n"),
    "json": ('{\n\t"s": {}\n}', [DROP], '{\n\t"s": {\n\t\t"drop": [\n\t\t\t"ALL"\n\t\t]\n\t}\n}'),
    "json-last": ('{\n  "a": 1,\n  "b": 2\n}\n', [remove("b")], '{\n  "a": 1\n}\n'),
    "tight-json": ('{"a":"\\ud83d\\ude00"}{"b":1}', [put("s", [1, "x"])], '{"a":"\\ud83d\\ude00","s":[1,"x"]}{"b":1}'),
}
SHARED = "a: &x\n  p: 1\n  q: 2\n"
ANCHORS = {
    "at-an-alias": (SHARED + "b: *x # c\n", [put("b.p", 3)], SHARED + "b: # c\n  <<: *x\n  p: 3\n"),
    "alias-item": (SHARED + "b:\n- *x\n", [put("b.0.r", 3)], SHARED + "b:\n- <<: *x\n  r: 3\n"),
    "alias-in-flow": (SHARED + "b: [*x]\n", [put("b.0.r", 3)], SHARED + "b: [{<<: *x, r: 3}]\n"),
    "alias-loses-a-key": (SHARED + "b: *x\n", [remove("b.p")], SHARED + "b:\n  q: 2\n"),
    "alias-of-a-scalar": ("a: &x 1\nb: *x\n", [put("b", 2)], "a: &x 1\nb: 2\n"),
    "through-a-merge": (SHARED + "b:\n  <<: *x\n", [put("b.p", 3)], SHARED + "b:\n  <<: *x\n  p: 3\n"),
    "key-above-a-merge": (SHARED + "b:\n  p: 0\n  <<: *x\n", [put("b.p", 3)], SHARED + "b:\n  <<: *x\n  p: 3\n"),
    "merge-loses-a-key": (SHARED + "b:\n  <<: *x\n  p: 0\n", [remove("b.p")], SHARED + "b:\n  q: 2\n"),
    "unused-anchor": ("a: &x 1\n", [put("a", 2)], "a: &x 2\n"),
    "every-use-alike": (
        SHARED + "b: *x\nc:\n  <<: *x\n",
        [put(f"{key}.r", 3) for key in "abc"],
        SHARED + "  r: 3\nb: *x\nc:\n  <<: *x\n",
    ),
    "alike-and-more": (
        SHARED + "b: *x\n",
        [put("a.r", 3), put("b.r", 3), put("b.s", 4)],
        SHARED + "  r: 3\nb:\n  <<: *x\n  s: 4\n",
    ),
    "the-use-overrides-it": ("a: &x {p: 1}\nb: {<<: *x, p: 2}\n", [put("a.p", 3)], "a: &x {p: 3}\nb: {<<: *x, p: 2}\n"),
}
ENCODINGS = {
    "no-final-newline": (b"a: 1\r\nb: 2", [put("c", 3)], b"a: 1\r\nb: 2\r\nc: 3"),
    "last-line-goes": (b"a: 1\r\nb: 2", [remove("b")], b"a: 1"),
    "mixed": (b"a:\n  b: 1\r\nc: 1\r", [put("a.d", 1), put("e", 1)], b"a:\n  b: 1\r\n  d: 1\r\nc: 1\re: 1\r"),
    "bad-bytes": (b"m: {a: \xe2\x82, b: 1} #\xff\n", [put("m.b", 2)], b"m: {a: \xe2\x82, b: 2} #\xff\n"),
    "joined-marks": (b"---\n\xef\xbb\xbfa: 1\n", [put("a", 2)], b"---\n\xef\xbb\xbfa: 2\n"),
    "utf-16": ("a: 😀\n".encode("utf-16"), [put("b", "é")], "a: 😀\nb: é\n".encode("utf-16")),
}
CASES = BLOCK | BRACKETS | ANCHORS | ENCODINGS


@pytest.mark.parametrize("name", CASES)
def test_the_edited_text(name):
    before, changes, after = CASES[name]
    assert edit(before, *changes) == after


@pytest.mark.parametrize("text", ["yes", "n", "Off", "1e3", "0o7", "22:22", "2024-01-02", "=", "<<", "~", "", "a: b"])
def test_a_string_that_any_yaml_would_misread_is_quoted(text):
    assert edit("a: x\n", put("a", text), Change("set", (text,), 1)) == f'a: "{text}"\n"{text}": 1\n'


@pytest.mark.parametrize(
    ("text", "changes", "reason"),
    [
        (SHARED + "b: *x\n", [put("a.p", 3)], "f.yaml:1:1: error: cannot edit this: the anchor &x shares this with b,"),
        (SHARED + "b: *x\n", [put("a.p", 3), put("b.p", 4)], "the anchor &x shares this with b,"),
        (SHARED + "b: {<<: *x}\n", [put("a.r", 3)], "the anchor &x shares this with b.r,"),
        (SHARED + "b: [*x]\n", [remove("a")], "the anchor &x shares this with b[0],"),
        ("a: &x [1]\nb: *x\n", [insert("a.1", 2)], "the anchor &x shares this with b,"),
        ("a: &x [1, 2]\nb: *x\n", [remove("a.1")], "the anchor &x shares this with b,"),
        ("a: &x k\nb: {*x : 1}\n", [put("a", "l")], "would not read as intended"),
        ("a: text\n", [put("a.b", 1)], "cannot set a.b: a is of type string"),
        ("a: 1\n", [put("a", [Unknown((), "")])], "not known"),
        ("a: 1\n", [put("a", "\ud800")], "cannot edit this"),
    ],
)
def test_what_is_refused(text, changes, reason):
    with pytest.raises(EditError) as caught:
        edit(text, *changes)
    assert reason in str(caught.value)
    assert caught.value.document.line == 1


@pytest.mark.parametrize("document", [Document({"a": 1}, "f"), *read_documents("a: 1 # as it was\n", "f")])
def test_a_document_that_is_not_the_text_of_the_file_is_refused(document):
    with pytest.raises(EditError):
        edited(b"a: 1\n", "f", {document: [put("a", 2)]})


def test_the_items_of_a_list_share_their_anchors():
    data = b"a: 1\n---\nitems:\n- s: &x {p: 1}\n- s: *x\n"
    items = read_documents(data, "f")[1].items()
    assert edited(data, "f", dict.fromkeys(items, (put("s.p", 2),))).data == data.replace(b"p: 1", b"p: 2")
    with pytest.raises(EditError, match=r"items\[1\].s"):
        edited(data, "f", {items[0]: [put("s.p", 2)]})


def test_text_that_is_yaml_only_once_its_variables_are_filled_in():
    text = "m: {app: ${APP}}\n"
    [document] = parse_around_variables(Chunk(text, "f"))
    assert edited(text.encode(), "f", {document: [put("m.b", "${B}")]}).data == b'm: {app: ${APP}, b: "${B}"}\n'


def test_replacements_have_positions_in_characters_and_in_bytes():
    data = "\ufeffé: 1\r\nb: 2\r\n".encode()
    assert edited(data, "f", {read_documents(data, "f")[0]: [put("é", 5), put("c", 3)]}).replacements() == [
        Replacement(1, 3, 1, 5, " 5", offset=6, length=2),
        Replacement(3, 1, 3, 1, "c: 3\r\n", offset=16, length=0),
    ]
