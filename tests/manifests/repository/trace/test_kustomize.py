"""The line to edit in a kustomization, in the cases that random ones do not have."""

import pytest

from webhook.documents import read_file
from webhook.documents.place import Place
from webhook.manifests.repository.model import Edit, KustomizeBuild

POD = """
    apiVersion: v1
    kind: Pod
    metadata:
      name: web
    spec:
      hostPID: true
      containers:
        - name: app
          image: nginx:1
"""
IMAGE = ("spec", "containers", 0, "image")
HEAD = "apiVersion: v1, kind: Pod, metadata: {name: web}"
CASES = {
    "absent": ("", ("spec", "containers", 0, "resources", "limits"), "pod.yaml: - name: app"),
    "removed by a merge": (
        "patches:\n- patch: |\n    {" + HEAD + ", spec: {\n      hostPID: null}}",
        ("spec", "hostPID"),
        "kustomization.yaml: hostPID: null}}",
    ),
    "removed by an operation": (
        "patches:\n- target: {kind: Pod}\n  patch: |-\n    - op: remove\n      path: /spec/hostPID",
        ("spec", "hostPID"),
        "kustomization.yaml: path: /spec/hostPID",
    ),
    "a patch in quotes": (
        """patches:\n- target: {kind: Pod}\n  patch: "- op: add\\n  path: /spec/hostPID\\n  value: false"\n""",
        ("spec", "hostPID"),
        """kustomization.yaml: patch: "- op: add\\n  path: /spec/hostPID\\n  value: false\"""",
    ),
    "renamed, and of another kind": (
        "patchesJson6902:\n- target: {kind: Pod, name: web}\n  patch: |\n"
        "    - {op: replace, path: /metadata/name, value: other}\n    - {op: replace, path: /kind, value: Other}",
        IMAGE,
        "pod.yaml: image: nginx:1",
    ),
    "keys in another case": ("Images:\n- name: nginx\n  NewName: mine", IMAGE, "kustomization.yaml: NewName: mine"),
    "images by pattern": ("images:\n- name: ng.*\n  newTag: two", IMAGE, "kustomization.yaml: newTag: two"),
    "a tag that images cannot match": (
        "images: [{name: nginx, newTag: two}]\npatches:\n- target: {kind: Pod}\n  patch: |\n"
        "    - op: add\n      path: /spec/containers/0/image\n      value: nginx:${TAG}",
        IMAGE,
        "kustomization.yaml: value: nginx:${TAG}",
    ),
    "a replacement": (
        "replacements:\n- source: {kind: Pod}\n  targets:\n  - select: {name: web}\n    fieldPaths:\n"
        "    - spec.containers.[name=app].image",
        IMAGE,
        "kustomization.yaml: - spec.containers.[name=app].image",
    ),
    "a transformer": (
        "transformers:\n- |\n  apiVersion: builtin\n  kind: ImageTagTransformer\n  metadata: {name: x}\n"
        "  imageTag:\n    name: nginx\n    newTag: two",
        IMAGE,
        "kustomization.yaml: newTag: two",
    ),
}


@pytest.mark.parametrize(("settings", "path", "expected"), CASES.values(), ids=CASES)
def test_the_line_to_edit(write, built, shown, settings, path, expected):
    write({"pod.yaml": POD, "kustomization.yaml": f"resources: [pod.yaml]\n{settings}\n"})
    (pod,) = built(KustomizeBuild(folder="."))
    assert shown(pod.locate(path)) == expected


def test_a_field_that_something_unknown_set_has_no_line(write, built, shown):
    settings = "resources: [pod.yaml]\nconfigurations: [more.yaml]\nimages: [{name: nginx, newTag: two}]"
    pod = POD + "      helper: nginx:1\n"
    write({"pod.yaml": pod, "kustomization.yaml": settings, "more.yaml": "images: [{path: spec/helper}]"})
    (pod,) = built(KustomizeBuild(folder="."))
    assert (pod.value["spec"]["helper"], shown(pod.locate(("spec", "helper")))) == ("nginx:two", "pod.yaml")


def test_one_base_twice(write, built, shown):
    side = "resources: [../base]\nnamespace: {0}\nimages:\n- name: nginx\n  newTag: {0}"
    write({f"{name}/kustomization.yaml": side.format(name) for name in "ab"})
    write({"base/pod.yaml": POD, "base/kustomization.yaml": "resources: [pod.yaml]"})
    write({"all/kustomization.yaml": "resources: [../a, ../b]"})
    found = [shown(each.locate(IMAGE)) for each in built(KustomizeBuild(folder="all"))]
    assert found == ["a/kustomization.yaml: newTag: a", "b/kustomization.yaml: newTag: b"]


def test_a_deployer_s_patch_leads_to_the_deployer_and_can_be_edited_there(write, built):
    deployer = "patches:\n- patch: |\n    apiVersion: v1\n    kind: Pod\n    metadata: {name: web}\n"
    deployer += "    spec:\n      hostPID: false\n"
    write({"app/pod.yaml": POD, "flux.yaml": deployer.replace("\n", "\r\n").encode("utf-16")})
    (document,) = read_file("flux.yaml")
    edit = Edit("patches", document.value["patches"][0], Place(document, ("patches", 0)))
    (pod,) = built(KustomizeBuild(folder="app", resources=["app/pod.yaml"], edits=[edit]))
    at, problem = pod.locate(("spec", "hostPID")), pod.problem(("spec", "hostPID"), "wrong")
    assert (at.file, at.line, at.path, at.document.value["kind"]) == ("flux.yaml", 7, ("spec", "hostPID"), "Pod")
    assert (problem.line, problem.column, problem.source) == (7, 16, "      hostPID: false")
    assert (pod.file, pod.line) == ("app/pod.yaml", 1)
