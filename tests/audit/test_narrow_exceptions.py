"""A written exception covers today's violations and no new one, while the workload keeps working."""

import copy
import json
from datetime import datetime

import pytest
import yaml

from tests.audit.objects import audit_dump, controller, parsed, pod_of, replica_set, stored, write
from tests.audit.violators import HOST_PATHS, NO_HOST_PATH, kyverno, mounting, native, role
from tests.policy.deciding import compiled, decide_on
from tests.support.objects import container, pod, policy
from webhook.audit.run import Auditor, AuditSettings
from webhook.audit.scan.lineage import Lineage
from webhook.audit.write_exceptions import exceptions_for_violators
from webhook.documents import dump_yaml
from webhook.manifests.simulate.defaults import with_defaults
from webhook.manifests.simulate.lookups import OfflineLookups

CAPABILITIES = "builtin:pod-security/baseline/no-extra-capabilities"


def defaulted(obj):
    return with_defaults(copy.deepcopy(obj), OfflineLookups(), "shop", [])


class Written:
    """The exceptions that an audit writes for some stored objects, in force with their policy."""

    def __init__(self, folder, rules, *objects):
        bundled = type(rules) is str
        source = rules if bundled else str(write(folder / "policy.json", rules))
        lineage, dump = Lineage(), write(folder / "dump.json", *map(defaulted, objects))
        audit = Auditor(AuditSettings(policies=[source]), print, lineage=lineage).dumps([str(dump)])
        assert audit.workloads and not audit.problems
        texts = [dump_yaml(each, True) for each in exceptions_for_violators(audit, lineage, datetime(2099, 1, 1), "x")]
        self.text = "---\n".join(texts)
        self.loaded = compiled(*texts, *([] if bundled else [dump_yaml(rules)]), builtin=[rules] if bundled else [])

    def admits(self, obj):
        return all(each.result == "skip" for each in decide_on(self.loaded, defaulted(obj)).findings)


def daemon(*containers, **spec):
    return stored(controller("DaemonSet", "agent", *containers, **spec))


