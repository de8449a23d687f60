"""One verdict by every way in: whole objects, the server's pruned ones, and objects with unknowns."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import pytest

from tests.expr.test_properties import hide
from tests.policy import generated
from tests.policy.deciding import decide_on
from tests.support.objects import review_of
from webhook.base.errors import InputError
from webhook.documents import Document, read_file
from webhook.engine.decide import decide
from webhook.engine.request import Request
from webhook.engine.review import read_review
from webhook.engine.target import Target
from webhook.expr.budget import FULL_BUDGET
from webhook.loading.compile import compile_documents
from webhook.loading.load import load
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.policy.bundled import bundled_files
from webhook.server.router import Router

SEEDS = range(int(os.environ.get("ADMIT_FUZZ_EXAMPLES", "150")))
USER = {"username": "dev", "groups": []}


def compile_values(values):
    return compile_documents([Document(value, "p.yaml") for value in values])


def told(decision):
    return [
        (each.rule.name, each.result, each.action, each.message, each.field, each.found, each.container, each.image)
        for each in decision.findings
    ]


def served(router, new, old):
    body = review_of(new, new["metadata"].get("namespace", ""))
    group, _, version = new["apiVersion"].rpartition("/")
    del body["request"]["resource"]
    body["request"] |= {"kind": {"group": group, "version": version, "kind": new["kind"]}, "userInfo": USER}
    body["request"] |= {"operation": "UPDATE", "oldObject": old} if old else {}
    sent = read_review(json.dumps(body).encode())
    route = router.route(sent)
    return decide(router.policies, route.request(sent, OfflineLookups(now=0.0), FULL_BUDGET), route.plan)


def interned(value):
    """Equal strings as one Python object, as the YAML reader gives them."""
    if type(value) is dict:
        return {key: interned(child) for key, child in value.items()}
    if type(value) is list:
        return [interned(item) for item in value]
    return sys.intern(value) if type(value) is str else value


def compare(loaded, edit, subjects):
    """Returns how many findings were compared."""
    router, seen = Router(loaded.policies), 0
    for subject in subjects:
        for new, old in ((subject, None), (edit(subject), subject)):
            whole = told(decide_on(loaded, interned(new), interned(old), user="dev"))
            assert told(served(router, new, old)) == whole, (new, old)
            assert "hunter2" not in str(whole)
            assert not any("Error(" in each[3] for each in whole)
            seen += len(whole)
    return seen


def policies():
    for seed in SEEDS:
        random = Random(seed)
        values = generated.documents(random)
        print(seed, json.dumps([value["spec"].get("rules") or value["spec"]["match"] for value in values]))
        yield random, compile_values(values)


@pytest.mark.slow
def test_the_server_finds_what_whole_objects_give():
    seen = 0
    for random, loaded in policies():
        subjects = [generated.workload(random) for _ in range(5)]
        seen += compare(loaded, partial(generated.edited, random), subjects)
    assert seen > 5 * len(SEEDS)


def _objects_in(value):
    if type(value) is dict and {"apiVersion", "kind", "metadata"} <= value.keys() and value["kind"] != "Test":
        yield value
    for child in value.values() if type(value) is dict else value if type(value) is list else ():
        yield from _objects_in(child)


def _relabelled(subject):
    return {**subject, "metadata": {**subject["metadata"], "labels": {"other": "z"}}}


@pytest.mark.parametrize("name", ["core", "pod-security/restricted", "best-practices"])
@pytest.mark.slow
def test_so_it_does_for_each_bundled_policy(name):
    random = Random(name)
    workloads = [generated.workload(random) for _ in range(25)]
    seen = 0
    for file in bundled_files(f"builtin:{name}"):
        loaded = load([file])
        tested = [
            each for test in read_file(file.removesuffix(".yaml") + ".test.yaml") for each in _objects_in(test.value)
        ]
        seen += compare(loaded, partial(generated.edited, random), workloads)
        seen += compare(loaded, _relabelled, [each for each in tested if "name" in each["metadata"]])
    assert seen > 100


@pytest.mark.slow
def test_unknowns_give_the_same_result_or_unknown():
    # With unknowns, a rule can be sure to find nothing, or to deny, before it is sure why.
    alike = {"skip": "pass", "error": "fail"}
    decided = 0
    for random, loaded in policies():
        rules = loaded.native[0].definition.spec.rules
        if loaded.policies.exceptions and any("i in containers[?" in str(rule.for_each) for rule in rules):
            continue  # Of equal strings, which one a filter let through is not known, so no exception covers it.
        for subject in (generated.workload(random) for _ in range(8)):
            shown = hide(subject, random)
            if type(shown) is dict:
                target = Target.of(subject["apiVersion"], subject["kind"])
                request = Request(target, shown, None, "shop", "app", OfflineLookups(), partial=True)
                real, decision = dict(decide_on(loaded, subject).results()), decide(loaded.policies, request)
                results = dict(decision.results())
                assert "hunter2" not in str(told(decision))
                assert not any("Error(" in each.message for each in decision.findings), told(decision)
                for rule in loaded.policies.rules:
                    got, wanted = results.get(rule, "pass"), real.get(rule, "pass")
                    # Data of the wrong type may lie in an unknown, and nothing could be decided if that counted.
                    if got != "unknown" and not (wanted == "error" and alike.get(got, got) == "pass"):
                        decided += 1
                        assert alike.get(got, got) == alike.get(wanted, wanted), (rule.name, subject, shown)
    assert decided > 2 * len(SEEDS)


def test_an_update_that_changes_nothing_read_is_denied_only_for_a_stated_reason():
    for random, loaded in policies():
        old = generated.workload(random)
        new = {**old, "metadata": {**old["metadata"], "annotations": {"note": "x"}}}
        for finding in decide_on(loaded, new, old).findings:
            (parsed,) = (parsed for rule, parsed in loaded.native[0].rules if rule is finding.rule)
            if finding.result == "fail" and parsed.reads_object and not finding.rule.needs_live_request:
                assert finding.action == "Warn", (finding.rule.name, old)


def test_a_new_container_is_never_excused():
    seen = 0
    for random, loaded in policies():
        old = generated.workload(random)
        if old["kind"] == "Pod":
            new = json.loads(json.dumps(old))
            new["spec"]["containers"].insert(0, {**json.loads(json.dumps(old["spec"]["containers"][0])), "name": "new"})
            findings = [each for each in decide_on(loaded, new, old).findings if each.container == "new"]
            assert not any(each.existing for each in findings), old
            seen += len(findings)
    assert seen > len(SEEDS) / 10


def test_a_damaged_policy_loads_or_is_refused():
    junk = [None, True, 1, "", "@", "root()", "request.*", "x in @", "{{ @ }}", "[]", [], [[]], {}, {"a": 1}, "a.b/c"]
    refused = 0
    for seed in SEEDS:
        random = Random(seed)
        values = json.loads(json.dumps(generated.documents(random)))
        holder, key = random.choice(values), "spec"
        while type(holder[key]) in (dict, list) and holder[key] and random.random() < 0.9:
            holder = holder[key]
            key = random.choice(list(holder) if type(holder) is dict else range(len(holder)))
        if type(text := holder[key]) is str and random.random() < 0.7:
            cut = random.randrange(len(text))
            holder[key] = text[:cut] + random.choice(["", *"@*.|&![]", "[*]", "root()"]) + text[cut + 1 :]
        else:
            holder[key] = random.choice(junk)
        try:
            loaded = compile_values(values)
        except InputError:
            refused += 1
        else:
            compare(loaded, partial(generated.edited, random), [generated.workload(random)])
    assert 0 < refused < len(SEEDS)


def test_threads_that_share_a_fresh_policy_set_get_the_same_findings():
    """Locators, probes and plans are all made on first use."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            for seed in SEEDS[:25]:
                random = Random(seed)
                values, olds = generated.documents(random), [generated.workload(random) for _ in range(8)]
                news = [generated.edited(random, old) for old in olds]
                shared, alone = (partial(served, Router(compile_values(values).policies)) for _ in range(2))
                assert list(map(told, pool.map(shared, news, olds))) == list(map(told, map(alone, news, olds)))
    finally:
        sys.setswitchinterval(interval)
