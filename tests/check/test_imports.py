"""Most of the time of a small check goes on imports, so a feature is imported only by those who use it."""

import re
import subprocess
import sys

import pytest

from tests.kyverno import build
from tests.support.objects import pod
from webhook.documents import dump_yaml

#: Below `webhook`. Each stands for all that is inside it too.
FEATURES = """
    audit certs daemon fix installation lint registry server status testing
    check.live check.query check.settings check.since cli.checking_live cli.fixing cluster.(?!access) documents.editing
    documents.variables engine.mutation engine.remedies engine.review kube.signers kyverno.(?!host)
    loading.packages loading.rendered manifests.forms.(?!other_tools|pasted)
    manifests.repository.(argo|flux|packages|render|trace) manifests.repository.files.(exclusion|git|history)
    manifests.repository.graph.(?!survey) manifests.simulate.(admission|api_calls|apply|autoscaler)
    policy.catalogue policy.data policy.remedy.(?!lazy) reports.(github|json|junit|lint|sarif)
"""
LIBRARIES = """
    asyncio concurrent cryptography difflib hashlib httpx2 jinja2 logging multiprocessing pathspec ssl subprocess
    tempfile urllib uvicorn xml yaml zoneinfo
"""
UNUSED = re.compile("|".join([*(f"webhook.{each}" for each in FEATURES.split()), *LIBRARIES.split()]))
SCRIPT = """
import atexit, sys
atexit.register(lambda before=set(sys.modules): print(*set(sys.modules) - before, file=sys.stderr))
from webhook.__main__ import main
main()
"""


@pytest.mark.parametrize(("value", "status"), [(pod(), 0), (pod(image="app:latest"), 1)], ids=["allowed", "denied"])
def test_a_plain_check_imports_no_feature_that_it_does_not_use(tmp_path, value, status):
    (tmp_path / "pod.yaml").write_text(dump_yaml(value))
    command = [sys.executable, "-c", SCRIPT, "check", "pod.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = done.stderr.split()
    assert done.returncode == status
    assert "webhook.engine.decide" in imported
    assert sorted(filter(UNUSED.match, imported)) == []


def test_bundled_policies_kyvernos_and_exceptions_do_without_lint(tmp_path):
    spec = {"policies": ["require-image-digest"], "reason": "old", "match": {"namespaces": ["old"]}}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec}
    kyverno = build.policy(build.rule({"pattern": {"metadata": {"name": "*"}}}))
    (tmp_path / "p.yaml").write_text("---\n".join(map(dump_yaml, (exception, kyverno))))
    (tmp_path / "pod.yaml").write_text(dump_yaml(pod()))
    for command in (["check"], ["audit", "--from"]):
        arguments = [*command, "pod.yaml", "-p", "builtin:core", "-p", "p.yaml"]
        done = subprocess.run([sys.executable, "-c", SCRIPT, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert ("webhook.kyverno.load" in done.stderr, "webhook.lint" in done.stderr) == (True, False)
