"""The template's line and the values' line, against the real helm."""

import shutil
from unittest.mock import Mock

import pytest

from webhook.documents import read_file
from webhook.documents.place import Place
from webhook.manifests.repository.model import ChartBuild, Edit, KustomizeBuild, Values
from webhook.manifests.repository.trace.chart import matching

CHART = {
    "c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0",
    "c/values.yaml": """
        image:
          repository: nginx
          tag: one
        debug: false
        resources: {}
        securityContext:
          privileged: true
        sidecars:
          - name: side
            image: side:one
    """,
    "c/templates/_helpers.tpl": """
        {{- define "helper" -}}
        - name: helper
          image: helper:one
        {{- end }}
    """,
    "c/templates/pod.yaml": """
        {{/* A comment
        kind: Pod */}}
        apiVersion: v1
        kind: Pod
        metadata:
          name: {{ .Release.Name }}
        spec:
          {{- if .Values.debug }}
          hostPID: true # debug
          {{- else }}
          hostPID: true # usual
          {{- end }}
          {{- if eq .Release.Name "x" }}
          hostIPC: true
          {{- else }}
          hostIPC: true
          {{- end }}
          containers:
          - name: {{ .Chart.Name }}
            image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
            securityContext:
              {{- toYaml .Values.securityContext | nindent 6 }}
            {{- with .Values.resources }}
            resources:
              {{- toYaml . | nindent 6 }}
            {{- end }}
          {{- with .Values.sidecars }}
          {{- toYaml . | nindent 2 }}
          {{- end }}
          {{- include "helper" . | nindent 2 }}
    """,
}
TEMPLATE = "c/templates/pod.yaml"
MAIN = ("spec", "containers", 0)
IMAGE = (*MAIN, "image")
CASES = {
    (): ("apiVersion: v1", None),
    ("spec", "hostPID"): ("hostPID: true # usual", None),
    ("spec", "hostIPC"): (None, None),
    IMAGE: ('image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"', "tag: one"),
    (*MAIN, "securityContext", "privileged"): ("{{- toYaml .Values.securityContext | nindent 6 }}", "privileged: true"),
    (*MAIN, "securityContext", "runAsNonRoot"): ("securityContext:", "securityContext:"),
    (*MAIN, "resources", "limits"): ("- name: {{ .Chart.Name }}", "resources: {}"),
    ("spec", "containers", 2, "image"): ('{{- include "helper" . | nindent 2 }}', None),
    ("spec", "containers", 1, "image"): ("{{- toYaml . | nindent 2 }}", "image: side:one"),
}


def layer(file, *path):
    (document,) = read_file(file)
    return Values(document.value, Place(document, path))


def test_template_and_values(write, built, shown):
    write(CHART)
    (pod,) = built(ChartBuild(chart="c"))
    found = {path: (shown(at := pod.locate(path)), shown(at.values)) for path in CASES}
    assert found == {
        path: (f"{TEMPLATE}: {line}" if line else TEMPLATE, values and f"c/values.yaml: {values}")
        for path, (line, values) in CASES.items()
    }


@pytest.mark.parametrize(("sets", "expected"), [([], "mine.yaml: repository: mine"), (["image.repository=x"], None)])
def test_the_strongest_layer_has_the_line(write, built, shown, sets, expected):
    write({**CHART, "mine.yaml": "image:\n  repository: mine"})
    (pod,) = built(ChartBuild(chart="c", values=[layer("mine.yaml"), *map(Values, sets)]))
    assert shown(pod.locate(IMAGE).values) == expected


def test_an_empty_tag_is_the_value_to_set(write, built, shown):
    write({**CHART, "c/values.yaml": "image:\n  repository: nginx\n  tag: ''"})
    assert shown(built(ChartBuild(chart="c"))[0].locate(IMAGE).values) == "c/values.yaml: tag: ''"


