"""The reader against real kubectl: each text must give the same objects, or an error from both."""

import json
import os
import random
import subprocess

import pytest

from tests.support import program
from webhook.base.errors import InputError
from webhook.documents import dump_yaml, read_documents
from webhook.manifests import Manifest
from webhook.manifests.objects import find_objects

HEAD = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n"
OBJECT = '{\n\t"apiVersion": "example.com/v1",\n\t"kind": "Thing",\n\t"metadata": {"name": "a"},\n\t"v": [1.0, 1e3]\n}'
FLOW = "{apiVersion: v1, kind: Secret, metadata: {name: s}}"
SCALARS = """yes No ON off True ~ Null yEs tRue y Y n N 0644 0x1F 0b11 1_000 +1 0o644 0O644 0X1F 089 1e3 1.0e3 1e-3 -.5
1234e56 1e999 1.0 1. 1.0e+3 1.10 22:22 1:30.5 2024-01-02 2024-01-02T03:04:05Z 2024-13-45 = << 9223372036854775807
9223372036854775808 18446744073709551616 1.2345678901234567e18 0x_F _1 .5_5 ._5 -0 -0x10 1__0 0x 1e 1.2.3"""
KEYS = "80 on n 1.50 0x10 1e3 1e7 0.00001 3.14159265358979 2024-01-02 .inf"

ACCEPTED = {
    "scalars": HEAD + "v:\n" + "".join(f"  - {scalar}\n" for scalar in SCALARS.split()) + "  -\n",
    "keys": HEAD + "v:\n" + "".join(f"  - {key}: 1\n" for key in KEYS.split()),
    "tags": HEAD + "v: [!foo bar, !foo 1, !!binary aGk=, !!set {a}, !!str 1, !!int '1', !!float 1, ! 12, !!null '']",
    "duplicate-key": HEAD + "v: {a: {x: 1}, a: {y: 2}}",
    "merge-then-own": HEAD + "b: &b {x: 1, z: 1}\nv: {<<: *b, x: 2}",
    "own-then-merge": HEAD + "b: &b {x: 1}\nv: {x: 2, <<: *b}",
    "merge-list": HEAD + "a: &a {x: 1}\nb: &b {x: 2, z: 2}\nv: {<<: [*a, *b]}",
    "quoted-merge-key": HEAD + "v: {'<<': {x: 1}}",
    "anchor-twice": HEAD + "a: &x 1\nb: &x 2\nc: &y [&y 3]\nv: [*x, *y]",
    "alias-as-key": HEAD + "a: &k name\nv: {*k : 1}",
    "tabs": HEAD + "v:\tx\ty",
    "escaped-apostrophe": HEAD + r"""v: ["it\'s", 'a\''b', c\'d, "\\'"]""",
    "block-at-the-end": HEAD + "v: |\n  x",
    "utf-8-bom": (HEAD + "v: é").encode("utf-8-sig"),
    "utf-16-crlf": (HEAD + "v: |\n  é\n").replace("\n", "\r\n").encode("utf-16"),
    "invalid-utf-8": HEAD.encode() + b"v: caf\xe9",
    "separators": f"--- # note\n{HEAD}---\n---\n# only\n---\nnull\n---#x\n{HEAD}v: 2\n...\n---\n",
    "json-in-a-row": OBJECT + "\n" + OBJECT,
    "json-documents": f"---\n{OBJECT}\n---\n{HEAD}",
    "flow-yaml": FLOW,
    "null-items": f"{HEAD}items:\n---\n{HEAD}v: 2",
    "list": f"apiVersion: v1\nkind: List\nitems: [{FLOW}]",
    "typed-list": "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}]",
    "any-kind-with-items": f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\nitems: [{FLOW}]",
}
REFUSED = {
    "infinity": HEAD + "v: .inf",
    "nan": HEAD + "v: .nan",
    "null-key": HEAD + "v: {~: 1}",
    "map-as-key": HEAD + "v: {{a: b}: 1}",
    "anchor-inside-itself": HEAD + "v: &a [*a]",
    "escaped-slash": HEAD + r'v: "\/"',
    "wrong-tag": HEAD + "v: !!int x",
    "utf-16-without-mark": HEAD.encode("utf-16-le"),
    "text-after-separator": f"{HEAD}--- {FLOW}",
    "directive": f"%YAML 1.1\n---\n{HEAD}",
    "nested-list": f"apiVersion: v1\nkind: List\nitems: [{{apiVersion: v1, kind: List, items: [{FLOW}]}}]",
    "top-level-array": f"[{FLOW}]",
    "anchor-across-documents": f"{HEAD}v: &a 1\n---\n{HEAD}v: *a",
    "items-that-are-no-list": f"{HEAD}items: 1",
}


def by_kubectl(data, tmp_path):
    """`label --local` decodes and prints without a server. None if it refuses."""
    (tmp_path / "in.yaml").write_bytes(data)
    command = [program("kubectl"), "label", "--local", "-f", tmp_path / "in.yaml", "absent-", "-o", "json"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "KUBECONFIG": os.devnull})
    if done.returncode:
        return None
    objects = json.loads("[" + done.stdout.replace('label "absent" not found.\n', "").replace("}\n{", "},{") + "]")
    for value in objects:
        assert not value["metadata"].pop("labels", None)
    return objects


def by_admit(data):
    try:
        found = [found for document in read_documents(data, "f") for found in find_objects(document)]
    except InputError:
        return None
    return [manifest.value for manifest in found] if all(isinstance(item, Manifest) for item in found) else None


def same(ours, theirs):
    """As JSON, since 1 == True in Python. kubectl prints floats below 1e21 as digits."""
    ours, theirs = (json.loads(json.dumps(side), parse_int=_number) for side in (ours, theirs))
    assert json.dumps(ours, sort_keys=True, indent=1) == json.dumps(theirs, sort_keys=True, indent=1)


def _number(text):
    return int(text) if -(2**63) <= int(text) < 2**63 else float(text)


@pytest.mark.parametrize("name", [*ACCEPTED, *REFUSED])
def test_the_same_as_kubectl(name, tmp_path):
    text = (ACCEPTED | REFUSED)[name]
    data = text.encode() if isinstance(text, str) else text
    theirs = by_kubectl(data, tmp_path)
    assert bool(theirs) == (name in ACCEPTED)
    same(by_admit(data), theirs)


def number_like(count):
    generator = random.Random(1)
    words = ("".join(generator.choices("0000111789+-.._eExXobBaf", k=generator.randint(1, 7))) for _ in range(count))
    return sorted(set(words) - {"-"})


def test_generated_scalars(tmp_path):
    data = (HEAD + "v:\n" + "".join(f"  - [{word!r}, {word} ]\n" for word in number_like(20_000))).encode()
    same(by_admit(data), by_kubectl(data, tmp_path))


def test_kubectl_reads_what_is_dumped(tmp_path):
    words = [
        *number_like(2000),
        *SCALARS.split(),
        "",
        " a",
        "a\n",
        "a\n\n",
        " a\nb",
        "a\n---\nb",
        "\x85",
        "é\u2028",
        "/",
    ]
    value = {"apiVersion": "a.b/v1", "kind": "T", "metadata": {"name": "a"}, "v": [{word: word} for word in words]}
    assert by_kubectl(dump_yaml(value).encode(), tmp_path) == [value]
