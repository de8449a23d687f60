"""The entries of the mutating configuration."""

from tests.support.mutation import labelled, mutating
from webhook.cluster.claims import Claim, Want
from webhook.documents import Document
from webhook.engine.target import Target
from webhook.loading.compile import compile_documents
from webhook.server.controllers.registration.claims import with_claimed_mutations
from webhook.server.routes import is_mutate_path, plan_for

EMPTY = {"webhooks": [{"name": "mutate.admit.dev", "clientConfig": {"service": {"path": "/mutate"}}}]}
WANTS = [Want("autoscaling", "horizontalpodautoscalers", "", "CREATE", version) for version in ("v1", "v2")]
SERVING = Claim(rules=[], wants=[], mutating=WANTS)


def test_each_version_has_an_entry_that_runs_only_its_own_mutators():
    spec = {"spec": {"behavior": {"scaleDown": {"selectPolicy": "Min"}}}}
    bodies = {"v1": {"spec": {"targetCPUUtilizationPercentage": 50}} | labelled(a="1"), "v2": spec}
    documents = [mutating(v, [f"autoscaling/{v}/HorizontalPodAutoscaler"], body) for v, body in bodies.items()]
    policies = compile_documents([Document(each, "policies.yaml") for each in documents]).policies.mutating
    entries = with_claimed_mutations(EMPTY, [SERVING])["webhooks"][1:]
    sent = Target.of("autoscaling/v2", "HorizontalPodAutoscaler")
    for version, entry in zip(bodies, entries, strict=True):
        path = entry["clientConfig"]["service"]["path"]
        assert is_mutate_path(path)
        plan = plan_for(policies, path, Target.of(f"autoscaling/{version}", sent.kind), sent)
        assert [rule.policy.name for rule in plan.rules] == [version]


def test_a_replica_with_mutation_off_takes_every_entry_and_rule_away():
    filled = with_claimed_mutations(EMPTY, [SERVING])
    assert with_claimed_mutations(filled, [SERVING, Claim.of([])]) == EMPTY
    assert with_claimed_mutations(filled, [Claim(wants=[], mutating=[])]) == filled, "one that starts changes nothing"
