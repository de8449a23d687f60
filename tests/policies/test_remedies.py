"""The bundled remedies as a whole. Each policy's own test has their cases."""

from collections import Counter

import pytest

from tests.policies.pods import Pods
from tests.policies.test_pod_security import enforce
from tests.policy.deciding import compiled, document
from webhook.documents import Document
from webhook.engine.remedies.run import remedied
from webhook.manifests import Manifest, OfflineLookups, Scenario
from webhook.policy.bundled import bundled_names


def test_no_remedy_reads_cluster_data():
    """They are not parsed at load, so the server would not know to watch it."""
    rules = compiled(builtin=[name for name in bundled_names() if "/" not in name]).policies.rules
    assert "data" not in {origin[0] for rule in rules if rule.remedy for origin in rule.remedy.parsed.origins}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_valid_pod_stays_valid_and_one_with_nothing_left_is_restricted(cluster, overwrite):
    open_namespace, restricted = cluster.namespace(), cluster.namespace()
    enforce(cluster, restricted, "restricted")
    policies = compiled(document("{extends: builtin:pod-security/restricted, params: {version: v1.34}}")).policies
    scenario, generator, outcomes = Scenario(OfflineLookups([])), Pods("remedies"), Counter()

    def remedy(pod):
        def request_for(value):
            return scenario.request(Manifest(value, Document(value, "pod.json")))

        return remedied(policies, request_for(pod), written=pod, request_for=request_for, overwrite=overwrite)

    for pod in (generator.pod(f"pod-{number}") for number in range(600)):
        result = remedy(pod)
        if not result.changes or not cluster.try_create(pod, open_namespace, dry_run=True).ok:
            continue
        response = cluster.try_create(result.object, open_namespace if result.left else restricted, dry_run=True)
        assert response.ok, (response.text, pod)
        assert remedy(result.object).changes == []
        outcomes.update({each.reason for each in result.left} or ["restricted"])
    assert outcomes["restricted"] > 15
    assert not outcomes.keys() & {"ineffective", "error"}
    assert overwrite == ("overwrite" not in outcomes)
