import base64
import copy
import os
import random

import pytest

from tests.manifests.repository.argo.following import CHART, URL, Followed, argo, line_at, write
from tests.support.git import git as run_git
from webhook.base.data import children, dig
from webhook.manifests.repository.argo.sets.go_template import GoTemplate
from webhook.manifests.repository.argo.sets.helm_engine import run_templates


@pytest.fixture(autouse=True)
def chart(empty_folder):
    write({"web/Chart.yaml": CHART})


def application_set(name, *generators, go=True, source=None, **spec):
    source = {"repoURL": URL, "path": "web"} | (source or {})
    template = {"metadata": {"name": name}, "spec": {"source": source, "destination": {"namespace": "shop"}}}
    return argo("ApplicationSet", goTemplate=go, generators=list(generators), template=template, **spec)


def listed(*elements, **more):
    return {"list": {"elements": list(elements), **more}}


def matrix(*generators):
    return {"matrix": {"generators": list(generators)}}


def git(kind, *paths, **more):
    patterns = [{"path": path.lstrip("!"), "exclude": path.startswith("!")} for path in paths]
    return {"git": {"repoURL": URL, kind: patterns, **more}}


def cluster(name, **labels):
    metadata = {"name": name, "labels": {"argocd.argoproj.io/secret-type": "cluster", **labels}}
    data = {"data": {"name": base64.b64encode(name.encode()).decode()}, "stringData": {"server": f"https://{name}"}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **data}


def names(*arguments, secrets=(), **options):
    followed = Followed(application_set(*arguments, **options), secrets)
    assert not followed.errors
    return followed.names


def test_list_and_selector():
    generator = listed(
        {"n": "a", "values": {"on": "yes"}}, {"n": "b"}, elementsYaml="- {'n': c, values: {'on': 'yes'}}"
    )
    assert names("{{.n}}", generator) == names("{{ n }}", generator, go=False) == ["a", "b", "c"]
    assert names("{{.n}}", generator | {"selector": {"matchLabels": {"values.on": "yes"}}}) == ["a", "c"]


@pytest.mark.parametrize(
    ("go", "name"),
    [
        (True, "{{.p.path.path}} {{index .p.path.segments 1}} {{.values.n}}"),
        (False, "{{p.path}} {{p.path[1]}} {{values.n}}"),
    ],
)
def test_git_directories(go, name):
    write({f"apps/{folder}/deep/a.yaml": "" for folder in ("My_App", "old", ".hidden")} | {"apps/file.yaml": ""})
    values = {"n": "{{.p.path.basenameNormalized}}" if go else "{{p.path.basenameNormalized}}"}
    generator = git("directories", "!apps/old", "apps/*", pathParamPrefix="p", values=values)
    followed = Followed(application_set(name, generator, go=go))
    assert (followed.names, followed.entries[0].leaves_out) == (["apps/My_App My_App my-app"], ["apps/old"])


@pytest.mark.parametrize(("go", "name"), [(True, "{{.a.b}} {{.path.basename}}"), (False, "{{a.b}} {{path.basename}}")])
def test_git_files(go, name):
    write({"envs/x/deep/c.yaml": [{"a": {"b": 1}}, {"a": {"b": True}}], "envs/y/c.yaml": {"a": {"b": "y"}}})
    write({"envs/z/c.yaml": "[broken"})
    followed = Followed(application_set(name, git("files", "envs/*/c.yaml", "!envs/z/*"), go=go))
    assert followed.names == ["1 deep", "true deep", "y y"]
    assert followed.entries[0].reads == ["envs/x/deep/c.yaml", "envs/y/c.yaml"]


def test_the_second_of_a_matrix_uses_the_first(programs):
    write({"envs/a/c.yaml": {"apps": [{"n": "x"}, {"n": "y"}]}, "envs/b/c.yaml": {"apps": [{"n": "z"}]}})
    inner = matrix(git("files", "envs/{{.env}}/c.yaml"), listed(elementsYaml="{{ .apps | toJson }}"))
    assert names("{{.env}}-{{.n}}", matrix(listed({"env": "a"}, {"env": "b"}), inner)) == ["a-x", "a-y", "b-z"]


@pytest.mark.parametrize(("go", "name"), [(True, "{{.k.n}}{{.v.a}}{{.v.b}}"), (False, "{{k.n}}{{v.a}}{{v.b}}")])
def test_merge_keeps_the_rows_of_the_first(go, name):
    first = listed(*({"k": {"n": n}, "v": {"a": "1", "b": "1"}} for n in "xy"))
    second = listed(*({"k": {"n": n}, "v": {"b": "2"}} for n in "yz"))
    assert names(name, {"merge": {"mergeKeys": ["k.n"], "generators": [first, second]}}, go=go) == ["x11", "y12"]


