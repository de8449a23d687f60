"""Any text can be outlined and followed, whatever is wrong with it."""

import random

from webhook.documents import Document
from webhook.documents.place import Place
from webhook.manifests.repository.trace.chart.matching import find_field
from webhook.manifests.repository.trace.chart.outline import Outline
from webhook.manifests.repository.trace.placed import Placed

ACTIONS = ("if .Values.a", "if $.Values.b", "else", "else if x", "end", "with .Values.a", "range .", "", "/* x */", ".")
PARTS = (
    *("\n", "\n", "\n  ", "  ", "- ", "-", "a:", "a: ", "b: ", '"', "#", "\n---\n", "{{", "}}", "{{/*", "\0", "|"),
    *(f"{{{{ {action} }}}}" for action in (*ACTIONS, ".Values.a | nindent 2", "toYaml .Values.a.b | indent 0")),
)
VALUE = {"a": {"b": [{"name": "x", "a": 1}, "y"], "a": "z"}, "b": ""}
PATHS = [(), ("a", "a"), ("a", "b", 0, "a"), ("a", "b", 1), ("a", "b", 5, "c"), ("b", "c"), ("c", 0)]


def test_any_text_gives_a_line_within_it():
    draw = random.Random(1)
    values = Placed(VALUE, Place(Document(VALUE, "values.yaml")))
    for _ in range(2000):
        text = "".join(draw.choices(PARTS, k=draw.randint(1, 25)))
        for document in Outline(text, values).documents:
            assert all(0 <= find_field(document, VALUE, path)[0] <= text.count("\n") + 1 for path in PATHS), text
