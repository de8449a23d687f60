import itertools

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifests.forms.unknowns import contradictions, show
from webhook.base.errors import InputError
from webhook.documents import Chunk, read_documents
from webhook.manifests import Manifest, OfflineLookups, Scenario, load_objects
from webhook.manifests.pieces import Piece

HEAD = "apiVersion: example.com/v1\nkind: Thing\nspec:\n"
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def read(text):
    return Piece(Chunk(text, "f"), "template").read()


HOLES = {
    "value": ("  a: {{ x }}\n  b: 1", {"a": "?", "b": 1}),
    "part-of-a-value": ('  a: "r/{{ x | default("}}") }}:1"', {"a": "?"}),
    "over-lines": ("  a: {{ x\n | string }}\n  b: 1", {"a": "?", "b": 1}),
    "key": ("  {{ 'k' }}: 1\n  b: 1", {"...": "?", "b": 1}),
    "conditional-key": ("{% if p %}\n  a: {b: 1}\n{% endif %}\n  c: 1", {"a": "?", "c": 1}),
    "both-branches": ("  {% if p %}\n  a: 1\n  {% else %}\n  a: 2\n  {% endif %}", {"a": "?"}),
    "set-again-later": ("{% if p %}\n  a: 1\n{% endif %}\n  a: 2", {"a": 2}),
    "loop": ("  - 1\n{% for i in [1, 2] if p %}\n  - a: {{ i }}\n{% endfor %}", [1, "?"]),
    "inline-block": ("  a: {% if p %}1{% else %}2{% endif %}\n  b: 1", {"a": "?", "b": 1}),
    "inline-block-as-a-line": ("  a: 1\n  {% if p %}b: 1{% endif %}\n", {"a": 1, "...": "?"}),
    "block-starts-the-line": ("  a: 1\n{% if p %}  b: 1\n{% endif %}", {"a": 1, "b": "?"}),
    "value-in-branches": ("  a:\n{% if p %}\n    x\n{% else %}\n    z\n{% endif %}\n  b: 1", {"a": "?", "b": 1}),
    "block-scalar": ("  a: |\n    x\n{% if p %}\n    z\n{% endif %}\n  b: |\n    x", {"a": "?", "b": "x\n"}),
    "inserted-value": ("  a:\n    {{ 'k: 1' }}\n  b: 1", {"a": "?", "b": 1}),
    "inserted-keys": ("  a:\n    b: 1\n    {{ 'k: 1' }}\n  c: 1", {"a": {"b": 1, "...": "?"}, "c": 1}),
    "inserted-by-filter": ("  a: {b: 1}\n{{ 'k: 1' | indent(2, true) }}", {"a": {"b": 1}, "...": "?"}),
    "inserted-items": ("  a:\n    - 1\n    {{ '- 2' }}", {"a": [1, "?"]}),
    "inserted-in-text": ("  a: |\n    x\n    {{ x }}\n  b: 1", {"a": "?", "b": 1}),
    "inserted-anywhere": ("  a:\n    b: 1\n{{ '    k: 1' }}", {"a": {"b": 1, "...": "?"}, "...": "?"}),
    "owner-depends-on-the-block": ("  - a: 1\n{% if p %}\n  - a: 2\n{% endif %}\n    b: 1", "?"),
    "raw": ("  a: '{% raw %}{{ $x }}{% endraw %}'", {"a": "{{ $x }}"}),
    "silent": ("{# a: 1\n #}\n{% set v = 1 %}\n{% macro m() %}\n  z: 1\n{% endmacro %}\n  a: 1", {"a": 1}),
}


def assert_true_to_every_rendering(text):
    (manifest,) = read(text)
    template = jinja2.Template(text)
    for p, q in itertools.product([False, True], repeat=2):
        try:
            (real,) = read_documents(template.render(p=p, q=q, x="v"), "f")
        except InputError:
            continue
        assert contradictions(manifest.value, real.value) == []
    return manifest


@pytest.mark.parametrize("name", HOLES)
def test_unknowns(name):
    body, expected = HOLES[name]
    assert show(assert_true_to_every_rendering(HEAD + body).value["spec"]) == expected