def test_values_in_a_generated_config_map(write, built, shown):
    generator = "configMapGenerator: [{name: values, files: [values.yaml=mine.yaml]}]"
    write({**CHART, "k/kustomization.yaml": generator, "k/mine.yaml": "# note\nimage:\n  tag: two\n"})
    (config_map,) = built(KustomizeBuild(folder="k"))
    values = Values({"image": {"tag": "two"}}, Place(config_map, ("data", "values.yaml")))
    (pod,) = built(ChartBuild(chart="c", values=[values]))
    assert shown(pod.locate(IMAGE).values) == "k/mine.yaml: tag: two"


def test_a_subchart_s_values_in_its_parent(write, built, shown):
    write({f"top/charts/{name}": text for name, text in CHART.items()})
    write({"top/Chart.yaml": "apiVersion: v2\nname: top\nversion: 1.0.0", "top/values.yaml": "c:\n  image: {tag: two}"})
    (pod,) = built(ChartBuild(chart="top"))
    at = pod.locate(IMAGE)
    assert (at.file, at.line, shown(at.values)) == (f"top/charts/{TEMPLATE}", 20, "top/values.yaml: image: {tag: two}")


def test_a_post_renderer_and_what_it_leaves_alone(write, built, shown):
    write({**CHART, "release.yaml": "name: side\nnewTag: two"})
    images = layer("release.yaml")
    (pod,) = built(ChartBuild(chart="c", post_renderers=[[Edit("images", images.value, images.written)]]))
    assert shown(pod.locate(("spec", "containers", 1, "image"))) == "release.yaml: newTag: two"
    assert shown(pod.locate(IMAGE).values) == "c/values.yaml: tag: one"


def test_a_chart_in_a_kustomization(write, built, shown):
    settings = "namePrefix: a-\nhelmCharts:\n- name: c\n  releaseName: r\n  valuesInline:\n    image:\n      tag: two"
    write({"k/kustomization.yaml": settings, **{f"k/charts/{name}": text for name, text in CHART.items()}})
    (pod,) = built(KustomizeBuild(folder="k"))
    at = pod.locate(IMAGE)
    assert (at.file, at.line, shown(at.values)) == (f"k/charts/{TEMPLATE}", 20, "k/kustomization.yaml: tag: two")


def test_a_package_has_no_lines_but_the_values_that_it_is_given_do(write, built, shown):
    write({**CHART, "mine.yaml": "image:\n  repository: mine"})
    shutil.move(shutil.make_archive("c", "gztar", ".", "c"), "c.tgz")
    (pod,) = built(ChartBuild(chart="c.tgz", values=[layer("mine.yaml")]))
    at, default = pod.locate(IMAGE), pod.locate((*MAIN, "securityContext", "privileged"))
    assert (shown(at), shown(at.values), default.values) == ("c.tgz", "mine.yaml: repository: mine", None)


def test_objects_of_one_kind_and_actions_beside_keys(write, built, shown):
    pod = """\
        ---
        apiVersion: v1
        kind: Pod
        metadata:
          name: {{ .Values.image.NAME | quote }}
        spec:
          containers: {{- toYaml .Values.sidecars | nindent 4 }}
            - name: app
              image: NAME
    """.rstrip(" ")
    write({**CHART, TEMPLATE: pod.replace("NAME", "repository") + pod.replace("NAME", "tag")})
    pods = built(ChartBuild(chart="c"))
    found = {each.value["metadata"]["name"]: each.locate(("spec", "containers", 1, "image")).line for each in pods}
    assert found == {"nginx": 9, "one": 18}
    assert shown(pods[0].locate(IMAGE).values) == "c/values.yaml: image: side:one"


@pytest.mark.parametrize("name", ["map-%d", "{{ .Release.Name }}-%d"])
def test_an_object_is_not_held_against_every_document_of_a_long_template(write, built, monkeypatch, name):
    text = "".join(f"---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name % i}\n" for i in range(100))
    write({**CHART, TEMPLATE: text})
    monkeypatch.setattr(matching, "_may_print", tries := Mock(wraps=matching._may_print))
    lines = {each.value["metadata"]["name"]: each.line_of(("kind",)) for each in built(ChartBuild(chart="c"))}
    assert {int(key.rpartition("-")[2]): line for key, line in lines.items()} == {i: 5 * i + 3 for i in range(100)}
    assert tries.call_count < 500
