"""A repository in the app-of-apps style, through `admit check`."""

import json
from pathlib import Path

import pytest

from tests.manifests.repository.argo.following import CHART, URL, argo, write
from tests.support.admit import run_admit
from tests.support.objects import PINNED, pod

FILES = {
    "root.yaml": argo("Application", "root", source={"repoURL": URL, "path": "apps"}),
    "apps/Chart.yaml": CHART,
    "apps/values.yaml": f"url: {URL}\n",
    "apps/templates/shop.yaml": """
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: shop}
        spec:
          destination: {namespace: shop}
          sources:
            - {repoURL: "{{ .Values.url }}", path: charts/web, helm: {valueFiles: [$own/values/shop.yaml]}}
            - {repoURL: "{{ .Values.url }}", ref: own, path: extra}
        """,
    "apps/templates/sets.yaml": """
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: sets}
        spec:
          source: {repoURL: "{{ .Values.url }}", path: sets}
        """,
    "charts/web/Chart.yaml": CHART,
    "charts/web/values.yaml": "image: unpinned\n",
    "charts/web/templates/pod.yaml": pod("web", "{{ .Values.image }}"),
    "charts/web/templates/replaced.yaml": pod("replaced", "unpinned"),
    "values/shop.yaml": f"image: {PINNED}\n",
    "extra/replaced.yaml": pod("replaced"),
    "sets/teams.yaml": f"""
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata: {{name: teams}}
        spec:
          goTemplate: true
          generators:
            - git:
                repoURL: {URL}
                directories: [{{path: teams/*}}, {{path: teams/retired, exclude: true}}]
          template:
            metadata:
              name: "{{{{ .path.basename | lower }}}}"
            spec:
              destination:
                namespace: "team-{{{{ .path.basename | lower }}}}"
              source:
                repoURL: {URL}
                path: "{{{{ .path.path }}}}"
                kustomize:
                  commonLabels: {{team: "{{{{ .path.basename }}}}"}}
                  images:
                    - registry.example/app=registry.example/app:latest
        """,
    "teams/Blue/kustomization.yaml": {"resources": ["pod.yaml"]},
    "teams/Blue/pod.yaml": pod("blue", "registry.example/app:1"),
    "teams/retired/kustomization.yaml": {"resources": ["pod.yaml"]},
    "teams/retired/pod.yaml": pod("retired", "unpinned"),
}


@pytest.mark.slow
def test_only_what_is_deployed_is_judged(programs):
    write(FILES)
    done = run_admit("check", "-o", "json", ".")
    status, report = done.returncode, json.loads(done.stdout)
    [failure] = [result for result in report["results"] if result["result"] == "fail"]
    assert (status, failure["entry"], failure["resource"]["namespace"]) == (1, "Application blue", "team-blue")
    line = Path(failure["file"]).read_text().splitlines()[failure["line"] - 1]
    assert (failure["file"], line.strip()) == ("sets/teams.yaml", "- registry.example/app=registry.example/app:latest")


@pytest.mark.slow
def test_a_remote_chart_is_named_until_it_is_excluded(programs):
    source = {"repoURL": "https://charts.example", "chart": "redis", "targetRevision": "1.0.0"}
    write(FILES | {"sets/teams.yaml": argo("Application", "cache", source=source)})
    done = run_admit("check", ".", "--exclude", "teams")
    assert done.returncode == 3 and "sets/teams.yaml:" in done.stdout + done.stderr
    assert run_admit("check", ".", "--exclude", "teams", "--exclude", "sets/teams.yaml").returncode == 0


@pytest.mark.slow
def test_a_changed_values_file_reaches_its_application(programs):
    write(FILES | {"values/shop.yaml": "image: changed"})
    results = json.loads(run_admit("check", "-o", "json", "--changed", "values/shop.yaml").stdout)["results"]
    assert [each["entry"] for each in results if each["result"] == "fail"] == ["Application shop, source 1"]
