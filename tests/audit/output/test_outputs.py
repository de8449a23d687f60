import csv
import io
import json
from datetime import date, timedelta

import pytest
import yaml

from tests.audit.live import CONTROLLERS
from tests.audit.objects import (
    KYVERNO,
    UNPINNED,
    audit_dump,
    controller,
    exception,
    found,
    parsed,
    pod_of,
    running,
    stored,
    write,
)
from tests.support import run_admit
from tests.support.objects import config_map, container, pod, policy
from webhook.audit.output.policy_reports import MAX_BYTES

BAD = container(image=UNPINNED)
DIGEST = ["require-image-digest"]
FORMATS = ["text", "json", "csv", "sarif", "html", "openreports", "wgpolicy", "exceptions"]


def day(offset):
    return str(date.today() + timedelta(offset))


def test_the_terminal_summary():
    objects = [*running("web", BAD), *running("api"), *running("db", BAD, namespace="data")]
    done = audit_dump(objects)
    assert done.stdout.endswith(
        "POLICY                   SEVERITY  CHECKED  DENIED\n"
        "require-image-digest     high            3       2\n"
        "require-resource-limits  medium          3       0\n"
        "require-run-as-non-root  high            3       0\n\n"
        "NAMESPACE  DENIED\ndata            1\nshop            1\n\n"
        "3 workloads (12 objects): 2 denied, 1 with no findings.\n"
    )
    assert done.stdout.startswith("Deployment data/db")


def test_a_long_summary_is_cut_unless_verbose():
    objects = [stored(pod(f"p{n}", UNPINNED)) for n in range(1200)]
    assert "and 1,190 more workloads" in audit_dump(objects).stdout
    assert audit_dump(objects, "-v").stdout.count("  denied ") == 1200
    assert len(parsed(audit_dump(objects, "-o", "json"))["results"]) == 1200


@pytest.mark.parametrize(
    ("unauditable", "reason"),
    [
        pytest.param(policy("p", ["Pod"], "request.userInfo.username == 'me'"), "depends on the user", id="user"),
        pytest.param(policy("p", ["Pod"], "object.spec == oldObject.spec"), "reads oldObject", id="old-object"),
        pytest.param(policy("p", ["Pod"], match={"operations": ["DELETE"]}), "matches only DELETE", id="delete"),
        pytest.param(policy("p", ["Pod/exec"], action="Warn"), "only subresources", id="exec"),
    ],
)
def test_a_rule_that_needs_a_live_request_is_not_audited(tmp_path, unauditable, reason):
    args = ["-p", write(tmp_path / "p.yaml", unauditable), "-p", "builtin:core"]
    report = parsed(audit_dump(running("web"), *args, "-o", "json"))
    assert (report["status"], report["complete"], report["results"]) == (3, False, [])
    assert [(gap["name"], reason in gap["reason"]) for gap in report["notAudited"]] == [("p/rule", True)]


@pytest.mark.parametrize("output", FORMATS)
def test_no_format_shows_a_partial_run_as_clean(tmp_path, output):
    file = write(tmp_path / "p.yaml", policy("no-exec", ["Pod/exec"]))
    done = audit_dump(running("web"), "-p", file, "-p", "builtin:core", "-o", output)
    assert done.returncode == 3
    assert "no-exec/rule" in (done.stdout if output in FORMATS[:5] else done.stderr)


@pytest.mark.parametrize("output", FORMATS)
def test_no_format_shows_a_secret_or_acts_on_a_terminal(tmp_path, output):
    leaky = policy("leaky", ["Secret"], "object.data.password == ''")
    leaky["spec"]["rules"][0]["message"] = "{{ object.data.password }}"
    secret = stored(config_map(password="aHVudGVyMg=="), kind="Secret")
    hostile = stored(pod("a\x1b[2J\u202e\x9b", "b\x1b]0;x\x07"))
    done = audit_dump([secret, hostile], "-p", write(tmp_path / "p.yaml", leaky), "-p", "builtin:core", "-o", output)
    assert "leaky" in done.stdout
    assert not [text for text in ("aHVudGVyMg", "\x1b", "\u202e", "\x9b") if text in done.stdout + done.stderr]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "x;=1", '"=1', "\uff1d1"])
