"""A policy's `signers`, and the functions that ask about them, with supplied results."""

import json

import pytest

from tests.policy.deciding import compiled, deployment
from tests.support import run_admit
from tests.support.objects import policy
from tests.support.signers import new_key, pod_of, public_pem, signature_policy
from webhook.base.data import Unknown
from webhook.base.errors import InputError
from webhook.engine.decide import decide
from webhook.engine.lookups import CallFailed, ImageLookups, Pending
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.kube.signers import Attestation, Verification
from webhook.manifests.simulate.lookups import OfflineLookups

KEY = public_pem(new_key()).decode()
CI = {"name": "ci", "images": ["r.test/*"], "key": KEY}
QA = {"name": "qa", "images": ["r.test/app"], "keyless": {"issuer": "https://id.test", "subject": "qa@*"}}
A, B, C = (f"r.test/app@sha256:{digit * 64}" for digit in "abc")


class Told(ImageLookups):
    """By the digest's first digit and the signer's name. The rest is unsigned, or else has yet to be fetched."""

    def __init__(self, waits=False, **answers):
        self.waits, self.answers = waits, answers

    def verification(self, image, signer, named, label="", types=None):
        self.types = types
        answer = self.answers.get(f"{image.digest[7]}_{label}")
        if isinstance(answer, Exception):
            raise answer
        if answer is None and self.waits:
            raise Pending({(image.digest[7], label): None})
        return answer or Verification(False, found="no signature")


def by(*makers, **predicates):
    return Verification(bool(makers), tuple(Attestation(*each) for each in predicates.items()), makers)


def asserting(assertion, **rule):
    document = policy("p", ["Workload"], assertion, signers=[CI, QA])
    document["spec"]["rules"][0] |= rule
    return document


def findings(document, new, images=None, old=None, namespace="shop", partial=False):
    lookups = OfflineLookups()
    lookups.images = images or lookups.images
    target = Target.of(new["apiVersion"], new["kind"], "UPDATE" if old else "CREATE", "")
    request = Request(target, new, old, namespace, "app", lookups, partial=partial)
    return decide(compiled(json.dumps(document)).policies, request).findings


@pytest.mark.parametrize(
    ("call", "images", "expected"),
    [
        ("signed(IMAGE)", Told(a_qa=by("q")), True),
        ("signed(IMAGE)", Told(a_ci=by(scan={})), False),
        ("signed(IMAGE)", Told(a_ci=CallFailed("down"), a_qa=by("q")), True),
        ("signed(`null`)", Told(), False),
        ("signed('r.test/app:1')", Told(waits=True), False),
        (f"signed('{A.replace('r.test', 'r.test.evil.test')}')", Told(waits=True), False),
        (f"signed('{A.replace('r.test/app', 'R.test/app:moved')}')", Told(a_ci=by("k")), True),
        ("signed_by(IMAGE, 'ci')", Told(a_qa=by("q")), False),
        ("signers(IMAGE)", Told(a_ci=by("k"), a_qa=by("q")), ["ci", "qa"]),
        ("length(signers(IMAGE))", Told(a_ci=by("same"), a_qa=by("same")), 1),
        ("signers(IMAGE)", Told(a_ci=by("one", "two"), a_qa=by("one")), ["ci", "qa"]),
        ("attestations(IMAGE, 'scan')[*].[signer, predicate]", Told(a_qa=by(scan=1, sbom=2)), [["qa", 1]]),
    ],
)
def test_functions(call, images, expected):
    assertion = f"{call.replace('IMAGE', 'containers[0].image')} == `{json.dumps(expected)}`"
    assert findings(asserting(assertion), pod_of(A), images) == []


def test_signers_that_share_makers_all_count_if_each_can_have_its_own():
    document = asserting("length(signers(containers[0].image)) == `3`")
    document["spec"]["signers"].append(QA | {"name": "ops"})
    assert findings(document, pod_of(A), Told(a_ci=by("x", "y"), a_qa=by("z", "y"), a_ops=by("x", "z"))) == []


def test_a_failure_is_an_error_of_its_own_container():
    found = findings(signature_policy(CI), pod_of(A, B, C), Told(a_ci=CallFailed("could not reach"), b_ci=by("k")))
    assert [(each.container, each.result) for each in found] == [("c0", "error"), ("c2", "fail")]
    assert found[1].message == 'container "c2" is not signed: wanted signer "ci" (a key), found no signature'


