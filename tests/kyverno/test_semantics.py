"""What `kyverno apply` cannot show: the webhook's behaviour, and each place where Admit is stricter on purpose."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

from tests.kyverno.build import condition, deny, exception, policy, rule, thing, workload
from tests.kyverno.generate import SAFE
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.lookups import CallFailed
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.loading.compile import compile_documents
from webhook.manifests import OfflineLookups

VALUE = "{{ request.object.spec.v }}"


class Recorder(OfflineLookups):
    """Answers every call with its path, apart from those to /down."""

    def call(self, call):
        if call.path.endswith("/down"):
            raise CallFailed("the API server is down")
        return call.path


def decision_on(policies, new, old=None, objects=(), operation=None, subresource="", user=None):
    documents = [Document(each, "policy.yaml") for each in (policies if type(policies) is list else [policies])]
    subject = new or old
    operation = operation or ("DELETE" if new is None else "UPDATE" if old else "CREATE")
    target = Target.of(subject["apiVersion"], subject["kind"], operation, subresource)
    lookups, metadata = Recorder(list(objects), complete=True), subject["metadata"]
    request = Request(target, new, old, metadata["namespace"], metadata["name"], lookups, user and {"userInfo": user})
    return decide(compile_documents(documents).policies, request)


def outcome(*args, **options):
    decision = decision_on(*args, **options)
    results = [result for _, result in decision.results()]
    return (results[0] if results else "none"), "".join(finding.message for finding in decision.findings)


def showing(text, **fields):
    """A rule whose message is `text`, and which is an error where `text` cannot be worked out."""
    return rule(deny(condition(f"is {text}", "NotEquals", ""), message=text), **fields)


@pytest.mark.parametrize(
    ("text", "data", "expected"),
    [
        pytest.param(f"is {VALUE}", "{{ request.operation }}", "is {{ request.operation }}", id="braces-in-data"),
        pytest.param(f"is {VALUE}", ["{{ request.operation }}"], 'is ["{{ request.operation }}"]', id="in-a-list"),
        pytest.param(f"{{{{ to_upper('{VALUE}') }}}}", "a') || ('b", "A') || ('B", id="quote-in-a-raw-string"),
        pytest.param(f"{{{{ to_upper('{VALUE}') }}}}", "a\\", "A\\", id="backslash-in-a-raw-string"),
        pytest.param(f'{{{{ length(`["{VALUE}"]`) }}}}', 'a", "b', "1", id="quote-in-json"),
        pytest.param(f"{{{{ keys(`{VALUE}`) }}}}", {"`) || (`": {"a": {}}}, '["`) || (`"]', id="backtick-in-json"),
        pytest.param(f"{{{{ request.\"{VALUE}\" || 'no' }}}}", 'object"."kind', "no", id="quote-in-a-key"),
        pytest.param(f"{{{{ request.{VALUE} }}}}", "operation", "CREATE", id="one-bare-name"),
        pytest.param(f"{{{{ split('a,b', ',')[{VALUE}] }}}}", -1, "b", id="one-bare-index"),
    ],
)
def test_data_stays_data(text, data, expected):
    assert outcome(policy(showing(text)), thing({"v": data})) == ("fail", expected)


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (f"{{{{ request.{VALUE} }}}}", "operation || 'x'"),
        (f"{{{{ request.{VALUE} }}}}", "object.kind"),
        (f"{{{{ request.{VALUE} }}}}", ""),
        (f"{{{{ length(`[{VALUE}]`) }}}}", "1, 2"),
        (f"{{{{ length(`{VALUE}`) }}}}", "[]` || `[1]"),
    ],
)
def test_data_that_would_change_an_expression_is_an_error(text, data):
    assert outcome(policy(showing(text)), thing({"v": data}))[0] == "error"


def test_data_cannot_turn_a_failure_into_a_skip():
    only = policy(rule({"pattern": {"spec": {"v": "safe"}}}))
    assert outcome(only, thing({"v": "conditional anchor mismatch"}))[0] == "fail"


@pytest.mark.parametrize("amount", ["1e400", "1e99999999"])
def test_a_huge_quantity_is_still_over_a_limit(amount):
    assert outcome(policy(rule(deny(condition(VALUE, "GreaterThan", "1Gi")))), thing({"v": amount}))[0] == "fail"


def test_every_label_that_fits_a_wildcard_key_is_held_to_the_pattern():
    only = policy(rule({"pattern": {"metadata": {"labels": {"team-*": "red"}}}}))
    for labels in ({"team-a": "red", "team-b": "blue"}, {"team-a": "blue", "team-b": "red"}):
        assert outcome(only, thing({}, labels=labels))[0] == "fail"


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([{}, {"n": 1}], "error"),
        ([{"n": 1}, {}], "error"),
        ([{}, {"n": 9}], "fail"),
        ([{"n": 1}], "pass"),
        ([], "none"),
    ],
)
def test_an_error_on_one_element_is_not_swallowed(items, expected):
    loop = {"list": "request.object.spec.v", **deny(condition("{{ element.n }}", "GreaterThan", 5))}
    assert outcome(policy(rule({"foreach": [loop]})), thing({"v": items}))[0] == expected


@pytest.mark.parametrize(
    ("exclusion", "settings"),
    [
        ({"controlName": "Running as Non-root"}, [{"runAsNonRoot": False}]),
        (
            {"controlName": "Seccomp", "images": ["i0"]},
            [{"seccompProfile": {"type": "Unconfined"}}, {"seccompProfile": None}],
        ),
    ],
)
def test_a_pod_security_exclusion_reaches_no_further_than_it_says(exclusion, settings):
    safe = {**SAFE, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    only = policy(rule({"podSecurity": {"level": "restricted", "exclude": [exclusion]}}, ["Pod"]))
    for changes, expected in (([{}], "pass"), (settings, "fail")):
        containers = [
            {"name": f"c{n}", "image": f"i{n}", "securityContext": safe | each} for n, each in enumerate(changes)
        ]
        assert outcome(only, workload("Pod", {"containers": containers}))[0] == expected


@pytest.mark.parametrize(("new", "expected"), [(["NET_RAW"], "skip"), (["NET_RAW", "SYS_ADMIN"], "fail")])
def test_an_old_pod_security_violation_excuses_only_itself(new, expected):
    def adding(*names):
        container = {"name": "a", "image": "a", "securityContext": {"capabilities": {"add": list(names)}}}
        return workload("Deployment", {"containers": [container]})

    only = policy(rule({"podSecurity": {"level": "baseline"}}, ["Pod"]), validationFailureAction="Enforce")
    assert outcome(only, adding(*new), adding("NET_RAW", "NET_ADMIN"))[0] == expected


@pytest.mark.parametrize("holder", ["pod", "job"])
@pytest.mark.parametrize(("profile", "expected"), [("unconfined", "fail"), ("runtime/default", "pass")])
def test_pod_security_reads_the_annotations_of_a_cron_jobs_pod_and_job(holder, profile, expected):
    cron = workload("CronJob", {"containers": [{"name": "a", "image": "a"}]}, annotations={"a": "b"})
    job = cron["spec"]["jobTemplate"]
    job["metadata"] = {"annotations": {"c": "d"}}
    annotated = job["spec"]["template"] if holder == "pod" else job
    annotated["metadata"]["annotations"]["container.apparmor.security.beta.kubernetes.io/a"] = profile
    assert outcome(policy(rule({"podSecurity": {"level": "baseline"}}, ["Pod"])), cron)[0] == expected


def test_a_certificate_is_decoded_into_gos_shape():
    key = rsa.generate_private_key(65537, 2048)
    name, day = x509.Name.from_rfc4514_string("CN=web,O=shop"), datetime(2026, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 7, day, day + timedelta(days=1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("a.b")]), False).sign(key, SHA256())
    fields = "[Subject.CommonName, Issuer.Organization, NotAfter, DNSNames, SerialNumber, SignatureAlgorithm, IsCA]"
    only = policy(showing(f"{{{{ x509_decode(request.object.spec.v).{fields} }}}}"))
    expected = '["web",["shop"],"2026-01-02T00:00:00Z",["a.b"],7,4,false]'
    assert outcome(only, thing({"v": signed.public_bytes(Encoding.PEM).decode()})) == ("fail", expected)


def calling(path, **call):
    return [{"name": "found", "apiCall": {"urlPath": path, **call}}]


def test_a_list_that_could_not_be_fetched_is_an_error():
    only = policy(rule({"foreach": [{"list": "found", "deny": {}}]}, context=calling("/apis/down")))
    assert outcome(only, thing({}))[0] == "error"


def test_a_default_stands_in_for_a_failed_call_untransformed():
    only = policy(showing("{{ found }}", context=calling("/apis/down", jmesPath="length(@)", default="instead")))
    assert outcome(only, thing({})) == ("fail", "instead")


@pytest.mark.parametrize(
    ("path", "data", "expected"),
    [
        (f"/api/v1/namespaces/default/pods/{VALUE}", "web", "/api/v1/namespaces/default/pods/web"),
        (f"/api/v1/namespaces/default/pods/{VALUE}", "a?watch=1#", "/api/v1/namespaces/default/pods/a%3Fwatch%3D1%23"),
        (f"/api/v1/namespaces/default/pods/{VALUE}", "%2e%2e", "/api/v1/namespaces/default/pods/%252e%252e"),
        (
            f"/api/v1/namespaces/default/pods?labelSelector={VALUE}",
            "a=b&c",
            "/api/v1/namespaces/default/pods?labelSelector=a%3Db%26c",
        ),
        (f"/apis/{VALUE}/namespaces/default/jobs", "batch/v1", "/apis/batch/v1/namespaces/default/jobs"),
        (f"/api/v1/namespaces/default/pods/{VALUE}", "../secrets", None),
        (f"/api/v1/namespaces/default/pods/{VALUE}", "..", None),
        (f"/api/v1/namespaces/default/pods/{VALUE}", "", None),
        (f"/api/v1/namespaces/{VALUE}/pods", "other", None),
        (f"/api/v1/namespaces/default{VALUE}/pods", "-2", None),
        ("/api/v1/pods?x=/api/v1/namespaces/default/", "", None),
        ("/api/v1/namespaces/default/%2e%2e/other/pods", "", None),
        ("/api/v1/namespaces/default/..%2Fother/pods", "", None),
        ("/api/v1/nodes/n/proxy/namespaces/default", "", None),
        (VALUE, "/api/v1/namespaces/other/pods", None),
        (VALUE, "https://example.com/api/v1/namespaces/default/pods", None),
    ],
)
def test_a_call_keeps_its_shape_and_its_namespace(path, data, expected):
    only = policy(showing("{{ found }}", context=calling(path, default="no way round")), namespace="default")
    result, message = outcome(only, thing({"v": data}))
    assert (result, message) == ("fail", expected) if expected else result == "error"


@pytest.mark.parametrize(
    ("path", "hidden"),
    [
        ("/api/v1/secrets", True),
        ("/api/v1/namespaces/a/secrets/b", True),
        (f"/api/v1/namespaces/a/{VALUE}", True),
        (f"/api/v1/namespaces/a/sec{VALUE}", True),
        (f"/api/v1/{VALUE}", True),
        (f"/api/v1/namespaces/{VALUE}", False),
        (f"/api/v1/namespaces/{VALUE}/pods", False),
        (f"/apis/apps/v1/{VALUE}", False),
    ],
)
def test_what_a_call_to_secrets_returns_is_never_shown(path, hidden):
    _, message = outcome(policy(showing("{{ found }}", context=calling(path))), thing({"v": "x"}))
    assert ("/api" not in message) == hidden


def test_a_secrets_data_is_never_shown():
    secret = {**thing({}, kind="Secret", api_version="v1"), "data": {"key": "aHVudGVyMg=="}}
    decision = decision_on(policy(showing("{{ request.object.data.key }}", kinds=["Secret"])), secret)
    assert [(each.result, "aHVudGVy" in each.message + each.found) for each in decision.findings] == [("fail", False)]


@pytest.mark.parametrize(("namespace", "expected"), [("default", "fail"), ("other", "error"), ("absent", "error")])
def test_a_policy_reads_only_its_own_config_maps(namespace, expected):
    maps = [{**thing({}, "c", "ConfigMap", "v1", namespace=each), "data": {}} for each in ("default", "other")]
    context = [{"name": "found", "configMap": {"name": "c", "namespace": VALUE}}]
    only = policy(showing("{{ found.data }}", context=context), namespace="default")
    assert outcome(only, thing({"v": namespace}), objects=maps)[0] == expected


def pod(*images, **metadata):
    return workload("Pod", {"containers": [{"name": image[0], "image": image[1:]} for image in images]}, **metadata)


IMAGES = "request.object.spec.containers"
BODIES = {
    "pattern": {"pattern": {"spec": {"containers": [{"image": "good*"}]}}},
    "anyPattern": {"anyPattern": [{"spec": {"containers": [{"image": "good*"}]}}, {"spec": {"hostPID": True}}]},
    "deny": deny(condition(f"{{{{ {IMAGES}[].image }}}}", "AnyNotIn", ["good*"])),
    "foreach-pattern": {"foreach": [{"list": IMAGES, "pattern": {"image": "good*"}}]},
    "foreach-deny": {"foreach": [{"list": IMAGES, **deny(condition("{{ element.image }}", "NotEquals", "good*"))}]},
}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param(["abad"], ["abad"], "skip", id="unchanged"),
        pytest.param(["abad", "bgood1"], ["bgood2", "abad"], "skip", id="others-change-and-move"),
        pytest.param(["abad", "bworse"], ["abad", "bgood"], "skip", id="one-of-two-mended"),
        pytest.param(["abad"], ["aworse"], "fail", id="another-bad-value"),
        pytest.param(["abad", "bgood"], ["abad", "bbad"], "fail", id="a-second-behind-the-first"),
        pytest.param(["agood"], ["abad"], "fail", id="was-fine"),
    ],
)
@pytest.mark.slow
def test_an_old_violation_excuses_only_itself(body, old, new, expected):
    only = policy(rule(BODIES[body], ["Pod"]), validationFailureAction="Enforce")
    assert outcome(only, pod(*new, labels={"edited": "yes"}), pod(*old))[0] == expected


def test_a_computed_key_is_judged_by_what_it_reads():
    body = deny(condition(f"{{{{ length({IMAGES}[?!starts_with(image, 'good')]) > `0` }}}}", "Equals", True))
    only = policy(rule(body, ["Pod"]), validationFailureAction="Enforce")
    assert [outcome(only, pod(*new), pod("abad"))[0] for new in (["abad"], ["abad", "bbad"])] == ["skip", "fail"]


@pytest.mark.parametrize(
    "validate",
    [{"failureAction": "Audit"}, {"failureAction": "Enforce", "allowExistingViolations": False}],
)
def test_old_violations_are_excused_only_where_kyverno_would(validate):
    assert outcome(policy(rule({**BODIES["pattern"], **validate}, ["Pod"])), pod("abad"), pod("abad"))[0] == "fail"


def test_a_rule_with_preconditions_excuses_only_the_removal_of_a_finalizer():
    guarded = rule(BODIES["pattern"], ["Pod"], preconditions=[condition(1, "Equals", 1)])
    only, going = policy(guarded, validationFailureAction="Enforce"), {"deletionTimestamp": "2026-01-01T00:00:00Z"}
    assert outcome(only, pod("abad"), pod("abad"))[0] == "fail"
    assert outcome(only, pod("abad", **going), pod("abad", finalizers=["a/b"], **going))[0] == "skip"


def test_an_old_object_that_did_not_match_excuses_nothing():
    match = {"any": [{"resources": {"kinds": ["Pod"], "selector": {"matchLabels": {"a": "b"}}}}]}
    only = policy(rule(BODIES["pattern"], match=match), validationFailureAction="Enforce")
    assert outcome(only, pod("abad", labels={"a": "b"}), pod("abad"))[0] == "fail"


@pytest.mark.parametrize(("body", "expected"), [("pattern", "none"), ("deny", "fail"), ("foreach-deny", "none")])
def test_on_delete_only_variables_in_braces_see_the_old_object(body, expected):
    assert outcome(policy(rule(BODIES[body], ["Pod"])), None, pod("abad"))[0] == expected


@pytest.mark.parametrize(
    ("kind", "subresource", "matches"),
    [
        ("Pod", "ephemeralcontainers", True),
        ("Pod", "status", False),
        ("Pod/status", "status", True),
        ("v1/Pod.status", "status", True),
        ("Pod/*", "exec", True),
        ("*", "status", False),
        ("*/*", "status", True),
        ("*/status", "status", True),
        ("apps/v1/Pod", "", False),
    ],
)
def test_subresources(kind, subresource, matches):
    assert (outcome(policy(rule({"deny": {}}, [kind])), pod(), subresource=subresource)[0] == "fail") == matches


PROD = {"matchLabels": {"env": "prod"}}


@pytest.mark.parametrize(
    ("spec", "validate", "expected"),
    [
        ({}, {}, "Audit"),
        ({"emitWarning": True}, {}, "Warn"),
        ({"validationFailureAction": "enforce"}, {}, "Deny"),
        ({"validationFailureAction": "Enforce"}, {"failureAction": "Audit"}, "Audit"),
        ({"validationFailureActionOverrides": [{"action": "Enforce", "namespaces": ["def*"]}]}, {}, "Deny"),
        ({"validationFailureActionOverrides": [{"action": "Enforce", "namespaces": ["other"]}]}, {}, "Audit"),
        ({}, {"failureActionOverrides": [{"action": "Enforce", "namespaceSelector": PROD}]}, "Deny"),
        (
            {},
            {"failureActionOverrides": [{"action": "Enforce", "namespaces": ["other"], "namespaceSelector": PROD}]},
            "Audit",
        ),
        (
            {},
            {"failureAction": "Enforce", "failureActionOverrides": [{"action": "Audit", "namespaces": ["*"]}]},
            "Audit",
        ),
    ],
)
def test_actions(spec, validate, expected):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"env": "prod"}}}
    decision = decision_on(policy(rule({"deny": {}, **validate}), **spec), thing({}), objects=[namespace])
    assert [finding.action for finding in decision.findings] == [expected]


@pytest.mark.parametrize(("failure_policy", "allowed"), [("Fail", False), ("Ignore", True)])
def test_an_error_denies_unless_the_policy_says_to_ignore_it(failure_policy, allowed):
    only = policy(showing(VALUE), validationFailureAction="Enforce", failurePolicy=failure_policy)
    assert decision_on(only, thing({})).allowed == allowed


def test_running_out_of_budget_denies_whatever_the_failure_policy():
    inner = {"list": "request.object.spec.v", **deny(condition(1, "Equals", 2))}
    body = {"foreach": [{"list": "request.object.spec.v", "foreach": [inner]}]}
    only = policy(rule(body), validationFailureAction="Enforce", failurePolicy="Ignore")
    decision = decision_on(only, thing({"v": list(range(100_000))}))
    assert (decision.over_budget, decision.allowed) == (True, False)


def test_the_user_is_unknown_offline_and_known_in_a_review():
    only = policy(showing("{{ serviceAccountName }}"), background=False)
    assert outcome(only, thing({}))[0] == "unknown"
    assert outcome(only, thing({}), user={"username": "system:serviceaccount:n:builder"}) == ("fail", "builder")


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ([condition(VALUE, "Equals", 1)], "skip"),
        ([condition(VALUE, "Equals", 2)], "fail"),
        ([condition("{{ a }}", "Equals", 1)], "fail"),
    ],
)
def test_an_exception_needs_its_conditions_to_hold(conditions, expected):
    documents = [policy(rule({"deny": {}})), exception(conditions={"all": conditions})]
    assert outcome(documents, thing({"v": 1}))[0] == expected


@pytest.mark.parametrize("body", sorted(BODIES.keys() - {"deny"}))
def test_a_failure_names_its_field_and_container(body):
    (finding,) = decision_on(policy(rule(BODIES[body], ["Pod"])), pod("agood", "bbad")).findings
    assert (finding.field, finding.value, finding.container) == ("spec.containers[1].image", "bad", "b")