def test_csv_holds_no_formula(name):
    text = audit_dump([stored(pod(name, UNPINNED))], "-o", "csv").stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["name"] == ("x;'=1" if ";" in name else f"'{name}")
    assert (row["policy"], row["found"]) == ("require-image-digest", f'"{UNPINNED}"')


def test_sarif_says_where_a_finding_was_seen():
    top, replicas, *_ = running("web")
    (run,) = json.loads(audit_dump([top, replicas, pod_of(replicas, "x", BAD)], "-o", "sarif").stdout)["runs"]
    (result,) = run["results"]
    assert "Deployment shop/web" in result["message"]["text"]
    assert "(on Pod web-7d9c-x)" in result["message"]["text"]


def test_a_policy_report_is_bounded_and_its_summary_complete():
    crowded = stored(pod())
    crowded["spec"]["containers"] = [container(f"c{n}", UNPINNED) for n in range(3000)]
    (report,) = json.loads(audit_dump([crowded], "-o", "openreports").stdout)["items"]
    assert len(json.dumps(report, separators=(",", ":"))) < MAX_BYTES + 2000
    assert report["summary"]["fail"] == 3000
    assert len(report["results"]) + int(report["metadata"]["annotations"]["admit.dev/omitted-results"]) == 3000


def test_a_false_condition_is_counted_and_not_listed(tmp_path):
    file = write(tmp_path / "p.yaml", policy("p", ["Workload"], when="object.metadata.name == 'other'"))
    report = parsed(audit_dump(running("web"), "-p", file, "-o", "json"))
    assert (report["status"], report["results"], report["summary"]["skip"]) == (0, [], 1)


def test_exceptions_are_listed_by_state(tmp_path):
    file = write(
        tmp_path / "exceptions.yaml",
        exception("lapsed", DIGEST, expires=day(-2), namespaces=["a"]),
        exception("soon", DIGEST, expires=day(5), namespaces=["b"]),
        exception("later", DIGEST, expires=day(60), namespaces=["c"]),
        exception("idle", DIGEST, namespaces=["d"]),
        exception("for-people", DIGEST, namespaces=["d"], users=["ann"]),
    )
    objects = [each for name in "abc" for each in running("web", BAD, namespace=name)]
    objects += [stored(controller(kind, "fine"), namespace="d") for kind in CONTROLLERS]
    args = ["-p", "builtin:core", "-p", file]

    def states(*more):
        return [
            (e["name"], e["state"], e["findings"])
            for e in parsed(audit_dump(objects, *args, *more, "-o", "json"))["exceptions"]
        ]

    expected = [("lapsed", "expired", 0), ("soon", "expiring", 1), ("idle", "unused", 0)]
    assert states() == [*expected, ("for-people", "active", 0), ("later", "active", 1)]
    assert ("idle", "active", 0) in states("-n", "a"), "a namespace that was left out says nothing about it"
    text = audit_dump(objects, *args).stdout
    assert [name in text for name in ("lapsed", "soon", "idle", "later")] == [True, True, True, False]