def its_pod(owner, suffix="aaaaa", **spec):
    made = pod_of(owner, suffix, **spec)
    made["metadata"]["labels"] |= {"pod-template-generation": "1", "pod-template-hash": "7d9c"}
    made["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = made["metadata"]["name"]
    return made


def adding(*capabilities, name="app"):
    return container(name) | {"securityContext": {"capabilities": {"add": [*capabilities]}}}


def binding(*ports):
    return container() | {"ports": [{"containerPort": port, "hostPort": port} for port in ports]}


def probing(*probes):
    return container() | {each: {"tcpSocket": {"host": "db", "port": 1}} for each in probes}


def setting(*names):
    return {"securityContext": {"sysctls": [{"name": name, "value": "1"} for name in names]}}


def tolerating(*pairs):
    return {"tolerations": [{"key": key, "value": value} for key, value in (each.split("=") for each in pairs)]}


def denying(key, operator, value):
    return {"deny": {"conditions": {"any": [{"key": f"{{{{ {key} }}}}", "operator": operator, "value": value}]}}}


def extending(base, **params):
    return policy("p", []) | {"spec": {"extends": base, "params": params}}


VOLUMES = (
    daemon(**mounting("logs=/var/log", "run=/run/*")),
    daemon(container(image="other:2"), **mounting("run=/run/*", "logs=/var/log")),
    daemon(**mounting("logs=/var/log", "run=/run/*", "root=/")),
    daemon(**mounting("logs=/", "run=/run/*")),
    daemon(**mounting("logs=/var/log", "run=/run/docker.sock")),
)
ADDED = (
    daemon(adding("NET_ADMIN", "SYS_TIME"), adding("SYS_ADMIN", name="b")),
    daemon(adding("SYS_ADMIN", name="b"), adding("SYS_TIME", "CHOWN", "NET_ADMIN") | {"image": "other:2"}),
    daemon(adding("NET_ADMIN", "SYS_TIME", "SYS_ADMIN"), adding("SYS_ADMIN", name="b")),
)
PORTS = daemon(binding(80, 443)), daemon(binding(443, 80)), daemon(binding(80, 443, 22))
CONTAINERS = "request.object.spec.[initContainers, containers][]"
ADD = "securityContext.capabilities.add"
#: A policy, today's workload, a harmless change to it, and new violations.
WORKLOADS = {
    "host-path": (HOST_PATHS, *VOLUMES),
    "volume-type": ("builtin:pod-security/restricted/safe-volume-types", *VOLUMES),
    "forbidden-list": (native("!(pod.spec.volumes[?hostPath])"), *VOLUMES),
    "later-list": (native("pod.spec.hostPID && !(pod.spec.volumes[?hostPath])"), *VOLUMES),
    "only-pods": (native("!(v.hostPath)", ["Pod"], forEach="v in pod.spec.volumes"), *VOLUMES),
    "capability": (CAPABILITIES, *ADDED),
    "host-port": ("builtin:pod-security/baseline/no-host-ports", *PORTS),
    "sysctl": (
        "builtin:pod-security/baseline/no-unsafe-sysctls",
        *(daemon(**setting(*each)) for each in (["a.b", "c.d"], ["c.d", "a.b"], ["a.b", "c.d", "e.f"])),
    ),
    "toleration": (
        extending("builtin:platform/allowed-tolerations", allowedTaints=["x"]),
        *(daemon(**tolerating(*each)) for each in (["a=1", "b=1"], ["b=1", "a=1"], ["a=1", "c=1"], ["a=1", "a=2"])),
    ),
    "later-operand": (
        "builtin:pod-security/baseline/no-probe-hosts",
        daemon(probing("livenessProbe", "readinessProbe")),
        daemon(probing("readinessProbe")),
        daemon(probing("livenessProbe", "readinessProbe", "startupProbe")),
    ),
    "limit": (
        "builtin:core",
        daemon(container(image="app:1") | {"resources": {"limits": {"memory": "1Gi"}}}),
        daemon(container(image="app:2") | {"resources": {"limits": {"memory": "2Gi"}}}),
        daemon(container(image="app:1") | {"resources": {}}),
    ),
    "image-volume": (
        "builtin:core",
        *(
            daemon(volumes=[{"name": name, "image": {"reference": f"data:{tag}"}} for name in names])
            for names, tag in (("a", 1), ("a", 2), ("ab", 1))
        ),
    ),
    "unset": (
        native("pod.spec.runtimeClassName == 'safe'"),
        daemon(),
        daemon(container(image="app:2")),
        daemon(runtimeClassName="worse"),
    ),
    "kyverno-pattern": (kyverno(pattern=NO_HOST_PATH), *VOLUMES),
    "kyverno-any-pattern": (
        kyverno(anyPattern=[NO_HOST_PATH, {"spec": {"volumes": [{"name": "!logs"}]}}]),
        *VOLUMES,
    ),
    "kyverno-nested": (kyverno(pattern={"spec": {"containers": [{"=(ports)": [{"=(hostPort)": 0}]}]}}), *PORTS),
    "kyverno-pod-security": (kyverno(podSecurity={"level": "baseline", "version": "latest"}), *VOLUMES),
    "kyverno-pod-security-added": (kyverno(podSecurity={"level": "baseline", "version": "latest"}), *ADDED),
    "kyverno-deny": (kyverno(**denying(f"{CONTAINERS}.{ADD}[]", "AnyNotIn", ["CHOWN"])), *ADDED),
    "kyverno-foreach": (
        kyverno(foreach=[{"list": CONTAINERS, **denying(f"element.{ADD}[] || ''", "AnyNotIn", ["CHOWN", ""])}]),
        *ADDED,
    ),
    "kyverno-foreach-field": (
        kyverno(
            foreach=[
                {
                    "list": "request.object.spec.volumes[?hostPath]",
                    **denying("element.hostPath.path", "NotEquals", "/x"),
                }
            ]
        ),
        *VOLUMES,
    ),
    "kyverno-foreach-text": (
        kyverno(foreach=[{"list": f"{CONTAINERS}.{ADD}[]", **denying("element", "NotEquals", "CHOWN")}]),
        *ADDED,
    ),
}


@pytest.mark.parametrize("case", WORKLOADS)
def test_a_workload_keeps_its_violations_and_gains_none(tmp_path, case):
    rules, today, harmless, *worse = WORKLOADS[case]
    written = Written(tmp_path, rules, today, its_pod(today))
    for each in (today, harmless):
        assert written.admits(each) and written.admits(its_pod(each, "bbbbb")), written.text
    for each in worse:
        assert not written.admits(its_pod(each)), written.text
        assert case == "only-pods" or not written.admits(each), written.text


def ingress(*hosts):
    spec = {"rules": [{"host": host} if host else {} for host in hosts]}
    return stored({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "web"}, "spec": spec})


def labelled(**labels):
    return stored({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "labels": labels}})


