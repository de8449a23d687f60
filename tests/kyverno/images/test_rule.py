"""What a `verifyImages` rule makes of the answers of a registry, and where it is stricter than Kyverno."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.kyverno.build import condition, deny, exception, mutate_rule, policy, rule, thing
from tests.kyverno.images.build import among, enforcing, image_rule, key, running
from tests.kyverno.test_load import load
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.lookups import CallFailed, ImageContents, ImageLookups, Pending
from webhook.engine.mutation.run import mutate
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.kube.signers import Attestation, Verification
from webhook.loading.compile import compile_documents
from webhook.manifests import OfflineLookups
from webhook.registry.signatures.identity import matches


def new_key():
    public = ec.generate_private_key(ec.SECP256R1()).public_key()
    return public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


OURS, OTHER = new_key(), new_key()
DIGEST, BAD_DIGEST = ("sha256:" + digit * 64 for digit in "ab")
GOOD, BAD = f"reg.test/app@{DIGEST}", f"reg.test/app@{BAD_DIGEST}"
SIGNED = {"imageReferences": ["reg.test/*"], "attestors": among(key(OURS))}
ME = "me@example.test"


class Answers(ImageLookups):
    """Every tag has `DIGEST`, which `OURS` and `ME` have signed. The repository `down` cannot be reached."""

    def __init__(self, *predicates, type="scan"):
        self.asked, self.attestations = [], tuple(Attestation(type, each, "key") for each in predicates)

    def answer(self, question):
        self.asked.append(question)
        signer = question.signer
        if "down" in (question.image.repository, signer and signer.repository.rpartition("/")[2]):
            raise CallFailed("could not reach reg.test")
        if not signer:
            return DIGEST if question.about == "digest" else ImageContents(DIGEST, None, {}, {"User": "root"})
        known = matches(signer.keyless.subject, ME) if signer.keyless else signer.key == OURS.strip()
        if known and question.image.digest == DIGEST:
            return Verification(True, self.attestations, (ME if signer.keyless else "key",))
        return Verification(False, found="no signature")


def admitted(policies, new, old=None, images=None, objects=(), mutation=True):
    """The object after mutation, and the decision on it."""
    documents = [Document(each, "policy.yaml") for each in (policies if type(policies) is list else [policies])]
    loaded = compile_documents(documents, mutation=mutation).policies
    lookups = OfflineLookups([*objects], complete=True)
    lookups.images = images or Answers()
    target = Target.of(new["apiVersion"], new["kind"], "UPDATE" if old else "CREATE")
    request = Request(target, new, old, "default", "a", lookups)
    changed = mutate(loaded, request).object
    return changed, decide(loaded, request.replace(object=changed))


def result(*arguments, **options):
    return next((each for _, each in admitted(*arguments, **options)[1].results()), None)


def findings(*arguments, **options):
    return admitted(*arguments, **options)[1].findings


def images_in(pod):
    return [each["image"] for each in pod["spec"]["containers"]]


@pytest.mark.parametrize("kind", ["Pod", "Deployment", "CronJob"])
def test_a_denial_names_the_container_the_signer_and_what_was_found(kind):
    (finding,) = findings(enforcing(SIGNED), running(GOOD, BAD, "else.test/app:1", kind=kind))
    wanted = ".attestors[0].entries[0].keys: not signed by this signer: found no signature"
    assert (finding.container, finding.denies) == ("c1", True)
    assert finding.message == f"failed to verify image {BAD}: {wanted}"


def test_the_annotation_is_not_trusted():
    pod = running(BAD, annotations={"kyverno.io/verify-images": f'{{"{BAD}":"pass"}}'})
    assert result(enforcing({**SIGNED, "required": False}), pod) == "fail"


def test_a_tag_is_pinned_after_every_other_mutator_and_then_verified():
    sidecar = {"spec": {"containers": [{"name": "side", "image": "reg.test/side"}]}}
    injecting = policy(mutate_rule({"patchStrategicMerge": sidecar}), name="z")
    pod, decision = admitted([enforcing(SIGNED), injecting], running("reg.test/app:1", "else.test/app:1"))
    assert images_in(pod) == [f"reg.test/side:latest@{DIGEST}", f"reg.test/app:1@{DIGEST}", "else.test/app:1"]
    assert [each for _, each in decision.results()] == ["pass"]


@pytest.mark.parametrize(("fields", "mutation"), [({}, False), ({"mutateDigest": False, "verifyDigest": False}, True)])
def test_a_tag_that_is_not_pinned_is_denied_with_no_question_asked(fields, mutation):
    images = Answers()
    (finding,) = findings(enforcing(SIGNED | fields), running("reg.test/app:1"), images=images, mutation=mutation)
    assert (finding.message, finding.denies, images.asked) == ("missing digest for reg.test/app:1", True, [])
    assert ("mutation.enabled" in finding.fix) is not mutation


@pytest.mark.parametrize("image", [f"reg.test/down@{DIGEST}", "reg.test/down:1"])
def test_an_error_denies_even_if_the_policy_ignores_errors(image):
    (finding,) = findings(enforcing(SIGNED, spec={"failurePolicy": "Ignore"}), running(image))
    assert (finding.result, finding.denies, "could not reach" in finding.message) == ("error", True, True)


@pytest.mark.parametrize("image", [GOOD, "reg.test/app:1"])
def test_with_no_registry_the_result_is_unknown(image):
    assert result(enforcing(SIGNED), running(image), images=ImageLookups()) == "unknown"


def test_a_tag_is_pinned_by_whichever_item_names_its_registry():
    class OnlyNamed(Answers):
        def answer(self, question):
            if not question.named:
                raise CallFailed("the policy does not name the registry")
            return super().answer(question)

    both = enforcing(SIGNED, {"imageReferences": ["*"]})
    assert result(both, running("reg.test/app:1"), images=OnlyNamed()) == "pass"


def test_all_images_and_signers_are_asked_about_together():
    class Waiting(ImageLookups):
        def answer(self, question):
            raise Pending({question: None})

    check = {**SIGNED, "attestors": among(key(OURS), key(OTHER))}
    for images, number in (([GOOD, BAD], 4), (["reg.test/a", "reg.test/b"], 2)):
        with pytest.raises(Pending) as waiting:
            admitted(enforcing(check), running(*images), images=Waiting())
        assert len(waiting.value.questions) == number


@pytest.mark.parametrize(
    ("glob", "image"),
    [
        ("reg.test/app:*", f"reg.test/app:1@{BAD_DIGEST}"),
        ("reg.test/*", f"REG.test/app@{BAD_DIGEST}"),
        ("docker.io/library/app*", f"app@{BAD_DIGEST}"),
        ("docker.io/app*", f"app@{BAD_DIGEST}"),
        ("docker.io/app*", f"library/app@{BAD_DIGEST}"),
        ("docker.io/team/*", f"index.docker.io/team/app@{BAD_DIGEST}"),
    ],
)
def test_another_spelling_does_not_escape(glob, image):
    assert result(enforcing({**SIGNED, "imageReferences": [glob]}), running(image)) == "fail"


@pytest.mark.parametrize(
    ("glob", "name"),
    [
        ("reg.test/app:*", "reg.test/app"),
        ("reg.test/*", "reg.test:443/app"),
        ("reg.test/*", "REG.test:0443/app"),
        ("reg.test:443/*", "reg.test/app"),
        ("docker.io/library/*", "registry-1.docker.io/library/nginx"),
        ("docker.io/library/*", "Docker.io/nginx"),
        ("index.docker.io/acme/*", "acme/app"),
    ],
)
def test_a_bare_digest_or_another_name_of_the_host_does_not_escape(glob, name):
    policies = enforcing(SIGNED | {"imageReferences": [glob]})
    assert result(policies, running(f"{name}@{BAD_DIGEST}")) == "fail"
    assert result(policies, running(f"reg.test:5000/app@{BAD_DIGEST}")) is None


def test_every_tag_of_a_digest_is_one_question_about_only_the_attestations_that_are_read():
    images, scanned = Answers({}), {"attestations": [{"type": "scan", "attestors": among(key(OURS))}]}
    pod = running(GOOD, f"reg.test/app:1@{DIGEST}", f"REG.test/app:2@{DIGEST}")
    assert result(enforcing(SIGNED | scanned), pod, images=images) == "pass"
    assert [question.types for question in set(images.asked)] == [{"scan"}]


def test_a_skipped_image_is_left_alone_but_not_for_a_tag_beside_a_digest():
    skipping, images = enforcing({**SIGNED, "skipImageReferences": ["reg.test/app:debug*"]}), Answers()
    assert (result(skipping, running("reg.test/app:debug"), images=images), images.asked) == ("skip", [])
    assert result(skipping, running(f"reg.test/app:debug@{BAD_DIGEST}")) == "fail"


def test_an_update_is_verified_only_for_the_images_that_it_changes():
    old, images = running(BAD, "reg.test/app:1"), Answers()
    assert result(enforcing(SIGNED), running(BAD, "reg.test/app:1", labels={"a": "b"}), old, images) == "skip"
    assert images.asked == []
    assert [each.container for each in findings(enforcing(SIGNED), running(BAD, BAD), old)] == ["c1"]


def test_the_replica_set_of_a_deployment_may_keep_a_tag_that_its_pods_will_lose():
    owned = {"ownerReferences": [{"kind": "Deployment", "name": "a", "controller": True}]}
    assert result(enforcing(SIGNED), running("reg.test/app:1", kind="ReplicaSet", **owned)) == "skip"
    assert result(enforcing(SIGNED), running(BAD, kind="ReplicaSet", **owned)) == "fail"


def test_an_exception_or_a_precondition_stops_pinning_and_verifying():
    unmet = [condition("{{ request.name }}", "Equals", "b")]
    for policies in ([enforcing(SIGNED), exception(rules=["r"])], enforcing(SIGNED, preconditions=unmet)):
        images = Answers()
        assert (result(policies, running(BAD, "reg.test/app:1"), images=images), images.asked) == ("skip", [])


def test_each_item_has_its_own_failure_action():
    auditing = {**SIGNED, "imageReferences": ["else.test/*"], "failureAction": "Audit"}
    both = enforcing({**SIGNED, "failureAction": "Enforce"}, auditing, spec={"validationFailureAction": "Audit"})
    assert [each.action for each in findings(both, running(BAD, f"else.test/a@{BAD_DIGEST}"))] == ["Deny", "Audit"]


def keyless(**fields):
    return {"keyless": {"issuer": "https://issuer.test", **fields}}


@pytest.mark.parametrize(
    ("entries", "count", "expected"),
    [
        ([key(OURS), key(OURS)], 2, "fail"),
        ([key(OURS), key(OURS)], 0, "pass"),
        ([keyless(subject=ME), keyless(subject="*")], 2, "fail"),
        ([keyless(subject=ME), key(OTHER + OURS)], 2, "pass"),
        ([key(OURS, repository="reg.test/down"), key(OURS)], 1, "pass"),
        ([key(OURS, repository="reg.test/down"), key(OTHER)], 1, "error"),
        ([key(OURS, repository="reg.test/down"), key(OTHER)], 2, "fail"),
        ([keyless(subjectRegExp="example")], 1, "fail"),
        ([keyless(subjectRegExp=r"@example\.test$")], 1, "pass"),
        ([keyless(subjectRegExp="^me@")], 1, "pass"),
    ],
)
def test_a_count_is_of_distinct_signers(entries, count, expected):
    assert result(enforcing({**SIGNED, "attestors": among(*entries, count=count)}), running(GOOD)) == expected


@pytest.mark.parametrize(("text", "expected"), [(OURS, "pass"), (OTHER, "fail"), ("", "error"), ("junk", "error")])
def test_a_key_may_come_from_a_config_map(text, expected):
    context = [{"name": "keys", "configMap": {"name": "a", "namespace": "default"}}]
    stored = {**thing(None, kind="ConfigMap", api_version="v1"), "data": {"pem": text}}
    check = {**SIGNED, "attestors": among(key("{{ keys.data.pem }}"))}
    assert result(enforcing(check, context=context), running(GOOD), objects=[stored]) == expected


def test_a_variable_that_gives_nothing_does_not_widen_the_trust():
    check = {**SIGNED, "attestors": among(keyless(subject="{{ request.object.metadata.labels.by || '' }}"))}
    assert result(enforcing(check), running(GOOD)) == "error"


def attesting(*conditions, type="scan", **fields):
    wanted = {"type": type, "name": "scan", "attestors": among(key(OURS)), "conditions": [{"all": [*conditions]}]}
    return enforcing({"imageReferences": ["reg.test/*"], "attestations": [wanted], **fields})


@pytest.mark.parametrize(
    "checking",
    [
        attesting(condition("{{ high }}", "Equals", 0)),
        attesting(validate=deny(condition("{{ scan.high }}", "GreaterThan", 0))),
    ],
)
@pytest.mark.parametrize(
    ("predicates", "expected"),
    [([{"high": 0}], "pass"), ([{"high": 0}, {"high": 1}], "fail"), ([], "fail"), ([{}], "error")],
)
def test_every_statement_of_the_type_must_pass(checking, predicates, expected):
    assert result(checking, running(GOOD), images=Answers(*predicates)) == expected


def test_a_predicate_cannot_stand_in_for_the_request():
    checking = attesting({**condition("{{ request.namespace }}", "Equals", "prod"), "message": "by {{ by }}"})
    (finding,) = findings(checking, running(GOOD), images=Answers({"request": {"namespace": "prod"}, "by": "me"}))
    assert finding.message.endswith("attestation checks failed for predicate scan: by me")


def test_the_data_of_a_custom_attestation_is_read_as_json():
    custom = "https://cosign.sigstore.dev/attestation/v1"
    checking = attesting(condition("{{ Data.ok }}", "Equals", True), type=custom)
    assert result(checking, running(GOOD), images=Answers({"Data": '{"ok": true}'}, type=custom)) == "pass"


def test_extractors_find_and_pin_the_images_of_other_kinds():
    extractors = [{"path": "/spec/steps/*/image"}, {"path": "/spec/disk", "jmesPath": "trim_prefix(@, 'docker://')"}]
    extracting = enforcing(SIGNED, kinds=["Thing"], imageExtractors={"Thing": extractors})
    changed, decision = admitted(extracting, thing({"steps": [{"image": "reg.test/a:1"}], "disk": f"docker://{BAD}"}))
    assert changed["spec"]["steps"] == [{"image": f"reg.test/a:1@{DIGEST}"}]
    assert [each.field for each in decision.findings] == ["spec.disk"]
    assert result(extracting, thing({"steps": "text"})) == "error"


@pytest.mark.parametrize(
    ("globs", "repository", "namespace", "named"),
    [
        (["reg.test/*"], "", None, True),
        (["*", "else.test/*"], "", None, False),
        (["*"], "sig.test/all", None, True),
        (["reg.test/*"], "{{ image.registry }}/all", None, False),
        (["reg.test/*"], "", "default", False),
        (["reg.test/*"], "sig.test/all", "default", False),
    ],
)
def test_only_a_cluster_policy_that_spells_out_a_host_names_it(globs, repository, namespace, named):
    check, images = {**SIGNED, "imageReferences": globs, "repository": repository}, Answers()
    admitted(enforcing(check, namespace=namespace), running(GOOD), images=images)
    assert [each.named for each in images.asked] == [named]


@pytest.mark.parametrize(
    ("reference", "namespace", "named"),
    [
        ("{{ request.object.spec.containers[0].image }}", None, False),
        ("reg.test/{{ request.name }}", None, True),
        ("nginx", None, True),
        ("reg.test/app", "default", False),
    ],
)
def test_image_data_comes_from_a_named_host(reference, namespace, named):
    context = [{"name": "user", "imageRegistry": {"reference": reference, "jmesPath": "configData.User"}}]
    as_root, images = rule(deny(condition("{{ user }}", "Equals", "root")), ["Pod"], context=context), Answers()
    assert result(policy(as_root, namespace=namespace), running(GOOD), images=images) == "fail"
    assert [each.named for each in images.asked] == [named]


def test_the_older_fields_still_work():
    older = enforcing({"image": "reg.test/*", "key": OURS})
    assert [result(older, running(image)) for image in (GOOD, BAD)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("fields", "feature"),
    [
        ({"type": "Notary"}, "Notary"),
        ({"cosignOCI11": True}, "cosignOCI11"),
        ({"imageRegistryCredentials": {"allowInsecureRegistry": True}}, "allowInsecureRegistry"),
        ({"attestors": among({"keys": {"kms": "awskms:///a"}})}, "a KMS key"),
        ({"attestors": among(key("gcpkms://projects/a"))}, "a KMS key"),
        ({"attestors": among(key("k8s://kyverno/keys"))}, "a key in a Secret"),
        ({"attestors": among({"keys": {"secret": {"name": "a", "namespace": "b"}}})}, "a key in a Secret"),
        ({"attestors": among(keyless())}, "keyless with no subject and no roots"),
        ({"attestors": among(keyless(subject="a", subjectRegExp="a"))}, "keyless with both subject and subjectRegExp"),
        ({"attestations": [{"type": "scan"}]}, "an attestation without attestors of its own"),
    ],
)
def test_what_cannot_be_verified_soundly_is_refused_by_name(fields, feature):
    lowered = load(enforcing(SIGNED | fields))
    assert (lowered.left_out, lowered.rules, lowered.mutators) == ({"r": [feature]}, [], [])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"imageReferences": []}, "imageReferences is needed"),
        ({"imageReferences": ["{{ request.name }}"]}, "cannot hold variables"),
        ({"attestors": among()}, "needs an entry"),
        ({"attestors": among({})}, "exactly one of"),
        ({"attestors": among({"keys": {}})}, "needs publicKeys"),
        ({"attestors": among(key("junk"))}, "expected a PEM public key"),
        ({"attestors": among(key(OURS), count=2)}, "count must be"),
        ({"attestors": among(keyless(subjectRegExp="("))}, "regular expression"),
        ({"attestors": among(keyless(subject="a", additionalExtensions={"x": "y"}))}, "unknown certificate extension"),
        ({"attestor": among(key(OURS))}, "attestor"),
        ({"failureAction": "Block"}, "Block"),
    ],
)
def test_a_mistake_stops_the_policy(fields, said):
    lowered = load(enforcing(SIGNED | fields))
    assert (said in str(lowered.problems[0]), lowered.rules) == (True, [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_rule_may_have_the_name_that_a_pinning_gets(order):
    labelling = mutate_rule({"patchStrategicMerge": {"metadata": {"labels": {"a": "b"}}}}, name="r-pin")
    changed, decision = admitted(policy(*[image_rule(SIGNED), labelling][::order]), running("reg.test/app:1"))
    assert changed["metadata"]["labels"]["a"] == "b" and changed["spec"]["containers"][0]["image"].endswith(DIGEST)
    assert not decision.findings
