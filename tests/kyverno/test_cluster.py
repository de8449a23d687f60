"""Kyverno policies behind a real API server: upstream's that need a cluster, then context entries and roles."""

import json

import pytest

from tests.kyverno.build import condition, deny, policy, rule, thing, workload
from tests.support import SHARED, Server, eventually, shared
from tests.support.objects import config_map, definition
from webhook.documents import read_file
from webhook.kyverno.variables.scalars import merged

FOLDERS = sorted((SHARED / "conformance" / "kyverno-untested" / "policies").glob("*/*"))
CUSTOM = [
    ("argoproj.io", "Application", "applications", ["v1alpha1"]),
    ("autoscaling.k8s.io", "VerticalPodAutoscaler", "verticalpodautoscalers", ["v1"]),
    ("kyverno.io", "PolicyException", "policyexceptions", ["v2beta1"]),
    ("policy.linkerd.io", "AuthorizationPolicy", "authorizationpolicies", ["v1alpha1"]),
    ("policy.linkerd.io", "HTTPRoute", "httproutes", ["v1beta1"]),
    ("policy.linkerd.io", "Server", "servers", ["v1beta1"]),
]
NAMESPACES = ["production", "staging", "allowed-image-repos-ns", "policy-exceptions-ns", "unique-ingress-paths-ns"]
EVERYTHING = [
    {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE", "DELETE"], "resources": ["*"]}
]


def controller(kind, name, images=("busybox:1",), **spec):
    names = ["busybox", "busybox02"]
    pod = {"containers": [{"name": n, "image": image} for n, image in zip(names, images, strict=False)]}
    selector = {"selector": {"matchLabels": {"app": "busybox"}}}
    return merged(workload(kind, pod, name, labels={"app": "busybox"}), {"spec": {**selector, **spec}})


def target(kind, name):
    return {"apiVersion": "apps/v1", "kind": kind, "name": name}


def hpa(name):
    spec = {"maxReplicas": 3, "scaleTargetRef": target("Deployment", name)}
    return thing(spec, name, "HorizontalPodAutoscaler", "autoscaling/v1")


def vpa(kind, name):
    return thing({"targetRef": target(kind, name)}, name, "VerticalPodAutoscaler", "autoscaling.k8s.io/v1")


def service(name):
    return thing({"selector": {"run": name}, "ports": [{"port": 80}]}, name, "Service", "v1")


def linkerd(kind, name, app="bbserver"):
    return thing({"podSelector": {"matchLabels": {"app": app}}}, name, kind, "policy.linkerd.io/v1beta1")


def ingress(*paths):
    backend = {"service": {"name": "s", "port": {"number": 80}}}
    http = {"paths": [{"path": path, "pathType": "Prefix", "backend": backend} for path in paths]}
    return thing({"rules": [{"http": http}]}, paths[0][1:], "Ingress", "networking.k8s.io/v1")


#: For each policy, what must be in the cluster: objects for its own namespace, or pairs of namespace and object.
NEEDS = {
    "application-prevent-updates-project": [
        ("default", thing({"project": "old"}, "goodapp", "Application", "argoproj.io/v1alpha1"))
    ],
    "check-hpa-exists": [hpa("deployment-uses-hpa")],
    "check-linkerd-authorizationpolicy": [linkerd("Server", "authors"), linkerd("HTTPRoute", "authors-get-route")],
    "check-vpa-configuration": [
        vpa("Deployment", "good-busybox"),
        vpa("DaemonSet", "good-ds-busybox"),
        vpa("StatefulSet", "good-ss-busybox"),
    ],
    "deployment-replicas-higher-than-pdb": [controller("Deployment", "busybox", replicas=3)],
    "ensure-production-matches-staging": [
        ("staging", controller("Deployment", "deployment01", ["ghcr.io/kyverno/test-busybox:1.28"] * 2))
    ],
    "prevent-duplicate-hpa": [hpa("httpd-deployment")],
    "prevent-duplicate-vpa": [vpa("Deployment", "busybox"), vpa("StatefulSet", "nginx")],
    "require-linkerd-server": [linkerd("Server", "busybox")],
    "require-replicas-allow-disruption": [
        thing(
            {"minAvailable": 2, "selector": {"matchLabels": {"app": "busybox"}}},
            "a",
            "PodDisruptionBudget",
            "policy/v1",
        )
    ],
    "require-unique-service-selector": [service("nginx"), service("busybox")],
    "unique-ingress-paths": [("unique-ingress-paths-ns", ingress("/foo")), ("default", ingress("/xyz"))],
    "verify-vpa-target": [
        controller("Deployment", "busybox"),
        controller("DaemonSet", "ds-busybox"),
        controller("StatefulSet", "ss-busybox"),
    ],
}


def own_policies():
    def about(name, validate, context=(), namespace=None, **resources):
        match = {"any": [{"resources": {"kinds": ["ConfigMap"], "names": [name]}, **resources}]}
        only = rule({**validate, "failureAction": "Enforce"}, match=match, context=list(context))
        return policy(only, name=name, namespace=namespace, background=False)

    value = "{{ request.object.data.value }}"
    listed = [{"name": "list", "configMap": {"name": "allowed", "namespace": "default"}}]
    fetched = [{"name": "found", "apiCall": {"urlPath": f"/api/v1/namespaces/{value}/configmaps/allowed"}}]
    review = {
        "resourceAttributes": {"verb": value, "resource": "pods", "namespace": "default"},
        "user": "{{ request.userInfo.username }}",
    }
    call = {
        "urlPath": "/apis/authorization.k8s.io/v1/subjectaccessreviews",
        "method": "POST",
        "jmesPath": "status.allowed",
    }
    data = {"kind": "SubjectAccessReview", "apiVersion": "authorization.k8s.io/v1", "spec": review}
    asked = [{"name": "may", "apiCall": {**call, "data": [{"key": key, "value": each} for key, each in data.items()]}}]
    return [
        about("by-config-map", deny(condition(value, "AnyNotIn", "{{ list.data.values }}")), listed),
        about("confined", deny(condition("{{ found.kind }}", "NotEquals", "ConfigMap")), fetched, "default"),
        about("by-post", deny(condition("{{ may }}", "Equals", False)), asked),
        about("by-role", deny(message="has {{ request.roles }}"), roles=["default:writer"]),
        about(
            "undeletable",
            deny(condition(value, "Equals", "keep"), condition("{{ request.operation }}", "Equals", "DELETE")),
        ),
    ]


def placed(obj, namespace):
    return merged(obj, {"metadata": {"namespace": namespace}})


@pytest.fixture(scope="module")
def server(cluster, tmp_path_factory):
    shared("conformance", "kyverno-untested")
    for group, kind, plural, (version,) in CUSTOM:
        crd = definition(group, kind, plural, version)
        cluster.create(merged(crd, {"metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved"}}}))
    for name in (*NAMESPACES, *(folder.name for folder in FOLDERS)):
        cluster.namespace(name[:63])
    for name, objects in NEEDS.items():
        for namespace, obj in (each if type(each) is tuple else (name, each) for each in objects):
            cluster.create(placed(obj, namespace))
    for namespace in ("default", "staging"):
        cluster.create(config_map("allowed", values='["red"]'), namespace)
    upstream = [read_file(folder / f"{folder.name}.yaml")[0].value for folder in FOLDERS]
    enforced = [merged(each, {"spec": {"validationFailureAction": "Enforce"}}) for each in upstream]
    folder = tmp_path_factory.mktemp("kyverno")
    for number, each in enumerate([*enforced, *own_policies()]):
        (folder / f"policy-{number}.json").write_text(json.dumps(each))
    with Server(folder / ".server", "-p", folder, "--kubeconfig", cluster.kubeconfig) as running:
        cluster.register(running, rules=EVERYTHING)
        yield running


