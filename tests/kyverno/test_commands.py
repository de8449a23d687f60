"""Kyverno policies through the server, `admit check` and `admit audit`, which each see an object in their own way."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from tests.kyverno import corpus, generate
from tests.kyverno.build import condition, deny, policy, rule, thing, workload
from tests.kyverno.oracle import write
from tests.support import run_admit, shared
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.review import read_review
from webhook.engine.target import Target
from webhook.expr.budget import FULL_BUDGET
from webhook.kyverno.load import lower_document
from webhook.kyverno.variables.scalars import merged
from webhook.manifests import OfflineLookups
from webhook.server.router import Router

USER = generate.USER["userInfo"]


def rules_of(policies):
    return [rule for each in policies for rule in lower_document(Document(each, "p")).rules]


def served(router, operation, new, old, lookups):
    """The decision, made as the server makes it, and the same request with whole objects."""
    subject = new or old
    target = Target.of(subject["apiVersion"], subject["kind"], operation)
    api = {"group": target.group, "version": target.version}
    fields = {"uid": "1", "kind": {**api, "kind": target.kind}, "userInfo": USER, "dryRun": False}
    place = {key: subject["metadata"][key] for key in ("namespace", "name")}
    request = {
        "resource": {**api, "resource": target.resource},
        "operation": operation,
        "object": new,
        "oldObject": old,
    }
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": fields | place | request}
    review = read_review(json.dumps(body).encode())
    route = router.route(review)
    decision = decide(router.policies, route.request(review, lookups, FULL_BUDGET), route.plan)
    return decision, Request(target, new, old, *place.values(), lookups, fields)


def findings(decision):
    return [(each.rule, each.result, each.action, each.message, each.path, each.value) for each in decision.findings]


@pytest.mark.parametrize("operation", ["CREATE", "UPDATE", "DELETE"])
def test_the_server_finds_what_whole_objects_give(operation):
    policies, resources = corpus.policies_and_resources()
    enforcing = [merged(each, {"spec": {"validationFailureAction": "Enforce"}}) for each in policies]
    lookups, rng, by_kind, seen = OfflineLookups([], complete=True, now=0), random.Random(0), {}, Counter()
    for resource in json.loads(json.dumps(resources)):
        by_kind.setdefault((resource.get("apiVersion"), resource["kind"]), []).append(resource)
    # A policy to a router, or what one policy reads would cover for another.
    for status in (lower_document(Document(each, "p")) for each in enforcing):
        router = Router(PolicySet(status.rules))
        for (api_version, kind), alike in by_kind.items():
            if not api_version or not router.policies.plan(Target.of(api_version, kind, operation)).rules:
                continue
            for subject in rng.sample(alike, min(len(alike), 6)):
                sides = {"CREATE": (subject, None), "DELETE": (None, subject)}
                new, old = sides.get(operation, (subject, rng.choice([subject, rng.choice(alike)])))
                decision, whole = served(router, operation, new, old, lookups)
                assert findings(decision) == findings(decide(router.policies, whole)), status.name
                seen.update(result for _, result in decision.results())
    assert min(seen["pass"], seen["fail"], seen["skip"]) > 100


@pytest.mark.parametrize(
    "validate",
    [{"podSecurity": {"level": "baseline"}}, deny(condition("{{ images.containers.c.tag }}", "Equals", "latest"))],
)
@pytest.mark.parametrize("kind", ["StatefulSet", "CronJob"])
def test_a_controller_of_another_api_group_has_a_pod_too(kind, validate):
    spec = {"hostPID": True, "containers": [{"name": "c", "image": "nginx"}]}
    foreign = {**workload(kind, spec), "apiVersion": "example.com/v1"}
    router = Router(PolicySet(rules_of([policy(rule(validate, ["Pod"]))])))
    decision, _ = served(router, "CREATE", foreign, None, OfflineLookups())
    assert [result for _, result in decision.results()] == ["fail"]


SECRET = {**thing({}, kind="Secret", api_version="v1", labels={}), "data": {"key": "hunter2"}}
SOURCES = {
    "directly": ("Secret", "request.object.data.key", []),
    "old": ("Secret", "request.oldObject.data.key || request.object.data.key", []),
    "whole": ("Secret", "values(lookup(request, 'object').data)[0]", []),
    "variable": ("Secret", "e", [{"name": "e", "variable": {"jmesPath": "request.object.data.key"}}]),
    "value": ("Secret", "e.data.key", [{"name": "e", "variable": {"value": "{{ request.object }}"}}]),
    "call": ("Thing", "e.data.key", [{"name": "e", "apiCall": {"urlPath": "/api/v1/namespaces/default/secrets/a"}}]),
    "token": (
        "Thing",
        "e.data.key",
        [{"name": "e", "apiCall": {"urlPath": "/api/v1/namespaces/a/serviceaccounts/b/token", "method": "POST"}}],
    ),
}
BODIES = {
    "message": lambda it: {"message": f"is {{{{ {it} }}}}", "deny": {}},
    "condition-message": lambda it: deny({**condition(1, "Equals", 1), "message": f"is {{{{ {it} }}}}"}),
    "error": lambda it: deny(condition(f"{{{{ to_boolean({it}) }}}}", "Equals", True)),
    "missing-key": lambda it: deny(condition(f'{{{{ request.object."{{{{ {it} }}}}" }}}}', "Equals", 1)),
    "pattern-key": lambda it: {"pattern": {"spec": {f"{{{{ {it} }}}}": "x"}}},
    "anchor-key": lambda it: {"pattern": {"spec": {f"({{{{ {it} }}}})": "x"}}},
    "element": lambda it: {"foreach": [{"list": f"[{it}]", "deny": {}}]},
}


class Secrets(OfflineLookups):
    def call(self, call):
        return SECRET


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("source", SOURCES)
def test_a_secrets_data_reaches_no_finding(source, body):
    kind, expression, context = SOURCES[source]
    only = policy(rule(BODIES[body](expression), [kind], context=context), validationFailureAction="Enforce")
    router = Router(PolicySet(rules_of([only])))
    decision, _ = served(router, "CREATE", SECRET if kind == "Secret" else thing({}), None, Secrets())
    (finding,) = decision.findings
    assert finding.result == {"error": "error", "missing-key": "error", "anchor-key": "skip"}.get(body, "fail")
    assert "hunter2" not in repr([getattr(finding, name) for name in finding.__struct_fields__ if name != "rule"])


@pytest.fixture(scope="module")
def policy_file(tmp_path_factory):
    policies = [each for each in corpus.policies_and_resources()[0] if rules_of([each])]
    return write(tmp_path_factory.mktemp("kyverno") / "policies.yaml", policies)


def report(*command):
    done = run_admit(*command, "--skip-unsupported", "-o", "json", "-v")
    assert done.returncode in (1, 3), done.stderr[-2000:]
    return json.loads(done.stdout)


def verdicts(results):
    """By file, policy, rule and object. A pass is not listed."""
    return {
        (Path(each["file"]).stem, each["policy"], each["rule"], *each["resource"].values()): each["result"]
        for each in results
    }


def checked(policy_file, suffix):
    return verdicts(report("check", "-p", policy_file, *shared("describe").glob(f"*.{suffix}"))["results"])


@pytest.fixture(scope="module")
def truth(policy_file):
    return checked(policy_file, "yaml")


def test_a_description_gives_the_objects_verdict_or_unknown(policy_file, truth):
    told = checked(policy_file, "txt")
    assert [key for key in told.keys() | truth.keys() if told.get(key) not in ("unknown", truth.get(key))] == []
    assert {"fail", "skip", "unknown"} <= set(told.values())


def test_an_audit_of_a_dump_finds_what_check_does(policy_file, truth):
    # That file repeats objects of the others, and an audit takes each once.
    files = [file for file in shared("describe").glob("*.yaml") if file.stem != "multi-object"]
    audit = report("audit", "-p", policy_file, *(f"--from={file}" for file in files))
    left_out = {each["name"] for each in audit["notAudited"]}
    failed = [key for key, result in truth.items() if result == "fail" and key[0] != "multi-object"]
    expected = {key for key in failed if "/".join(key[1:3]) not in left_out}
    # Only an audit goes on to judge the pods that these idle controllers would make.
    stored = [each for each in audit["results"] if not each.get("seenOn", "").endswith("to be made")]
    assert {key for key, result in verdicts(stored).items() if result == "fail"} == expected
    assert len(expected) > 100
