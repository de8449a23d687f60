"""What is not rendered comes with an `--exclude` that leaves out just that."""

import shlex

import pytest

from tests.check.examples import BAD

ELSEWHERE = "https://user:pass/word@git.example/other.git?token=hunter2"
REMOTE = {"repoURL": "https://charts.example", "chart": "web"}
APPLICATION = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "a"}}
FLUX = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "a"}}
SOURCE = {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "s"}}
PATCHED = {"k/kustomization.yaml": {"resources": ["a.yaml"], "patches": [{"path": "patch.yaml"}]}}
CASES = {
    "namesake-below": {"a.yaml": APPLICATION | {"spec": {"source": REMOTE}}},
    "odd-name": {"it's [a]*/a.yaml": APPLICATION | {"spec": {"source": REMOTE}}},
    "chart-in-a-patch": PATCHED
    | {"k/a.yaml": APPLICATION | {"spec": {}}, "k/patch.yaml": APPLICATION | {"spec": {"source": REMOTE}}},
    "flux": {
        "a.yaml": FLUX | {"spec": {"sourceRef": {"name": "s"}}},
        "source.yaml": SOURCE | {"spec": {"url": ELSEWHERE}},
    },
    "remote-base": {"apps/kustomization.yaml": {"resources": ["https://git.example/a.git//b"]}},
}


@pytest.mark.parametrize("case", CASES)
def test_the_hint_leaves_out_what_is_not_rendered_and_nothing_else(case, write, check, renderers):
    for name, content in (CASES[case] | {"other/apps/a.yaml": BAD}).items():
        write(name, content)
    before = check(".", output="text").output
    assert "not rendered" in before and "pass/word" not in before and "hunter2" not in before
    pattern = shlex.split(before.partition("--exclude ")[2].partition("\n")[0])[0]
    after = check(".", "--exclude", pattern, output="text")
    assert after.exit_code == 1 and "not rendered" not in after.output
