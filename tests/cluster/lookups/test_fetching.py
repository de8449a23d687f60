"""The questions of one decision are fetched together. These tests count decisions and calls, and time nothing."""

import asyncio
import weakref

import pytest

from tests.kyverno.build import condition, deny, policy, rule, workload
from webhook.base.errors import ClusterError
from webhook.cluster.discovery import SECRETS, Discovery
from webhook.cluster.lookups.api_calls import MAX_CONCURRENT
from webhook.cluster.lookups.fetching import REFUSAL, OwnSecrets, decide_with_answers
from webhook.cluster.lookups.listed import ListedLookups
from webhook.cluster.lookups.watched import MAX_FETCHES, WatchedLookups
from webhook.cluster.served import ServedKinds
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.lookups import MAX_QUESTIONS, ApiCall, CallFailed, Source, UnknownError
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.loading.compile import compile_documents

FOLDER = "/api/v1/namespaces/images/configmaps/"


class ApiServer:
    """Stands in for the client. Every ConfigMap approves of its name, unless that starts with `bad` or `gone`."""

    def __init__(self):
        self.asked = []
        self.waiting = self.most_at_once = 0

    async def request(self, method, path, body=None, **_):
        name = path.rpartition("/")[2]
        self.asked.append(name)
        self.waiting += 1
        self.most_at_once = max(self.most_at_once, self.waiting)
        await asyncio.sleep(0.01)
        self.waiting -= 1
        if name.startswith("gone"):
            raise ClusterError("not found", 404)
        return {"data": {"approved": "no" if name.startswith("bad") else "yes", "next": f"after-{name}"}}


def watched(client):
    return WatchedLookups(client, ServedKinds(client), None, OwnSecrets("admit"))


def listed(client):
    return ListedLookups(client, Discovery([SECRETS], [SECRETS], []), 0, "admit")


either = pytest.mark.parametrize("lookups", [watched, listed])


def entry(name, config_map, **fields):
    return {"name": name, "apiCall": {"urlPath": FOLDER + config_map, **fields}}


def approved_by(*context):
    return {"context": list(context), **deny(condition("{{ found.data.approved }}", "NotEquals", "yes"))}


def for_each_container(*context, name="each"):
    loop = {"list": "request.object.spec.containers", **approved_by(*context)}
    return rule({"foreach": [loop]}, ["Pod"], name)


def asking(config_map):
    body = approved_by(entry("found", config_map))
    return rule({"deny": body["deny"]}, ["Pod"], f"asks-{config_map}", context=body["context"])


EACH_IMAGE = for_each_container(entry("found", "{{ element.image }}"))


def images(count):
    return [f"image-{number}" for number in range(count)]


def run(lookups, rules, names):
    """The results of the rules on a pod with these images, how many decisions that took, and the API server."""
    policies = compile_documents([Document(policy(*rules, validationFailureAction="Enforce"), "p.yaml")]).policies
    pod = workload("Pod", {"containers": [{"name": f"c{i}", "image": name} for i, name in enumerate(names)]})
    server, attempts = ApiServer(), []

    def attempt(lookups):
        attempts.append(lookups)
        return decide(policies, Request(Target.of("v1", "Pod"), pod, None, "default", "a", lookups))

    decision, _ = asyncio.run(decide_with_answers(attempt, lookups(server)))
    return decision, len(attempts), server


def results(decision):
    return [result for _, result in decision.results()]


@either
def test_ten_containers_take_two_decisions(lookups):
    decision, decisions, server = run(lookups, [EACH_IMAGE], images(10))
    assert (results(decision), decisions, server.most_at_once) == (["pass"], 2, 10)
    assert sorted(server.asked) == images(10)


@either
def test_rules_ask_together_and_a_repeated_question_is_fetched_once(lookups):
    decision, decisions, server = run(lookups, [asking("one"), EACH_IMAGE, asking("bad")], ["one", "two", "two"])
    assert (results(decision), decisions, server.most_at_once) == (["pass", "pass", "fail"], 2, 3)
    assert sorted(server.asked) == ["bad", "one", "two"]


@either
def test_a_question_that_needs_an_answer_waits_for_it_and_never_uses_the_default(lookups):
    first = entry("first", "{{ element.image }}", default={"data": {"next": "stand-in"}})
    chain = for_each_container(first, entry("found", "{{ first.data.next }}"))
    decision, decisions, server = run(lookups, [chain], ["a", "b", "c"])
    assert (results(decision), decisions) == (["pass"], 3)
    assert server.asked == ["a", "b", "c", "after-a", "after-b", "after-c"]