def bodies(depth, indent, items=False):
    """Maps and lists in which any run of members can be in a block."""
    pad = " " * indent
    leaf = st.sampled_from([" 1\n", " {{ x }}\n", ' "a{{ x }}"\n', " {% if q %}a{% endif %}\n"])
    below = [bodies(depth - 1, indent + 2, flag).map("\n{}".format) for flag in (False, True)] if depth else []
    member = st.builds(
        lambda key, value: pad + ("-" if items else f"{key}:") + value, st.sampled_from("abcd"), st.one_of(leaf, *below)
    )
    block = st.builds(
        lambda test, first, other: f"{{% if {test} %}}\n{first}{other}{{% endif %}}\n",
        st.sampled_from("pq"),
        member,
        st.just("") | member.map("{{% else %}}\n{}".format),
    )
    return st.lists(member | block, min_size=1, max_size=3).map("".join)


@SEEDED
@given(bodies(2, 2))
@pytest.mark.slow
def test_generated_templates_are_true_to_every_rendering(body):
    assert_true_to_every_rendering(HEAD + body)


PIECES = [
    "{{",
    "}}",
    "{%",
    "%}",
    "{#",
    "#}",
    "{{ x }}",
    "{% if p %}",
    "{% else %}",
    "{% endif %}",
    "{% raw %}",
    "'",
    '"',
]
PIECES += ["\n", "\n", "\n  ", "- ", "---\n", "items: ", "kind: ", "containers: ", "image: ", "metadata: ", "&a ", "*a"]


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_any_tags_give_objects_or_errors(text):
    for found in read("apiVersion: v1\nkind: Pod\nspec:\n  " + text):
        try:
            assert isinstance(found, InputError) or Scenario(OfflineLookups()).request(found).partial
        except InputError as error:
            assert error.problems[0].line >= 1


def test_objects_in_blocks_are_judged_as_if_taken():
    text = "{% if p %}\n" + HEAD + "  a: 1\n---\n{% endif %}\n{% for i in l %}\n" + HEAD + "  a: {{ i }}\n{% endfor %}"
    assert [(show(m.value["spec"]), m.line_of(("spec", "a"))) for m in read(text)] == [({"a": 1}, 5), ({"a": "?"}, 12)]


def test_a_default_that_depends_on_an_unknown_is_unknown():
    (manifest,) = read(POD.replace("IMAGE", "{{ x }}") + "      resources: {limits: {cpu: {{ y }} }}\n")
    (container,) = show(Scenario(OfflineLookups()).request(manifest).object["spec"]["containers"])
    assert (container["imagePullPolicy"], container["resources"]["requests"]) == ("?", {"cpu": "?"})


POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n    - name: a\n      image: IMAGE\n"
RULES = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: |\n    {{ if .x }}\n    image: {{ $y }}\n"


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        pytest.param("a.yaml", POD.replace("IMAGE", "{{ x }}"), "template", id="not-yaml"),
        pytest.param("a.yaml", POD.replace("IMAGE", '"{{ x }}"'), "template", id="quoted-image"),
        pytest.param("a.yaml", POD + "      args: ['{{ x }}']", "manifest", id="braces-in-arguments"),
        pytest.param("a.yaml.j2", POD + "      args: ['{{ x }}']", "template", id="named-as-a-template"),
        pytest.param("a.yaml", RULES, "manifest", id="someone-else's-template"),
    ],
)
def test_which_files_are_templates(tmp_path, name, text, form):
    (tmp_path / name).write_text(text)
    (manifest,) = load_objects([tmp_path])
    assert isinstance(manifest, Manifest) and manifest.form == form


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(POD.replace("IMAGE", "{{ .Values.image }}"), "f:7:14: .*\n.*\n.*\n.*helm template", id="helm"),
        pytest.param(POD.replace("IMAGE", '"{{ .Values.image }}"'), "Helm template", id="helm-quoted"),
        pytest.param("{{- if .Values.on }}\n" + POD + "{{- end }}", "Helm template", id="helm-block"),
        pytest.param(RULES + "b: c: d\n", "f:8:5: error: invalid YAML", id="yaml-error-beside-braces"),
        pytest.param(POD.replace("Pod", "{{ k }}"), "decides this object's kind", id="kind"),
        pytest.param(POD + "{% if p %}\n", "f:8:1: .*never closed", id="open-block"),
        pytest.param(POD + "---\n{% include 'more.yaml' %}\n", "f:9: .*whole document", id="included-document"),
    ],
)
def test_templates_that_cannot_be_judged(tmp_path, text, message):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=message):
        load_objects([tmp_path / "f"])
