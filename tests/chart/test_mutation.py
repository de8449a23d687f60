"""Mutation from turning it on to turning it off, behind a real API server with its controllers."""

import json

from tests.support import eventually, run_admit
from tests.support.mutation import RESTRICTED, bare, labelled, mutating, write
from tests.support.objects import config_map, definition, policy
from tests.support.release import Release

CLUSTER_OPTIONS = {"controllers": True}
MUTATING = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
SIDECAR = {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}]}}


def test_from_off_to_on_and_back(cluster, tmp_path):
    team = cluster.namespace()
    old = [cluster.create(bare(kind, f"old-{kind.lower()}"), team) for kind in ("Pod", "Job", "Deployment")]
    manifest = write(tmp_path, bare("Deployment", "web"), name="web.yaml")

    def admit(command, *args):
        return run_admit(command, "--kubeconfig", cluster.kubeconfig, *args)

    def check():
        return admit("check", "--watch", "admit", "-n", team, manifest)

    def ready():
        conditions = cluster.get(cluster.path(RESTRICTED)).get("status", {}).get("conditions", [{}])
        return conditions[0].get("reason")

    def listed(collection, name):
        return cluster.get(f"{collection.format(team)}?labelSelector=app%3D{name}")["items"]

    def replica_sets(name):
        return listed("/apis/apps/v1/namespaces/{}/replicasets", name)

    def roll(release):
        """Replace the replica as a rollout does. Returns once both run."""
        (previous,) = release.replicas
        release.upgrade()
        release.start()
        return previous

    with Release(cluster, tmp_path, {"policies": {"builtin": {"core": "Disabled"}}}) as release:
        release.upgrade()
        release.start()
        eventually(lambda: cluster.try_create(RESTRICTED).ok)
        eventually(lambda: ready() == "MutationOff")
        eventually(lambda: cluster.try_create(bare("Deployment"), team, dry_run=True).status == 403)
        assert "mutating" not in json.dumps(cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admit"))
        assert "no object is changed: mutation is off" in admit("status").stdout
        assert check().returncode == 1

        files = {
            "sidecar": mutating("sidecar", ["Pod"], SIDECAR),
            "label": mutating("label", ["*"], labelled(by="admit")),
        }
        release.values = {"mutation": {"enabled": True}, "policies": {"builtin": {"core": "Disabled"}, "files": files}}
        previous = roll(release)
        eventually(lambda: ready() == "Loaded")
        assert not cluster.get(f"{MUTATING}/admit")["webhooks"][0].get("rules"), "the old replica would not answer"
        release.stop(previous)
        release.balancer.hang_up()
        dry = eventually(lambda: (response := cluster.try_create(bare("Pod"), team, dry_run=True)).ok and response)
        assert any("sidecar changed the object" in each for each in dry.warnings)
        assert (predicted := check()).returncode == 0, predicted.stdout
        assert "would be changed at admission" in predicted.stdout

        cluster.kubectl("apply", "-n", team, "-f", manifest)
        (pod,) = eventually(lambda: listed("/api/v1/namespaces/{}/pods", "web"))
        assert [each["securityContext"]["capabilities"] for each in pod["spec"]["containers"]] == [
            {"drop": ["ALL"]}
        ] * 2
        assert cluster.kubectl("diff", "-n", team, "-f", manifest).stdout == ""
        cluster.kubectl("replace", "-n", team, "-f", manifest)
        cluster.kubectl("scale", "-n", team, "deployment/web", "--replicas=2")
        eventually(lambda: len(listed("/api/v1/namespaces/{}/pods", "web")) == 2)
        assert len(replica_sets("web")) == 1

        for each in old:
            response = cluster.request("PATCH", cluster.path(each), labelled(edited="yes"))
            assert response.ok, response.text
            assert response.json["metadata"]["labels"]["by"] == "admit"
            assert response.json["spec"] == each["spec"]
        assert len(replica_sets("old-deployment")) == 1

        debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "sh"}]}}
        response = cluster.request(
            "PATCH", cluster.path(pod | bare("Pod", pod["metadata"]["name"]), team) + "/ephemeralcontainers", debug
        )
        assert response.ok, response.text
        privileged = bare("Pod")
        privileged["spec"]["containers"][0]["securityContext"] = {"privileged": True}
        assert cluster.try_create(privileged, team).status == 403, "validation has the last word"
        assert "labels" not in cluster.try_create(config_map(), release.namespace, dry_run=True).json["metadata"]
        assert "labels" not in cluster.try_create(policy("own", ["Service"]), dry_run=True).json["metadata"]
        status = admit("status")
        assert (status.returncode, "with mutation on" in status.stdout) == (0, True), status.stdout
        audit = admit("audit", "--watch", "admit", "-n", team, "-o", "json")
        assert "mutation would put this right" in audit.stdout, audit.stderr

        release.values = {"policies": {"builtin": {"core": "Disabled"}}}
        release.stop(roll(release))
        release.balancer.hang_up()
        assert cluster.get(MUTATING)["items"] == []
        eventually(lambda: cluster.try_create(bare("Pod"), team, dry_run=True).status == 403)
        eventually(lambda: ready() == "MutationOff")


def test_a_kyverno_resource_through_a_new_ca_to_the_uninstall(cluster, tmp_path):
    cluster.create(definition("kyverno.io", "ClusterPolicy", "clusterpolicies", scope="Cluster"))
    cluster.create(definition("kyverno.io", "Policy", "policies"))
    team = cluster.namespace()
    cluster.create(config_map(), team)
    values = {"mutation": {"enabled": True}, "policies": {"builtin": {"core": "Disabled"}, "kyverno": True}}

    def labels():
        response = cluster.try_create(config_map() | {"metadata": {"name": "new"}}, team, dry_run=True)
        assert response.ok, response.text
        return response.json["metadata"].get("labels")

    def bundle():
        return cluster.get(f"{MUTATING}/admit")["webhooks"][0]["clientConfig"]["caBundle"]

    with Release(cluster, tmp_path, values) as release:
        release.upgrade()
        replica = release.start()
        cluster.create(mutating("label", ["ConfigMap"], labelled(by="admit")))
        eventually(lambda: labels() == {"by": "admit"})
        audit = run_admit("audit", "--kubeconfig", cluster.kubeconfig, "--watch", "admit", "-n", team, "-o", "json")
        assert (audit.returncode, "mutation would change the object" in audit.stdout) == (0, True), audit.stderr

        first, loads = bundle(), len(replica.events("certificate_loaded"))
        cluster.kubectl("delete", "secret", "admit-certs", "-n", release.namespace)
        eventually(lambda: labels() and bundle() != first and len(replica.events("certificate_loaded")) > loads)
        release.balancer.hang_up()
        eventually(lambda: cluster.try_create(config_map() | {"metadata": {"name": "new"}}, team, dry_run=True).ok)
        assert labels() == {"by": "admit"}

        release.uninstall()
        assert release.stop(replica) == 0
        assert cluster.get(MUTATING)["items"] == []
        eventually(lambda: cluster.try_create(config_map() | {"metadata": {"name": "new"}}, team, dry_run=True).ok)
        assert labels() is None