def extending(name, action="Deny"):
    spec = {"extends": f"builtin:core/{name}", "action": action}
    return {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": name}, "spec": spec}


def test_impact_is_only_the_difference(tmp_path):
    unlimited = {"resources": {}}
    debugged, injected = running("debugged"), running("injected")
    debugged[2]["spec"]["ephemeralContainers"] = [container("debug", UNPINNED)]
    injected[2]["spec"]["containers"].append(container("proxy", UNPINNED))
    objects = [*running("new", BAD), *running("freed", container() | unlimited), *running("both", BAD | unlimited)]
    objects += [*running("fine"), *debugged, *injected, stored(pod("bare", UNPINNED))]
    current = write(tmp_path / "a.yaml", extending("require-resource-limits"), extending(DIGEST[0], "Warn"))
    proposed = write(tmp_path / "b.yaml", extending(DIGEST[0]))
    report = parsed(audit_dump(objects, "--current", current, "-p", proposed, "-o", "json"))

    def changes(key):
        return {each["resource"]["name"]: each["at"] for each in report["impact"][key]}

    both = ["rollout", "pod replacement"]
    assert changes("newlyRefused") == {"injected": ["pod replacement"], "new": both, "bare": ["create"]}
    assert (changes("freed"), report["impact"]["stillRefused"], report["status"]) == ({"freed": both}, 1, 1)
    assert [name for name, _, _ in found(report)] == ["Deployment/injected", "Deployment/new", "Pod/bare"]
    text = audit_dump(objects, "--current", current, "-p", proposed).stdout
    assert text.endswith("3 newly refused, 1 freed, 1 refused before and after.\n")
    assert "shop/both" not in text

    same = audit_dump(objects, "--current", proposed, "-p", proposed)
    assert (same.returncode, same.stdout) == (0, "7 workloads (25 objects): no change, 4 refused before and after.\n")


def impact_of_adding(tmp_path, old, new):
    current, added = write(tmp_path / "a.yaml", old), write(tmp_path / "b.yaml", new)
    return parsed(audit_dump(running("web"), "--current", current, "-p", current, "-p", added, "-o", "json"))


def test_a_workload_whose_pods_would_newly_be_refused_is_newly_refused(tmp_path):
    report = impact_of_adding(tmp_path, policy("labels", ["Deployment"]), policy("pods", ["Pod"]))
    assert [each["at"] for each in report["impact"]["newlyRefused"]] == [["rollout", "pod replacement"]]
    assert (report["impact"]["stillRefused"], report["status"]) == (0, 1)


def test_an_undecided_rule_does_not_hide_a_new_one(tmp_path):
    old, new = (policy(name, ["Pod"], f"namespaceObject.metadata.labels.{name}") for name in ("team", "tier"))
    report = impact_of_adding(tmp_path, old, new)
    assert ([each["resource"]["name"] for each in report["impact"]["newlyUndecided"]], report["status"]) == (["web"], 3)


@pytest.mark.parametrize("is_kyverno", [False, True])
def test_written_exceptions_cover_no_other_rule_whose_name_starts_alike(tmp_path, is_kyverno):
    failing, passing = (f"every-container-of-every-pod-must-set-its-own-{end}" for end in ("limits", "liveness"))
    written = policy(
        "p", ["Workload"], rules=[{"name": failing, "assert": "`false`"}, {"name": passing, "assert": "pod"}]
    )
    if is_kyverno:
        match = {"any": [{"resources": {"kinds": ["Pod"]}}]}
        rules = [
            {"name": name, "match": match, "validate": {"pattern": {"spec": {"containers": [{"name": wanted}]}}}}
            for name, wanted in ((failing, "other"), (passing, "app"))
        ]
        written |= {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "spec": {"rules": rules}}
    done = audit_dump(running("web"), "-p", write(tmp_path / "p.yaml", written), "-o", "exceptions")
    assert yaml.safe_load(done.stdout)["spec"]["rules"] == [f"autogen-{failing}"] * is_kyverno + [failing]


@pytest.mark.parametrize("selector", [{"matchExpressions": 5}, {"matchLabels": ["app"]}])
def test_a_malformed_selector_stays_out_of_a_written_exception(selector):
    workload = stored(controller("StatefulSet", "db", BAD))
    workload["spec"]["selector"] = selector
    done = audit_dump([workload], "-o", "exceptions")
    assert done.returncode == 0, done.stderr
    assert "matchLabels" not in yaml.safe_load(done.stdout)["spec"]["match"][1].get("selector", {})


def test_written_exceptions_cover_no_rule_of_the_same_name_in_another_policy(tmp_path):
    def two_rules(name, failing):
        rules = [{"name": rule, "assert": f"object.data.{name}{rule} == `null`"} for rule in "xy"]
        return policy(name, ["ConfigMap"], rules=rules), {name + failing: "set"}

    (first, a), (second, b) = two_rules("a", "x"), two_rules("b", "y")
    args = ["-p", write(tmp_path / "p.yaml", first, second), "-o", "exceptions", "--expires", "2099-01-01"]
    done = audit_dump([stored(config_map(**a, **b))], *args, "--reason", "ticket 12")
    match = {"kinds": ["ConfigMap"], "namespaces": ["shop"], "names": ["settings"]}
    assert yaml.safe_load(done.stdout)["spec"] == {
        "policies": ["a", "b"],
        "rules": ["x", "y"],
        "match": [
            match | {"findings": [{"field": "data.ax"}], "policies": ["a"], "rules": ["x"]},
            match | {"findings": [{"field": "data.by"}], "policies": ["b"], "rules": ["y"]},
        ],
        "reason": "ticket 12",
        "expires": "2099-01-01",
    }
    assert done.returncode == 0


@pytest.mark.parametrize("policies", ["builtin:core", KYVERNO])
def test_written_exceptions_cover_the_pods_of_a_custom_controller(tmp_path, policies):
    boss = stored({"apiVersion": "example.com/v1", "kind": "Flow", "metadata": {"name": "boss"}})

    def pods(*names, team="a"):
        return [stored(pod(name, UNPINNED, labels={"team": team, "revision": name}), boss) for name in names]

    (tmp_path / "e.yaml").write_text(audit_dump(pods("boss-1", "odd"), "-p", policies, "-o", "exceptions").stdout)

    def status(objects):
        return audit_dump(objects, "-p", policies, "-p", tmp_path / "e.yaml").returncode

    assert [status(pods("boss-2", "odd")), status(pods("other")), status(pods("boss-2", team="b"))] == [0, 1, 1]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        pytest.param("--from x --kubeconfig y", "does not go with", id="two-sources"),
        pytest.param("--reports auto", "needs --every", id="reports-once"),
        pytest.param("--every soon", "not a duration", id="bad-interval"),
        pytest.param("--expires 5d", "needs -o exceptions", id="unused-expiry"),
        pytest.param("-o exceptions --expires 2001-01-01", "after today", id="past-expiry"),
        pytest.param("-o exceptions --expires 99999999999d", "number of days", id="endless-expiry"),
        pytest.param("-n ../secrets", "is not a name", id="bad-namespace"),
        pytest.param("--kubeconfig missing", "no kubeconfig", id="no-kubeconfig"),
        pytest.param("--from missing", "no such file", id="no-dump"),
        pytest.param("--from - --no-default-policy", "no policies", id="no-policies"),
    ],
)
def test_usage_mistakes(args, message):
    done = run_admit("audit", *args.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("policies", ["builtin:core", KYVERNO], ids=["native", "kyverno"])
def test_written_exceptions_cover_every_bad_container_and_none_added_later(tmp_path, policies):
    today = [container("first", UNPINNED), container("good"), container("second", UNPINNED), BAD]

    def audit(containers, *args):
        return audit_dump([stored(controller("Deployment", "web", *containers))], "-p", policies, *args)

    (tmp_path / "e.yaml").write_text(audit(today, "-o", "exceptions").stdout)
    written = yaml.safe_load((tmp_path / "e.yaml").read_text())
    assert {tuple(each["containers"]) for each in written["spec"]["match"]} == {("app", "first", "second")}
    args = ["-p", tmp_path / "e.yaml", "-o", "json"]
    assert parsed(audit(today, *args))["status"] == 0
    later = parsed(audit([*today, container("added", UNPINNED)], *args))
    assert later["status"] == 1
    assert {each["container"] for each in later["results"] if each["result"] == "fail"} == {"added"}


@pytest.mark.parametrize("output", [each for each in FORMATS if each != "exceptions"])
def test_every_report_has_a_policys_link(tmp_path, output):
    file = write(tmp_path / "p.yaml", policy("no-pods", ["Pod"], link="https://wiki.example/pods"))
    assert "https://wiki.example/pods" in audit_dump([stored(pod())], "-p", file, "-o", output).stdout
