"""The index of exceptions changes no finding, and leaves few exceptions to try however many there are."""

import os
import random

import pytest
from msgspec import structs

from tests.policy.deciding import compiled
from webhook.base.data import Unknown
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.exception_index import ExceptionIndex
from webhook.engine.exceptions import Search
from webhook.engine.lookups import CallFailed
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.policy.exceptions import compile_exception
from webhook.server.limits import QUICK_BUDGET

CORE = compiled(builtin=["builtin:core"]).policies
POLICIES = sorted({rule.policy.name for rule in CORE.rules})
WORDS = ["a", "b", "ab", "ba", "a-b", "a=b"]
GLOBS = [*WORDS, *WORDS, "*", "a*", "ab*", "*b", "*-b", "a?", "?", "*a*", "a*b", "?-b"]


class PlainScan(ExceptionIndex):
    def find(self, search):
        entries = [entry for each in self.exceptions for entry in each.entries]
        named = [each for each in entries if search.request.namespace in each.namespaces]
        return named + [each for each in entries if not each.namespaces]


class Cluster(OfflineLookups):
    def __init__(self, labels=None):
        super().__init__()
        self.labels = labels

    def now(self):
        return 2e9

    def namespace(self, name):
        if self.labels is None:
            raise CallFailed("refused")
        return {"metadata": {"name": name, "labels": self.labels}}


def exception(name, match, policies=POLICIES, **more):
    spec = {"policies": policies, "reason": "r", "match": match, **more}
    value = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": name}, "spec": spec}
    return compile_exception(Document(value, name), CORE.by_policy)[0]


def some_selector(rng):
    operator = rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    values = {"values": rng.sample(WORDS, 2)} if "In" in operator else {}
    expressions = [{"key": rng.choice(["a", "b", "kubernetes.io/metadata.name"]), "operator": operator, **values}]
    labels = {"matchLabels": {rng.choice("ab"): rng.choice(WORDS)}}
    return rng.choice([labels, {"matchExpressions": expressions}, {"matchExpressions": expressions, **labels}])


def some_exception(rng, name):
    def match():
        fields = {key: rng.sample(GLOBS, rng.choice([1, 1, 2])) for key in ("names", "containers", "images")}
        fields |= {key: rng.sample(GLOBS, rng.choice([1, 1, 2])) for key in ("namespaces", "users", "groups")}
        fields |= {"selector": some_selector(rng), "namespaceSelector": some_selector(rng)}
        listed = [{"field": "spec.containers.image", "value": word} for word in rng.sample(WORDS, 2)]
        listed += [{"field": "spec.containers.image"}, {"field": "spec.containers.resources.limits.cpu", "unset": True}]
        fields["findings"] = rng.sample(listed, rng.choice([1, 2]))
        kinds = {"kinds": [rng.choice(["Pod", "Deployment", "Workload"])]} if rng.random() < 0.3 else {}
        return dict(rng.sample(sorted(fields.items()), rng.choice([1, 2, 2, 3]))) | kinds

    expiry = rng.choice([{}, {}, {"expires": "2020-01-01"}, {"expires": "2090-01-01"}])
    return exception(name, [match() for _ in range(rng.choice([1, 1, 3]))], rng.sample(POLICIES, 2), **expiry)


def some_request(rng):
    partial = rng.random() < 0.25

    def word():
        return Unknown(("x",), "render it") if partial and rng.random() < 0.25 else rng.choice(WORDS)

    def labels():
        return {key: rng.choice([word(), word(), word(), None, 1, []]) for key in rng.sample("ab", rng.randrange(3))}

    metadata = {rng.choice(["name", "name", "generateName"]): word(), "namespace": word(), "labels": labels()}
    spec = {"containers": [{"name": word(), "image": word()} for _ in range(rng.randrange(1, 4))]}
    target = rng.choice([Target.of("v1", "Pod"), Target.of("apps/v1", "Deployment")])
    if target.kind == "Deployment":
        spec = {"template": {"metadata": {"labels": labels()}, "spec": spec}}
    name, namespace = (each if type(each) is str else "" for each in map(metadata.get, ("name", "namespace")))
    fields = rng.choice([{}, *[{"userInfo": {"username": rng.choice(WORDS), "groups": rng.sample(WORDS, 1)}}] * 3])
    lookups = Cluster(rng.choice([None, *[{"a": rng.choice(WORDS)}] * 3]))
    return Request(target, {"metadata": metadata, "spec": spec}, None, namespace, name, lookups, fields, partial)


