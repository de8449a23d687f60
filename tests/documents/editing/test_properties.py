"""Random changes to generated files. ADMIT_FUZZ_EXAMPLES lengthens the run."""

import json
import os
import re
from random import Random

from tests.documents.editing import varied
from tests.documents.test_kubectl import by_kubectl
from webhook.base.changes import difference
from webhook.base.data import dig
from webhook.documents import decode, read_documents
from webhook.documents.editing import EditError, edited

SEEDS = range(int(os.environ.get("ADMIT_FUZZ_EXAMPLES", 150)))


def canonical(values):
    return json.dumps(values, sort_keys=True)


def generate(seed):
    """A file, its encoding, each document's changes and new value, and the characters that may go."""
    random = Random(seed)
    text, wanted, loose = "", [], set()
    for number in range(random.choice([1, 1, 3])):
        old = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}
        old["v"] = {key: varied.value(random) for key in random.sample(varied.KEYS[:7], 3)}
        writer = varied.Writer(random, plain=random.random() < 0.4)
        if random.random() < 0.15:
            writer.flow(old, (), random.choice(["", None]), is_json=True)
            writer.text += "\n"
        else:
            writer.block(old, 0)
        changes, new = varied.changes(random, old) if random.random() < 0.9 else ([], old)
        text += "--- # next\n" * (number > 0)
        for change in changes:
            path = change.path
            if change.op == "insert" or path not in writer.spans:
                while path not in writer.spans or path == change.path:
                    path = path[:-1]
                if dig(old, path):
                    continue  # Only a placeholder makes way for what is added.
            # A map or list whose members all go is replaced, and equal items cannot be told apart.
            if change.op == "remove" and (
                type(path[-1]) is int or not dig(old, path[:-1]).keys() & dig(new, path[:-1])
            ):
                path = path[:-1]
            loose.update(range(*(len(text) + index for index in writer.spans[path])))
        text += writer.text
        wanted.append((changes, new))
    return *varied.saved(random, text), wanted, loose


def edits_of(data, wanted):
    return {document: changes for document, (changes, _) in zip(read_documents(data, "f"), wanted, strict=True)}


def test_only_what_must_change_does():
    for seed in SEEDS:
        data, encoding, wanted, loose = generate(seed)
        edits = edits_of(data, wanted)
        new = edited(data, "f", edits).data
        documents = read_documents(new, "f")
        assert canonical([document.value for document in documents]) == canonical([v for _, v in wanted]), seed

        rebuilt, text = data, decode(data)
        starts = [0, 0, *(match.end() for match in re.finditer("\n", text))]
        for part in reversed(edited(data, "f", edits).replacements()):
            rebuilt = rebuilt[: part.offset] + part.text.encode(encoding) + rebuilt[part.offset + part.length :]
            span = range(starts[part.line] + part.column - 1, starts[part.end_line] + part.end_column - 1)
            assert text[span.start : span.stop] == decode(data[part.offset :][: part.length].decode(encoding)), seed
            assert not "".join(text[index] for index in span if index not in loose).strip(" \n,"), seed
        assert rebuilt == new, seed
        assert new.decode(encoding).endswith("\n") or not data.decode(encoding).endswith("\n"), seed

        again = {each: difference(each.value, value) for each, (_, value) in zip(documents, wanted, strict=True)}
        sets = {
            each: [c for c in changes if c.op == "set"] for each, (changes, _) in zip(documents, wanted, strict=True)
        }
        assert edited(new, "f", again).data == edited(new, "f", sets).data == new, seed


def test_kubectl_reads_the_edited_text_as_intended(tmp_path):
    texts, values = ["# YAML\n"], []
    for seed in SEEDS[:3000]:
        data, encoding, wanted, _ = generate(seed)
        texts.append(edited(data, "f", edits_of(data, wanted)).data.decode(encoding).removeprefix("\ufeff"))
        values += [value for _, value in wanted]
    joined = "---\n".join(text if text.endswith("\n") else text + "\n" for text in texts)
    assert canonical(by_kubectl(joined.encode(), tmp_path)) == canonical(values)


def test_an_edit_among_aliases_is_exact_or_names_the_anchor():
    made = 0
    for seed in SEEDS:
        random = Random(seed)
        writer = varied.Writer(random)
        writer.text = "v:\n  first: &x\n"
        writer.block({key: varied.value(random, 1) for key in "abc"}, 4)
        uses = ["*x", "[*x, 1]", "{<<: *x}", "{a: 1, <<: [{b: 2}, *x], c: 3}", "\n    <<: *x\n    a: 1", "\n  - *x # c"]
        data = (writer.text + "".join(f"  u{n}: {use}\n" for n, use in enumerate(random.sample(uses, 2)))).encode()
        [document] = read_documents(data, "f")
        changes, new = varied.changes(random, document.value)
        try:
            assert canonical(read_documents(edited(data, "f", {document: changes}).data, "f")[0].value) == canonical(
                new
            )
            made += 1
        except EditError as error:
            assert "the anchor &x" in error.reason, seed
            assert any(change.path[1] == "first" for change in changes), seed
    assert made > len(SEEDS) / 3