def test_clusters_from_secrets():
    secrets = [cluster("a", env="prod"), cluster("b", env="dev"), {"metadata": {"name": "other"}}]
    assert names("{{.name}}", {"clusters": {}}, secrets=secrets) == ["a", "b", "in-cluster"]
    selected = {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}
    assert names("{{server}} {{metadata.labels.env}}", selected, secrets=secrets, go=False) == ["https://a prod"]
    assert names("all", {"clusters": {"flatList": True}}, secrets=secrets) == ["all"]


@pytest.mark.parametrize(
    ("go", "name"), [(True, '{{.name}}-{{index .metadata.labels "env"}}'), (False, "{{name}}-{{metadata.labels.env}}")]
)
def test_unknown_clusters_have_the_labels_of_the_selector(go, name):
    selector = {"matchExpressions": [{"key": "env", "operator": "In", "values": ["dev", "prod"]}]}
    assert names(name, {"clusters": {"selector": selector}}, go=go) == ["CLUSTER-dev", "CLUSTER-prod"]


@pytest.mark.parametrize(
    "text",
    ["{{.name}}", "{{ .metadata.labels.tier | default 1 }}", "{{ if eq $.values.n 1 }}a{{ end }}", "{{toJson .}}"],
)
def test_what_depends_on_an_unknown_cluster_is_not_guessed(text):
    generator = {"clusters": {"values": {"n": "{{.server}}"}}}
    assert "only Argo CD knows" in Followed(application_set("a", generator, source={"path": text})).error
    [entry] = Followed(application_set("a", generator, source={"helm": {"valueFiles": [text]}})).entries
    assert not entry.buildable and "only Argo CD knows" in entry.unseen[0].message


def test_a_value_from_an_unknown_cluster_is_a_placeholder():
    helm = {"values": "a: x-{{.name}}\nb: 1", "parameters": [{"name": "c", "value": "{{.server}}"}]}
    [entry] = Followed(application_set("a", {"clusters": {}}, source={"helm": helm})).entries
    assert [each.value for each in entry.build.values] == [{"a": "x-${CLUSTER}", "b": 1}, "c=${CLUSTER}"]
    assert entry.buildable and entry.has_unknowns and "only Argo CD knows" in entry.unseen[0].message
    for values in ("{{ if .metadata.labels.big }}b: 1{{ end }}", "a: 1\n{{ .metadata.annotations.more }}"):
        [entry] = Followed(application_set("a", {"clusters": {}}, source={"helm": {"values": values}})).entries
        assert not entry.buildable


def test_a_generators_template_overrides_the_sets():
    write({"other/Chart.yaml": CHART})
    own = {"metadata": {}, "spec": {"source": {"path": "{{.n}}", "repoURL": ""}, "destination": {}}}
    [entry] = Followed(application_set("a", listed({"n": "other"}, template=own))).entries
    assert (entry.build.chart, entry.namespace, entry.leaves_out) == ("other", "shop", ["web"])
    assert "{{.n}}" in line_at(entry.build.written)


def test_template_patch(programs):
    patch = "{{- if .big }}\nspec:\n  source:\n    helm:\n      valuesObject: {{ dict `b` 2 | toJson }}\n{{- end }}"
    source = {"helm": {"valuesObject": {"a": "{{ .n | upper }}", "b": 1}}}
    rows = listed({"n": "x", "big": True}, {"n": "y"})
    big, small = Followed(application_set("{{.n}}", rows, source=source, templatePatch=patch)).entries
    assert [each.value for each in small.build.values] == [{"a": "Y", "b": 1}]
    patched, own = big.build.values
    assert (patched.value, own.value) == ({"b": 2}, {"a": "X"})
    assert "templatePatch" in line_at(patched.written) and "upper" in line_at(own.written.at("a"))


def test_fields_are_printed_as_helm_prints_them(programs):
    values = [0, 3, -1.5, 999999, 1234567, 1e21, 0.0001, 0.00001, True, None, "é\n", [1, None], {"b": 1, "a": [{}]}]
    texts = ["{{.v}}", "a{ {{ $.v }} }{", '{{ index .m "v" }}{{.absent.x}}', "{{index .l 0}}"]
    jobs = [(GoTemplate(text), {"v": v, "m": {"v": v}, "l": [v]}) for text in texts for v in values]
    assert [template.fill(row, str) for template, row in jobs] == run_templates(jobs)


