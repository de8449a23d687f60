"""The chart, installed by Helm, with stand-ins for the two things that a loopback control plane lacks.

For the kubelet, `Release.start` runs the Deployment's container as a local process, with its arguments, volumes and
ServiceAccount. For kube-proxy, `Balancer` passes the Service's connections to the replicas that are ready.
"""

import asyncio
import base64
import contextlib
import itertools
import json
import os
import shutil
import threading
import urllib.request

from tests.support.admit import Server
from tests.support.control_plane import WEBHOOKS
from tests.support.https import Response
from tests.support.processes import eventually, free_port
from tests.support.programs import ROOT

CHART = ROOT / "charts" / "admit"
IMAGE = ["--set", "image.repository=registry.example/admit"]


def project(folder, files):
    """Write files as the kubelet writes a volume: into a new hidden folder, then one swap of the `..data` link."""
    folder.mkdir(parents=True, exist_ok=True)
    old = (folder / "..data").resolve() if (folder / "..data").exists() else None
    new = folder / f"..{os.urandom(4).hex()}"
    new.mkdir()
    for name, content in files.items():
        (new / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "..data_tmp").symlink_to(new.name)
    (folder / "..data_tmp").replace(folder / "..data")
    for name in files.keys() - os.listdir(folder):
        (folder / name).symlink_to(f"..data/{name}")
    for name in os.listdir(folder) - files.keys():
        if not name.startswith(".."):
            (folder / name).unlink()
    if old:
        shutil.rmtree(old)


class Balancer:
    def __init__(self):
        self.port = free_port()
        self.endpoints = []
        self.accepted = 0
        self._callers = {}
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._forward, "127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def hang_up(self):
        """End every connection and wait until its caller has noticed. No request may be in progress."""

        async def run():
            callers = dict(self._callers)
            for writer in callers.values():
                with contextlib.suppress(OSError):
                    writer.write_eof()
            await asyncio.gather(*callers)

        asyncio.run_coroutine_threadsafe(run(), self._loop).result(60)

    def close(self):
        async def stop():
            self._server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _forward(self, reader, writer):
        async def pump(source, sink):
            with contextlib.suppress(OSError, RuntimeError), contextlib.closing(sink):
                while data := await source.read(2**16):
                    sink.write(data)
                    await sink.drain()

        self.accepted += 1
        task = asyncio.current_task()
        self._callers[task] = writer
        task.add_done_callback(self._callers.pop)
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            if endpoints := list(self.endpoints):
                port = endpoints[self.accepted % len(endpoints)].port
                back_reader, back_writer = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(pump(reader, back_writer), pump(back_reader, writer))


class Replica(Server):
    def __init__(self, folder, *args):
        self.monitor_port = free_port()
        super().__init__(folder, *args, f"--monitor-port={self.monitor_port}", cert_dir=False)

    def request(self, method, path, body=None, headers=None):
        if method != "GET":
            return super().request(method, path, body, headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.monitor_port}{path}", timeout=60) as response:
            return Response(response.status, response.headers, response.read())


class Release:
    """Use as a context manager, which stops its processes. `values` are the chart's."""

    name = "admit"
    namespace = "admit-system"

    def __init__(self, cluster, folder, values=None, helm="helm"):
        self.cluster = cluster
        self.folder = folder
        self.values = values or {}
        self.balancer = Balancer()
        self.replicas = []
        self._helm = helm
        self._numbers = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replica in self.replicas:
            replica.kill()
        self.balancer.close()
        self.uninstall("--ignore-not-found")

    def upgrade(self, *args):
        """Installs, the first time."""
        (self.folder / "values.json").write_text(json.dumps(self.values))
        args += (
            "-f",
            self.folder / "values.json",
            *IMAGE,
            "--set",
            f"service.port={self.balancer.port},drainSeconds=2",
        )
        result = self._run("upgrade", "--install", self.name, CHART, "--create-namespace", *args)
        patch = {"spec": {"type": "ExternalName", "externalName": "localhost"}}
        assert self.cluster.request("PATCH", f"/api/v1/namespaces/{self.namespace}/services/{self.name}", patch).ok
        return result

    def uninstall(self, *args):
        self._run("uninstall", self.name, *args)

    def _run(self, *args):
        return self.cluster.helm(*args, "--namespace", self.namespace, binary=self._helm)

    def install(self, replicas=2):
        self.upgrade()
        for replica in [self.start(wait=False) for _ in range(replicas)]:
            self.admit_to_service(replica)
        eventually(lambda: self.webhook().get("rules"))
        return self

    def get(self, resource, name):
        return self.cluster.get(f"/api/v1/namespaces/{self.namespace}/{resource}/{name}")

    def configuration(self):
        return self.cluster.get(f"{WEBHOOKS}/{self.name}")

    def webhook(self):
        return self.configuration()["webhooks"][0]

    def sync_volumes(self):
        """Returns the container's arguments, pointed at the local copies of its volumes."""
        deployment = self.cluster.get(f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{self.name}")
        pod = deployment["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        args = container["args"]
        for mount in container["volumeMounts"]:
            volume = volumes[mount["name"]]
            if "configMap" in volume:
                files = self.get("configmaps", volume["configMap"]["name"])["data"]
            elif "secret" in volume:
                data = self.get("secrets", volume["secret"]["secretName"])["data"]
                files = {name: base64.b64decode(text) for name, text in data.items()}
            else:
                continue
            project(self.volume(mount["name"]), files)
            args = [arg.replace(f"={mount['mountPath']}", f"={self.volume(mount['name'])}") for arg in args]
        return args

    def volume(self, name):
        return self.folder / "volumes" / name

    def start(self, *extra, wait=True):
        command, *args = self.sync_volumes()
        assert command == "serve"
        # Of an option given twice the last counts, so the addresses become loopback ones.
        args[args.index("--in-cluster")] = f"--kubeconfig={self.cluster.account_kubeconfig(self.namespace, self.name)}"
        replica = Replica(self.folder / f"replica-{next(self._numbers)}", *args, *extra)
        self.replicas.append(replica)
        return self.admit_to_service(replica) if wait else replica

    def admit_to_service(self, replica):
        self.balancer.endpoints.append(replica.wait_ready())
        return replica

    def stop(self, replica):
        """As when a pod is deleted: the signal comes first, and the Service catches up. Returns the exit status."""
        replica.popen.terminate()
        eventually(lambda: replica.events("draining"))
        self.balancer.endpoints.remove(replica)
        self.replicas.remove(replica)
        return replica.popen.wait(60)

    def kill(self, replica):
        replica.kill()
        self.balancer.endpoints.remove(replica)
        self.replicas.remove(replica)
