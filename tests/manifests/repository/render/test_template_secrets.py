"""Errors do not quote what a chart writes literally into a Secret, and still say what is wrong."""

import subprocess

import pytest

from tests.support.builds import WRITTEN, chart, objects, write
from webhook.base.errors import InputError
from webhook.manifests.repository.model import ChartBuild, Edit, Values

pytestmark = pytest.mark.usefixtures("each_helm")

HEAD = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n"
DATA = HEAD + "stringData:\n  a: "
TPL = '{{ tpl (.Files.Get "files/s.yaml") . }}'


def failure(**fields):
    with pytest.raises(InputError) as raised:
        objects(ChartBuild(chart="c", **fields))
    [problem] = raised.value.problems
    assert "hunter" not in str(problem).lower() and "NB2W45DF" not in str(problem)
    return problem


@pytest.mark.parametrize(
    ("template", "kept"),
    [
        (DATA + "!!int hunter2", "cannot decode !!str ... as a !!int"),
        (DATA + "ab{{hunter2}}", "function ... not defined"),
        (DATA + '{{ indent "hunter2" 2 }}', "expected integer"),
        (DATA + "{{ `hunter2` b64enc }}", "non-function"),
        (DATA + '{{ tpl "my hunter2 {{ .x.y.z }}" . }}', "nil pointer"),
        (DATA + '{{ include "password" . }}', "mustFromJson"),
        ('{{ $p := "hunter2" }}\n' + DATA + '{{ fail (print "refused " (b32enc $p)) }}', "(c/templates/s.yaml:7:"),
        ('{kind: Secret, data: {a: {{ mustFromJson "hunter2" }} }}', "mustFromJson"),
        (HEAD + 'data:\n{{- if true }}\n  a: |\n    {{ mustFromJson "hunter2" }}\n{{- end }}\n', "mustFromJson"),
    ],
)
def test_a_literal_is_not_quoted(template, kept):
    helpers = '{{ define "password" }}{{ include "in" . }}{{ end }}{{ define "in" }}{{ mustFromJson "hunter2" }}{{end}}'
    write(chart("c", {"templates/s.yaml": template, "templates/_helpers.tpl": helpers}))
    problem = failure()
    assert kept in problem.message and problem.file == "c/templates/s.yaml"


def test_nor_is_one_in_a_packaged_subchart():
    write(chart("c") | chart("d", {"templates/s.yaml": DATA + '{{ "hunter2" | upper | fail }}'}))
    subprocess.run(["helm", "package", "d", "-d", "c/charts"], check=True, capture_output=True)
    assert "execution error" in failure().message


@pytest.mark.parametrize(
    ("template", "extra"),
    [
        (TPL, None),
        ("{{ tpl .Values.extra . }}", DATA + "hunter2\n  b: {{ .x.y.z }}"),
        ("{{ tpl (toYaml .Values.extra) . }}", {"kind": "Secret", "stringData": {"a": "hunter2"}, "b": "{{ .x.y.z }}"}),
        (
            '{{ fail (print "nil pointer " (upper .Values.extra.data.a)) }}',
            {"kind": "Secret", "data": {"a": "hunter2"}},
        ),
        ('{{ fail (print "nil pointer " (b32enc (trunc -7 .Values.extra))) }}', DATA + "hunter2"),
    ],
)
def test_nor_is_one_in_a_secret_that_a_file_or_a_value_holds(template, extra):
    files = {"templates/s.yaml": template, "files/s.yaml": DATA + '|\n    x\n    "hunter2"\n  b: {{ .x.y.z }}'}
    write(chart("c", files if extra is None else {"templates/s.yaml": template}))
    assert "nil pointer" in failure(values=[Values({"extra": extra})]).message


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ('  b: {{ required "a password is required" .Values.b }}', "): a password is required"),
        ("  b: {{ .Values.db.user }}", "at <.Values.db.user>: nil pointer evaluating interface {}.user"),
        ('type: {{ indent "wide" 2 }}', 'found "wide"'),
        ("---\nkind: ConfigMap\ndata:\n  b: {{ b64encode 1 }}", 'function "b64encode" not defined'),
    ],
)
def test_other_errors_beside_a_secret_stay_whole(rest, expected):
    helpers = '{{ define "get" }}{{ .context.Release.Name }}{{ end }}'
    template = DATA + f'hunter2\n  c: password\n  d: {{{{ include "get" (dict "context" $) }}}}\n{rest}\n'
    write(chart("c", {"templates/s.yaml": template, "templates/_helpers.tpl": helpers}))
    assert expected in failure().message


def test_a_post_renderer_quotes_no_literal():
    write(chart("c", {"templates/s.yaml": DATA + "hunter2\n"}))
    source = {"kind": "Secret", "fieldPath": "stringData.a", "options": {"delimiter": "/", "index": 5}}
    edit = Edit("replacements", {"source": source, "targets": [{"select": {"kind": "Secret"}}]}, WRITTEN)
    assert failure(post_renderers=[[edit]]).message.endswith("out of bounds for value ...")