LABELS = labelled(a="1"), labelled(a="2", other="1"), labelled(other="1")
EACH_LABEL = {"kinds": ["ConfigMap"], "forEach": "label in ['a', 'b']"}
KYVERNO_LABELS = kyverno(pattern={"metadata": {"labels": {"a": "?*", "b": "?*"}}})
KYVERNO_LABELS["spec"]["rules"][0]["match"]["any"][0]["resources"]["kinds"] = ["ConfigMap"]
OTHERS = {
    "host": (
        extending("builtin:best-practices/allowed-ingress-hosts", hosts=["x.org"]),
        ingress("a.org", "*.b.org", ""),
        ingress("", "*.b.org", "a.org"),
        ingress("a.org", "c.org"),
        ingress("*.c.b.org"),
    ),
    "rbac": (
        "builtin:best-practices/no-wildcard-rbac",
        role("pods services", "events"),
        role("events", "services pods"),
        role("pods services", "events", "secrets"),
        role("pods services secrets"),
    ),
    "label": (native("lookup(object.metadata.labels, label)", **EACH_LABEL), *LABELS),
    "label-among-keys": (native("contains(keys(object.metadata.labels), label)", **EACH_LABEL), *LABELS),
    "kyverno-label": (KYVERNO_LABELS, *LABELS),
}


@pytest.mark.parametrize("case", OTHERS)
def test_so_does_an_object_without_pods(tmp_path, case):
    rules, today, harmless, *worse = OTHERS[case]
    written = Written(tmp_path, rules, today)
    assert written.admits(today) and written.admits(harmless), written.text
    assert not any(map(written.admits, worse)), written.text


def test_what_was_missing_as_a_whole_may_be_filled_in_by_parts(tmp_path):
    rules = kyverno(pattern={"spec": {"containers": [{"resources": {"limits": {"cpu": "?*", "memory": "?*"}}}]}})
    written = Written(tmp_path, rules, daemon(container() | {"resources": {}}))
    assert "findings" in written.text
    assert written.admits(daemon(container() | {"resources": {"limits": {"cpu": "1"}}}))


@pytest.mark.parametrize(
    "rules",
    [
        kyverno(pattern={"metadata": {"annotations": {"owner": "?*"}}}),
        native("contains(keys(pod.metadata.annotations || `{}`), 'owner')"),
    ],
)
@pytest.mark.parametrize("today", [{}, {"annotations": {"network": "up"}}])
def test_other_annotations_may_come_and_go(tmp_path, rules, today):
    written = Written(tmp_path, rules, stored(pod(**today)))
    assert "findings" in written.text
    assert written.admits(stored(pod())) and written.admits(stored(pod(annotations={"a": "b"}))), written.text