@either
def test_a_failure_does_not_end_a_decision_that_has_an_open_question(lookups):
    loop = {**EACH_IMAGE["validate"]["foreach"][0]}
    loop["deny"] = {"conditions": {"any": [condition("{{ element.image }}", "Equals", "banned")]}}
    loop["deny"]["conditions"]["any"] += EACH_IMAGE["validate"]["foreach"][0]["deny"]["conditions"]["all"]
    decision, decisions, server = run(lookups, [rule({"foreach": [loop]}, ["Pod"])], ["bad", "banned"])
    assert (decisions, server.asked) == (2, ["bad"])
    assert decision.findings[0].path == ("spec", "containers", 0)


@either
def test_a_failed_call_is_an_error_and_spares_the_others(lookups):
    decision, decisions, _ = run(lookups, [asking("gone"), asking("one")], ["a"])
    assert (results(decision), decisions, decision.allowed) == (["error", "pass"], 2, False)


@either
def test_only_so_many_questions_are_open_at_once(lookups):
    decision, decisions, server = run(lookups, [EACH_IMAGE], images(2 * MAX_QUESTIONS + 1))
    assert (results(decision), decisions, server.most_at_once) == (["pass"], 4, MAX_QUESTIONS)


def test_a_review_makes_no_more_calls_than_its_limit():
    decision, _, server = run(watched, [EACH_IMAGE], images(MAX_FETCHES + 20))
    assert server.asked == images(MAX_FETCHES)
    assert (results(decision), decision.allowed) == (["error"], False)
    assert f"at most {MAX_FETCHES} calls" in decision.findings[0].message


def test_a_review_adds_one_call_at_a_time_to_a_long_queue():
    async def fetch_behind_a_queue():
        server = ApiServer()
        shared = watched(server)

        def questions(names):
            return {name: lambda name=name: shared._calls.answer(ApiCall(FOLDER + name)) for name in names}

        others = [asyncio.create_task(ask()) for ask in questions(images(3 * MAX_CONCURRENT)).values()]
        await asyncio.sleep(0)
        await shared.fetch(questions(["first", "second"]))
        await asyncio.gather(*others)
        return server

    server = asyncio.run(fetch_behind_a_queue())
    assert (server.asked[3 * MAX_CONCURRENT :], server.most_at_once) == (["first"], MAX_CONCURRENT)


def test_reviews_share_no_answers():
    server = ApiServer()
    shared = watched(server)
    for _ in range(2):
        asyncio.run(decide_with_answers(lambda lookups: lookups.call(ApiCall(FOLDER + "one")), shared))
    assert server.asked == ["one", "one"]


def test_a_request_is_not_held_while_its_questions_are_fetched():
    class Decoded:
        pass

    made, alive = [], []

    class Server(ApiServer):
        async def request(self, *args, **options):
            alive.append(made[0]())
            return await super().request(*args, **options)

    def attempt(lookups):
        decoded = Decoded()
        made.append(weakref.ref(decoded))
        return lookups.call(ApiCall(FOLDER + "one"))

    asyncio.run(decide_with_answers(attempt, watched(Server()), asyncio.to_thread))
    assert alive == [None]


@either
@pytest.mark.parametrize(
    "ask",
    [
        pytest.param(lambda lookups: lookups.call(ApiCall("/api/v1/namespaces/admit/secrets/ca")), id="call"),
        pytest.param(lambda lookups: lookups.call(ApiCall("/api/v1/namespaces/x/../%61dmit/secrets")), id="escaped"),
        pytest.param(lambda lookups: lookups.parent(Target.of("v1", "Secret"), "admit", "ca"), id="parent"),
    ],
)
def test_admits_own_secrets_are_never_asked_for(lookups, ask):
    server = ApiServer()
    with pytest.raises((CallFailed, UnknownError)) as raised:
        asyncio.run(decide_with_answers(ask, lookups(server)))
    assert REFUSAL in f"{raised.value} {getattr(raised.value, 'hint', '')}"
    assert server.asked == []


def test_admits_own_secrets_are_not_watched():
    lookups, source = watched(ApiServer()), Source("", "Secret", "admit", "ca")
    asyncio.run(lookups.follow([Source("", "Secret", "admit"), source]))
    with pytest.raises(CallFailed, match="policies may not read Secret objects there"):
        lookups.get(source, "admit", "ca")
    assert not OwnSecrets("admit").include(Source("", "Secret", "admit-2"))
    assert not OwnSecrets("").include(Source("", "Secret"))