@pytest.mark.parametrize("folder", FOLDERS or [None], ids=lambda folder: folder and folder.name)
def test_upstream_policies_admit_the_good_and_deny_the_bad(cluster, server, folder):
    name = read_file(folder / f"{folder.name}.yaml")[0].value["metadata"]["name"]
    verdicts, wanted = {}, {}
    for file in sorted(folder.glob(".chainsaw-test/*.yaml")):
        for number, document in enumerate(read_file(file)):
            obj = placed(document.value, document.value["metadata"].get("namespace", folder.name[:63]))
            before = {
                result: server.metric("admit_decisions_total", policy=name, result=result)
                for result in ("fail", "error")
            }
            if "update" in file.name:
                response = cluster.request("PATCH", cluster.path(obj) + "?dryRun=All", obj)
            else:
                response = cluster.try_create(obj, dry_run=True)
            # Other policies are loaded too, and may deny what this one admits.
            assert response.ok or "denied the request" in response.text, response.text
            counted = {
                r
                for r, count in before.items()
                if server.metric("admit_decisions_total", policy=name, result=r) > count
            }
            verdicts[file.name, number] = f"- {name}:" in response.text, counted
            wanted[file.name, number] = (True, {"fail"}) if "bad" in file.name else (False, set())
    assert wanted and verdicts == wanted


def denial(cluster, name, value, **options):
    response = cluster.try_create(config_map(name, value=value), "default", dry_run=True, **options)
    return "" if response.ok else response.json["message"]


def test_a_config_map_is_followed_as_it_changes(cluster, server):
    assert (denial(cluster, "by-config-map", "red"), "by-config-map" in denial(cluster, "by-config-map", "blue")) == (
        "",
        True,
    )
    cluster.apply(config_map("allowed", values='["blue"]'), "default")
    eventually(lambda: not denial(cluster, "by-config-map", "blue"))


@pytest.mark.parametrize(
    ("value", "message"),
    [("default", ""), ("staging", "its own namespace"), ("default/../staging", "one segment"), ("..", "relative")],
)
def test_a_policys_call_stays_in_its_namespace(cluster, server, value, message):
    found = denial(cluster, "confined", value)
    assert message in found if message else not found


def test_roles_and_posts_ask_about_the_real_user(cluster, server):
    rbac = "rbac.authorization.k8s.io"
    cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "writer"}})
    header = {"apiVersion": f"{rbac}/v1", "metadata": {"name": "writer"}}
    rules = [{"apiGroups": [""], "resources": ["configmaps", "pods"], "verbs": ["create"]}]
    cluster.create({**header, "kind": "Role", "rules": rules})
    reference = {"apiGroup": rbac, "kind": "Role", "name": "writer"}
    subjects = [{"kind": "ServiceAccount", "name": "writer"}]
    cluster.create({**header, "kind": "RoleBinding", "roleRef": reference, "subjects": subjects})
    token = cluster.account_token("default", "writer")
    eventually(lambda: 'has ["default:writer"]' in denial(cluster, "by-role", "", token=token))
    assert denial(cluster, "by-role", "") == ""
    assert denial(cluster, "by-post", "create", token=token) == ""
    assert "by-post" in denial(cluster, "by-post", "delete", token=token)


def test_on_delete_the_object_is_the_old_one(cluster, server):
    kept = cluster.create(config_map("undeletable", value="keep"))
    assert "- undeletable:" in cluster.request("DELETE", cluster.path(kept)).text
    cluster.apply(config_map("undeletable", value="drop"))
    cluster.delete(kept)