def test_generated_names_are_not_written(tmp_path):
    database = stored(controller("StatefulSet", "db", **mounting("logs=/var/log")))
    database["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]

    def member(number, token):
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": f"data-db-{number}"}}
        volumes = [claim, *database["spec"]["template"]["spec"]["volumes"]]
        volumes += [{"name": f"kube-api-access-{token}", "projected": {"sources": []}}]
        volumes += [{"name": f"injected-{token}", "csi": {"driver": "mesh", "volumeAttributes": {"id": token}}}]
        return its_pod(database, str(number), volumes=volumes)

    rules = native("volume.emptyDir", forEach="volume in pod.spec.volumes", field="volume")
    written = Written(tmp_path, rules, database, member(0, "abcde"))
    assert written.admits(database) and written.admits(member(1, "fghij")), written.text
    assert not written.admits(its_pod(database, "1", **mounting("logs=/"))), written.text


def test_the_pods_of_an_unfinished_rollout_keep_their_values(tmp_path):
    old, new = (stored(controller("Deployment", "web", **mounting(f"logs={path}"))) for path in ("/old", "/new"))
    sets = [replica_set(old, "1"), replica_set(new, "2")]
    written = Written(tmp_path, HOST_PATHS, new, *sets, *map(its_pod, sets))
    assert all(written.admits(its_pod(each, "bbbbb")) for each in sets), written.text
    assert not written.admits(old)
    assert not written.admits(its_pod(sets[0], **mounting("logs=/")))


def test_what_was_injected_into_the_pods_of_an_idle_cron_job_is_covered(tmp_path):
    cron = stored(controller("CronJob", "night", **mounting("logs=/var/log")))
    finished = {"conditions": [{"type": "Complete", "status": "True"}]}
    job = stored(controller("Job", "night-29000000", **mounting("logs=/var/log")), cron, status=finished)
    ran = pod_of(job, "aaaaa", phase="Succeeded", **mounting("logs=/var/log", "mesh=/run/mesh"))
    ran["metadata"]["labels"]["batch.kubernetes.io/job-name"] = job["metadata"]["name"]
    written = audit_dump([cron, job, ran], "-p", HOST_PATHS, "-o", "exceptions").stdout
    assert decide_on(compiled(written, builtin=[HOST_PATHS]), ran).allowed, written


def test_a_value_that_mutation_changes_is_covered_before_and_after(tmp_path):
    rules = kyverno(pattern={"spec": {"runtimeClassName": "safe"}})
    patch = {"patchStrategicMerge": {"spec": {"+(runtimeClassName)": "usual"}}}
    rules["spec"]["rules"].append({"name": "m", "match": rules["spec"]["rules"][0]["match"], "mutate": patch})
    written = Written(tmp_path, rules, daemon())
    assert written.admits(daemon()) and written.admits(daemon(runtimeClassName="usual")), written.text


def test_replicas_may_change(tmp_path):
    def scaled(replicas):
        workload = stored(controller("Deployment", "web"))
        workload["spec"]["replicas"] = replicas
        return workload

    assert Written(tmp_path, native("object.spec.replicas < `3`", ["Deployment"]), scaled(5)).admits(scaled(6))


def test_a_finding_with_no_field_is_excepted_whole(tmp_path):
    rules = kyverno(**denying("length(request.object.spec.volumes[?hostPath])", "GreaterThan", 0))
    written = Written(tmp_path, rules, VOLUMES[0])
    assert "findings" not in written.text
    assert written.admits(VOLUMES[1])


PASSWORD = "hunter2"
WITH_ENV = daemon(container() | {"env": [{"name": "KEY", "value": PASSWORD}], "args": [PASSWORD]})
SECRET = stored({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": "aHVudGVyMg=="}})
KYVERNO_SECRET = kyverno(pattern={"data": {"key": "x"}})
KYVERNO_SECRET["spec"]["rules"][0]["match"]["any"][0]["resources"]["kinds"] = ["Secret"]
SETTINGS = stored({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"dsn": PASSWORD}})
DATABASE = stored(
    {"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "d"}},
    spec={"apiKey": PASSWORD, "users": [{"user": "root", "password": PASSWORD, "admin": True}]},
)


@pytest.mark.parametrize(
    ("rules", "obj"),
    [
        (native("!(e.value)", forEach="e in containers[].env[]"), WITH_ENV),
        (native("!(containers[].env[] | [?value])"), WITH_ENV),
        (native("!contains(to_string(c.env), 'hunter')", forEach="c in containers"), WITH_ENV),
        (native("v == 'x'", forEach="v in containers[].env[].value"), WITH_ENV),
        (native("c.stdin", forEach="c in containers", field="c"), WITH_ENV),
        (native("object.x", field="object"), WITH_ENV),
        (kyverno(pattern={"spec": {"containers": [{"env": [{"value": "x"}]}]}}), WITH_ENV),
        (kyverno(**denying(f"{CONTAINERS}.env[].value", "AnyNotIn", ["x"])), WITH_ENV),
        (native("!(object.data.key)", ["Secret"]), SECRET),
        (native("!(e.value)", ["Secret"], forEach="e in items(object.data)"), SECRET),
        (KYVERNO_SECRET, SECRET),
        (native("!(object.data.dsn)", ["ConfigMap"]), SETTINGS),
        (native("!(object.spec.apiKey)", ["Database.example.com"]), DATABASE),
        (native("!(u.admin)", ["Database.example.com"], forEach="u in object.spec.users"), DATABASE),
    ],
)
def test_no_secret_is_written(tmp_path, rules, obj):
    written = Written(tmp_path, rules, obj)
    assert PASSWORD not in written.text and "aHVudGVy" not in written.text
    assert written.admits(obj), written.text


def test_the_name_of_a_secret_is_written(tmp_path):
    today, worse = (daemon(volumes=[{"name": "v", "secret": {"secretName": name}}]) for name in ("own", "others"))
    written = Written(tmp_path, native("!(v.secret)", forEach="v in pod.spec.volumes"), today)
    assert written.admits(today) and not written.admits(worse), written.text


@pytest.mark.parametrize(
    "path", ["on", "1e3", "2030-01-01", "null", "a: b", "{{ x }}", "\u201cx\u201d", "a\nb", "", "~"]
)
def test_odd_values_are_read_back(tmp_path, path):
    today = daemon(**mounting(f"logs={path}"))
    assert Written(tmp_path, HOST_PATHS, today).admits(today)


@pytest.mark.slow
def test_an_exception_is_unused_once_its_finding_is_gone(tmp_path):
    text = audit_dump([VOLUMES[0]], "-p", HOST_PATHS, "-o", "exceptions").stdout
    exception = yaml.safe_load(text)
    exception["spec"]["match"] = exception["spec"]["match"][0]
    (tmp_path / "e.json").write_text(json.dumps(exception))

    def state(workload):
        report = parsed(audit_dump([workload], "-p", HOST_PATHS, "-p", tmp_path / "e.json", "-o", "json"))
        return report["exceptions"][0]["state"]

    assert (state(VOLUMES[0]), state(daemon(**mounting("root=/")))) == ("active", "unused")
