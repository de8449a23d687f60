"""Real signatures, through Admit and through `kyverno apply --registry`."""

import json
import subprocess
import sys

import pytest

from tests.kyverno.images import oracle
from tests.support.programs import ROOT
from tests.support.signed import isolated
from webhook.documents import Document
from webhook.registry.lookups.background import BackgroundImages
from webhook.registry.settings import Settings
from webhook.testing.kyverno.cli_run import CliRun
from webhook.testing.kyverno.formats import Values


@pytest.mark.slow
def test_results_are_those_of_kyverno(signed, tmp_path):
    command = isolated(sys.executable, "-m", oracle.__name__, signed.folder, tmp_path)
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    theirs = {(name, pod): said for name, pod, *said in json.loads(done.stdout.replace("HOST", signed.host))}
    policies, pods = oracle.cases(signed.host, signed.folder)
    with BackgroundImages(Settings(hosts=frozenset([signed.host]))) as images:
        run = CliRun([Document(each, "policies") for each in policies], Values(), None, images)
        ours = {
            (policy.name, pod["metadata"]["name"]): [each.result, each.message]
            for policy in run.lowered
            for pod in pods
            if pod["metadata"]["namespace"] == policy.name
            for each in run.results(policy, pod)
            if each.rule == "r"
        }
    assert len(ours) == len(pods)
    compared = {about: 2 if about[0] == "context" else 1 for about in ours}
    differing = {at: (theirs.get(at), ours[at]) for at, n in compared.items() if theirs.get(at, [])[:n] != ours[at][:n]}
    assert differing == {}
    assert sum(result == "pass" for result, _ in ours.values()) > 30