def findings(index, request):
    found = decide(PolicySet(CORE.rules, index), request.replace()).findings
    return [structs.replace(each, offences=None) for each in found]  # Functions are never equal.


@pytest.mark.slow
def test_the_index_gives_the_findings_of_a_plain_scan_as_exceptions_come_and_go():
    rng, results = random.Random(1), set()
    pool = [some_exception(rng, f"e{n}") for n in range(300)]
    index = ExceptionIndex(())
    for _ in range(int(os.environ.get("ADMIT_FUZZ_EXAMPLES", "150"))):
        kept = [each for each in index.exceptions if rng.random() < 0.7]
        chosen = list(dict.fromkeys([*kept, *rng.sample(pool, rng.choice([1, 2, 20]))]))
        rng.shuffle(chosen)
        earlier, index = index, ExceptionIndex(chosen, index)
        assert index.reads == ExceptionIndex(chosen).reads
        for each in (index, index, earlier):
            request = some_request(rng)
            expected = findings(PlainScan(each.exceptions), request)
            assert findings(each, request) == expected
            results |= {finding.result for finding in expected}
    assert results == {"fail", "skip", "unknown", "error"}


@pytest.mark.parametrize(
    "match",
    [
        pytest.param(lambda word: {"names": [word]}, id="name"),
        pytest.param(lambda word: {"names": [f"{word}*"]}, id="prefix"),
        pytest.param(lambda word: {"selector": {"matchLabels": {"tier": "web", "app": word}}}, id="second-label"),
        pytest.param(lambda word: {"namespaceSelector": {"matchLabels": {"team": word}}}, id="namespace-label"),
        pytest.param(lambda word: {"names": ["w*"], "containers": [word]}, id="container-of-one-workload"),
        pytest.param(lambda word: {"images": [f"*/{word}"]}, id="end-of-image"),
        pytest.param(lambda word: [{"names": ["other"]}, {"users": [word]}], id="user-in-a-list"),
    ],
)
def test_of_many_exceptions_few_are_tried(match):
    index = ExceptionIndex(exception(f"e{n}", match(f"w{n}x")) for n in range(200))
    metadata = {"name": "w150x", "labels": {"tier": "web", "app": "w150x"}}
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "w150x", "image": "registry/w150x"}]}}
    lookups, fields = Cluster({"team": "w150x"}), {"userInfo": {"username": "w150x"}}
    request = Request(Target.of("v1", "Pod"), pod, None, "shop", "w150x", lookups, fields, budget=QUICK_BUDGET)
    found = decide(PolicySet(CORE.rules, index), request).findings
    assert {finding.exception for finding in found} == {"e150"}
    assert len(index.find(Search(request, CORE.rules, found))) < 10


def test_a_failed_look_up_is_an_error_although_the_user_would_not_have_matched():
    selector = {"matchExpressions": [{"key": "env", "operator": "DoesNotExist"}]}
    index = ExceptionIndex([exception("e", {"namespaceSelector": selector, "users": ["other"]})])
    pod, fields = {"spec": {"containers": [{"name": "a", "image": "a"}]}}, {"userInfo": {"username": "dev"}}
    request = Request(Target.of("v1", "Pod"), pod, None, "shop", "a", Cluster(), fields)
    assert {finding.result for finding in findings(index, request)} == {"error"}
