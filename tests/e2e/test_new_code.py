"""What can be started in a Pod that was stored before its policies, behind a real API server."""

from tests.engine.test_updates import PRIVILEGED, REPINNED, changed
from tests.support import Server
from tests.support.objects import PINNED, pod


def test_new_code_cannot_use_an_old_violation(cluster, tmp_path):
    cluster.create(changed(pod("host-pid"), "spec.hostPID", True))
    cluster.create(changed(pod("privileged"), *PRIVILEGED))
    cluster.create(changed(pod("unlimited"), "spec.containers.0.resources", {}))

    def debug(name):
        return cluster.kubectl("debug", name, f"--image={PINNED}", "--profile=restricted", check=False)

    with Server(tmp_path, "-p", "builtin:core", "-p", "builtin:pod-security/baseline") as server:
        cluster.register(server)
        joined = debug("host-pid")
        assert (joined.returncode, "no-host-namespaces" in joined.stderr) == (1, True)
        swapped = cluster.kubectl("set", "image", "pod/privileged", f"app={REPINNED}", check=False)
        assert (swapped.returncode, "no-privileged-containers" in swapped.stderr) == (1, True)
        assert debug("unlimited").returncode == 0
        cluster.kubectl("label", "pods", "host-pid", "privileged", "team=a")
