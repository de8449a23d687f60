"""`admit check` agrees with the webhook on an object that is written in another group or version than rules read."""

import json
import re

from tests.support import eventually, run_admit
from tests.support.mutation import labelled, mutating, write
from tests.support.objects import policy
from tests.support.release import Release


def mending(name, kind, field, value):
    """A policy that asks for a field, and sets it at admission."""
    result = policy(name, [kind], f"object.{field} != `null`", {"names": ["bare"]}, mutate=True)
    result["spec"]["rules"][0]["remedy"] = [{"set": f"object.{field}", "value": value}]
    return result


def event(name, **fields):
    return {"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "involvedObject": {}, **fields}


def autoscaler(name):
    spec = {"maxReplicas": 4, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    return {"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": spec}


V2 = "HorizontalPodAutoscaler.v2.autoscaling"
POLICIES = {
    "note": mending("note", "Event.events.k8s.io", "note", "added"),
    "window": mending("window", V2, "spec.behavior.scaleDown.stabilizationWindowSeconds", 60),
    "label": mutating("label", ["autoscaling/v2/HorizontalPodAutoscaler"], labelled(by="admit")),
    "labelled": policy("labelled", [V2], "object.metadata.labels.by == 'admit'"),
}


def check(*args):
    """The exit status, each result's action, and the policies that change the object."""
    done = run_admit("check", "-o", "json", *args)
    report = json.loads(done.stdout)
    changing = sorted(each["policy"] for each in report.get("mutations", ()))
    return done.returncode, [each["action"] for each in report["results"]], changing


def test_mutation_is_predicted_in_the_form_that_each_rule_reads(cluster, tmp_path):
    values = {"mutation": {"enabled": True}, "policies": {"builtin": {"core": "Disabled"}, "files": POLICIES}}
    policies = write(tmp_path, *POLICIES.values())
    with Release(cluster, tmp_path, values) as release:
        release.upgrade()
        release.start()
        for value, changing in ((event("bare"), ["note"]), (autoscaler("bare"), ["label", "window"])):

            def changed(value=value):
                response = cluster.try_create(value, "default", dry_run=True)
                return response.ok and sorted(re.findall(r"(\w+) changed the object", str(response.warnings)))

            assert eventually(changed) == changing
            assert check("-p", policies, write(tmp_path, value, name="object.yaml")) == (0, [], changing)


def test_a_stored_event_excuses_its_violation_of_a_rule_for_the_other_group(cluster, tmp_path):
    team = cluster.namespace()
    stored = event("old", message="bad", involvedObject={"namespace": team})
    cluster.create(stored, team)
    files = {"quiet": policy("quiet", ["Event.events.k8s.io"], "object.note != 'bad'")}
    with Release(cluster, tmp_path, {"policies": {"builtin": {"core": "Disabled"}, "files": files}}) as release:
        release.upgrade()
        release.start()
        new = stored | {"metadata": {"name": "new"}}
        eventually(lambda: cluster.try_create(new, team, dry_run=True).status == 403)
        for value, expected in ((stored | {"count": 2}, (0, ["Warn"], [])), (new, (1, ["Deny"], []))):
            manifest = write(tmp_path, value, name="event.yaml")
            applied = cluster.kubectl("apply", "--dry-run=server", "-n", team, "-f", manifest, check=False)
            assert applied.returncode == expected[0]
            assert check("--kubeconfig", cluster.kubeconfig, "--watch", "admit", "-n", team, manifest) == expected
