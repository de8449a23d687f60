"""What the webhook remembers of images, against a registry of the test's own."""

import asyncio
import json
import time

import pytest

from tests.support.registry import AUTH
from tests.support.signers import SigningRegistry, new_key, public_pem
from webhook.engine.lookups import ImageQuestion
from webhook.kube.image import parse_image
from webhook.kube.signers import Signer, Verification
from webhook.registry import session
from webhook.registry.errors import RegistryError
from webhook.registry.lookups import served
from webhook.registry.lookups.cache import AnswerCache
from webhook.registry.settings import Settings


@pytest.fixture
def registry():
    with SigningRegistry() as registry:
        yield registry


@pytest.fixture
def ask(registry, tmp_path):
    """Asks who signed some images, all at once, and gives True, False or the error's text for each."""
    store = served.ImageStore(Settings(pull_secrets=tmp_path))

    async def ask(*images, key=registry.key, seconds=5, named=True):
        signer = Signer(public_pem(key).decode(), require_log=False)
        questions = (ImageQuestion("verification", parse_image(image), named, signer) for image in images)
        answers = await asyncio.gather(*(store.fetch(question, seconds) for question in questions))
        return [answer.signed if isinstance(answer, Verification) else str(answer) for answer in answers]

    with asyncio.Runner() as runner:
        yield lambda *images, **options: runner.run(ask(*images, **options))
        runner.run(store.close())


def test_reviews_share_a_fetch_and_both_outcomes_are_remembered(registry, ask):
    good, bad = registry.image("good"), registry.image("bad", signed=False)
    assert ask(*[good, bad] * 10) == ask(*[good, bad] * 10) == [True, False] * 10
    assert registry.fetches() == 2
    assert ask(good, key=new_key()) == [False]
    assert ask(good.replace("/good", "/copy")) == [False]


def test_a_failure_is_remembered_briefly(registry, ask, monkeypatch):
    monkeypatch.setattr(served, "FAILURE_SECONDS", 0.3)
    image, registry.fault = registry.image("app"), 429
    [error] = ask(image)
    assert error.startswith(f"could not reach {registry.host}")
    registry.fault = None
    assert ask(image) == [error]
    time.sleep(0.3)
    assert ask(image) == [True]


@pytest.mark.parametrize("fault", [503, 401, "stall"])
def test_a_verified_image_outlasts_its_registry(registry, ask, monkeypatch, fault):
    monkeypatch.setattr(served, "FRESH_SECONDS", 0)
    monkeypatch.setattr(served, "REFRESH_SECONDS", 0.1)
    known, new = registry.image("known"), registry.image("new")
    assert ask(known) == [True]
    registry.fault = fault
    first, second = ask(known, new, seconds=0.3)
    assert first is True and second.startswith("not allowed" if fault == 401 else "could not reach")


def test_a_removed_signature_is_noticed_and_does_not_return_in_an_outage(registry, ask, monkeypatch):
    monkeypatch.setattr(served, "FRESH_SECONDS", 0)
    monkeypatch.setattr(served, "FAILURE_SECONDS", 0)
    image = registry.image("app")
    assert ask(image) == [True]
    registry.files.clear()
    assert ask(image) == [False]
    registry.fault = 503
    assert "could not reach" in ask(image)[0]


def test_a_tag_and_a_registry_that_no_policy_names_cause_no_request(registry, ask):
    assert "does not name the registry" in ask(registry.image("app"), named=False)[0]
    assert "never taken as verified" in ask(f"{registry.host}/app:1")[0]
    assert registry.asked == []


def test_a_mounted_pull_secret_is_read_again(registry, ask, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "LOGIN_SECONDS", 0)
    monkeypatch.setattr(served, "FAILURE_SECONDS", 0)
    answer, refusal = registry.answer, (401, {"WWW-Authenticate": 'Basic realm="r"', "Content-Length": 0}, b"")
    registry.answer = lambda asked: answer(asked) if asked.authorization == f"Basic {AUTH}" else refusal
    for name, content in {"broken": "{", "ours": json.dumps({"auths": {registry.host: {"auth": "b2xkOg=="}}})}.items():
        (tmp_path / name).mkdir()
        (file := tmp_path / name / ".dockerconfigjson").write_text(content)
    image = registry.image("app")
    assert ask(image)[0].endswith(f"the credentials in {file} were refused")
    file.write_text(json.dumps({"auths": {registry.host: {"auth": AUTH}}}))
    # The first may join a sign-in that began with the old password.
    assert [True] in (ask(image), ask(image))


def digest_question(name):
    return ImageQuestion("digest", parse_image(name), False)


def test_the_cache_is_bounded_in_bytes():
    cache = AnswerCache(100_000)
    *questions, huge = (digest_question(f"app{number}") for number in range(101))
    for question in questions:
        cache.keep(question, Verification(True, size=1000), 0)
    cache.keep(huge, Verification(True, size=100_000), 0)
    assert list(filter(cache.get, [*questions, huge])) == questions[87:]


@pytest.mark.parametrize(("host", "error"), [("a" * 100_000, ""), ("a", "a" * 100_000)], ids=["host", "error"])
def test_the_texts_that_a_pod_chooses_count_toward_the_bound(host, error):
    cache, question = AnswerCache(100_000), digest_question(f"{host}.test/app")
    cache.keep(question, RegistryError(error), 0)
    assert cache.get(question) is None