def test_with_no_registry_or_an_unknown_image_the_result_is_unknown():
    [offline] = findings(signature_policy(CI), pod_of(A))
    assert (offline.result, "--registry" in offline.fix) == ("unknown", True)
    found = findings(signature_policy(CI), pod_of(Unknown(("image",), ""), B), Told(), partial=True)
    assert [each.result for each in found] == ["unknown", "fail"]


EACH = {"forEach": "c in containers"}
FORMS = [
    asserting("signed(c.image)", **EACH),
    asserting("!(containers[?!signed(image)])"),
    asserting("attestations(c.image, 'scan')[?predicate.clean]", **EACH),
    asserting("length(signers(containers[0].image)) > `0`"),
]


@pytest.mark.parametrize("document", FORMS[:3])
def test_all_of_a_pods_images_are_asked_about_together(document):
    with pytest.raises(Pending) as pending:
        findings(document, pod_of(A, B, C), Told(waits=True))
    assert set(pending.value.questions) == {(digit, name) for digit in "abc" for name in ("ci", "qa")}


@pytest.mark.parametrize("document", FORMS)
@pytest.mark.parametrize("shape", [dict, deployment])
def test_the_update_rule_excuses_only_an_unchanged_image(document, shape):
    old = shape(pod_of(A))
    assert [each.action for each in findings(document, old, Told(), old)] == ["Warn"]
    assert [each.action for each in findings(document, shape(pod_of(B)), Told(), old)] == ["Deny"]


def test_an_override_can_give_other_signers():
    document = signature_policy(params={"signers": [CI]})
    del document["spec"]["signers"]
    document["spec"]["overrides"] = [{"match": {"namespaces": ["test"]}, "params": {"signers": [QA]}}]
    assert findings(document, pod_of(A), Told(a_qa=by("q")), namespace="test") == []
    assert findings(document, pod_of(A), Told(a_qa=by("q")))[0].denies


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        *(({"images": [glob]}, "spell out") for glob in ("*", "*.test/*", "r.test*", "r.test:*/a", "nginx", "r.test")),
        ({"images": ["r.test/app:1"]}, "no tag or digest"),
        ({"key": "awskms:///alias/ci"}, "KMS keys"),
        ({"key": "nonsense"}, 'signer "ci"'),
        ({"keyless": QA["keyless"]}, 'either "key" or "keyless"'),
        ({"key": "", "keyless": {"issuer": "a"}}, 'either "subject" or "subjectRegex"'),
        ({"key": "", "keyless": {"issuer": "a", "subjectRegex": "("}}, 'signer "ci"'),
        ({"key": "", "keyless": {**QA["keyless"], "extensions": {"ref": "a"}}}, 'unknown extension "ref"'),
        ({"key": "", "keyless": {**QA["keyless"], "extensions": None}}, '"extensions" is blank'),
        ({"repository": "signatures"}, "must start with a registry"),
        ({"trustedRoot": "{"}, 'signer "ci"'),
        ({"name": "qa"}, "another signer"),
        ({"image": []}, 'unknown key "image"'),
    ],
)
@pytest.mark.parametrize("as_param", [False, True])
def test_mistakes_are_refused_with_their_place(change, expected, as_param):
    document = signature_policy(QA, CI | change)
    if as_param:
        document["spec"]["params"] = {"signers": document["spec"].pop("signers")}
    with pytest.raises(InputError) as error:
        compiled(json.dumps(document, indent=1))
    problem = error.value.problems[0]
    assert expected in problem.message and problem.file == "p.yaml" and problem.line > 15


def test_a_misspelt_signer_and_hidden_signers_are_refused():
    with pytest.raises(InputError, match="no such signer; it has ci, qa"):
        compiled(json.dumps(asserting("signed_by(containers[0].image, 'cd')")))
    with pytest.raises(InputError, match="would hide"):
        compiled(json.dumps(signature_policy(CI, params={"signers": [QA]})))


def test_lint_knows_an_attestations_fields_and_misses_the_signers(tmp_path):
    document = policy("p", ["Workload"], "attestations(containers[0].image, 'scan')[?scanner]")
    (file := tmp_path / "p.json").write_text(json.dumps(document))
    done = run_admit("lint", file)
    assert '"scanner"' in done.stdout + done.stderr and "has no signers" in done.stdout + done.stderr


def test_only_the_attestations_that_a_policy_reads_are_asked_for():
    images = Told()
    findings(asserting("signed(containers[0].image) && attestations(containers[0].image, 'scan')"), pod_of(A), images)
    assert images.types == {"scan"}