def test_sprig_and_normalize(programs):
    name = '{{ .n | normalize }}.{{ normalize "A_normalize" }}.{{ default "d" .values.absent }}'
    name += "{{ with .m }}.{{ .k }}{{ end }}"
    assert names(name, listed({"n": "_My App", "m": {"k": "v"}})) == ["my-app.a-normalize.d.v"]


@pytest.mark.parametrize(
    ("generator", "path", "kind", "text"),
    [
        ({"pullRequest": {}}, "web", "NotRenderedError", "offline"),
        (matrix(listed({}), {"scmProvider": {}}), "web", "NotRenderedError", "scmProvider generator"),
        (git("directories", "elsewhere/*"), "web", "NotRenderedError", "not known to be this repository"),
        (listed({"n": "a"}, {"n": "b"}), "{{.path.path}}", "NotRenderedError", "no generator gives"),
        (git("directories", "*"), "{{.path}}", "NotRenderedError", "prints a map"),
        (listed({"n": "a"}), "{{ nope .n }}", "NotRenderedError", '"nope" not defined'),
        ({"lists": {}}, "web", "InputError", 'did you mean "list"'),
        (matrix(listed()), "web", "InputError", "two generators"),
        (matrix(listed(), matrix(listed(), matrix())), "web", "InputError", "nested only once"),
        (matrix(*[listed(*[{"n": 1}] * 71)] * 2), "web", "InputError", "more than 5,000 Applications"),
    ],
)
def test_what_cannot_be_expanded(programs, generator, path, kind, text):
    error = Followed(application_set("a", generator, source={"path": path})).error
    assert error.startswith(f"{kind}: app.yaml:") and text in error


def test_one_generator_does_not_stop_another():
    followed = Followed(application_set("{{.n}}", {"plugin": {}}, listed({"n": "a"})))
    assert (followed.names, len(followed.errors)) == (["a"], 1)


def test_text_that_multiplies_is_refused():
    rows = listed({"a": "x" * 100_000})
    assert "more than 64 MiB" in Followed(application_set("{{.a}}" * 1000, rows)).error


def paths_in(value, path=()):
    for key, child in children(value):
        yield (*path, key)
        yield from paths_in(child, (*path, key))


@pytest.mark.slow
@pytest.mark.parametrize("go", [True, False])
def test_a_wrong_type_anywhere_is_an_error_and_no_crash(go):
    write({"envs/a/c.yaml": {"n": "a"}})
    selector = {"matchExpressions": [{"key": "n", "operator": "Exists"}]}
    merge = {
        "merge": {"mergeKeys": ["n"], "generators": [git("files", "envs/*"), listed({"n": "a"}, elementsYaml="[]")]}
    }
    generators = [
        matrix(merge, {"clusters": {"selector": selector, "values": {"a": "b"}}}) | {"selector": selector},
        git("directories", "*", template={"spec": {"source": {"path": "web"}}}),
    ]
    helm = {"valueFiles": ["/envs/a/c.yaml"], "values": "a: 1", "parameters": [{"name": "a", "value": "b"}]}
    helm |= {"fileParameters": [{"name": "a", "path": "Chart.yaml"}], "valuesObject": {"a": {"b": 1}}}
    kustomize = {"images": ["a=*:1"], "replicas": [{"name": "a", "count": 1}], "components": ["a"], "patches": [{}]}
    source = {"helm": helm} if go else {"kustomize": kustomize}
    whole = application_set("a", *generators, go=go, source=source, templatePatch="metadata: {name: b}")
    assert not Followed(whole).errors
    wrong, draw = [None, 1, True, "", "²", "a\0", [], [None], [1], {}, {"a": None}], random.Random(1)
    errors = 0
    for path in paths_in(whole["spec"], ("spec",)):
        for value in [None, *draw.sample(wrong, 3)]:
            broken = copy.deepcopy(whole)
            dig(broken, path[:-1])[path[-1]] = value
            errors += bool(Followed(broken).errors)
    assert errors > 100


def test_each_link_to_one_file_of_parameters_is_a_row():
    run_git("init")
    write({"envs/dev/config.json": "{}", "envs/prod/README": ""})
    os.symlink("../dev/config.json", "envs/prod/config.json")
    assert names("{{.path.basename}}", git("files", "envs/*/config.json")) == ["dev", "prod"]
