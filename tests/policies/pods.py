"""Seeded random pods that are near the restricted standard, so that each control decides some of them alone."""

import copy
import random

APPARMOR = "container.apparmor.security.beta.kubernetes.io/"
CAPABILITIES = [
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP"),
    *("SETGID", "SETPCAP", "SETUID", "SYS_CHROOT", "ALL", "NET_RAW", "NET_ADMIN", "SYS_ADMIN", "CAP_CHOWN", "chown"),
]
SYSCTLS = [
    *("kernel.shm_rmid_forced", "kernel.msgmax", "net.core.somaxconn", "net/ipv4/tcp_syncookies"),
    *(f"net.ipv4.ip_{name}" for name in ("local_port_range", "local_reserved_ports", "unprivileged_port_start")),
    *(f"net.ipv4.tcp_{name}" for name in ("fin_timeout", "rmem", "syncookies", "wmem", "notsent_lowat")),
    *(f"net.ipv4.tcp_keepalive_{name}" for name in ("intvl", "probes", "time")),
    "net.ipv4.ping_group_range",
]
PROFILES = [{"type": "RuntimeDefault"}, {"type": "Unconfined"}, {"type": "Localhost", "localhostProfile": "own"}]
SELINUX = [
    *({"type": f"{name}_t"} for name in ("container", "container_init", "container_kvm", "container_engine", "spc")),
    *({}, {"type": ""}, {"level": "s0:c1"}, {"user": "system_u"}, {"role": "system_r", "type": "container_t"}),
]
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
VOLUMES = [
    {},
    {"configMap": {"name": "a"}},
    {"csi": {"driver": "a.example.com"}},
    {"downwardAPI": {}},
    {"emptyDir": {}},
    {"ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
    {"image": {"reference": "models:1"}},
    {"persistentVolumeClaim": {"claimName": "a"}},
    {"projected": {}},
    {"secret": {"secretName": "a"}},
    {"hostPath": {"path": "/etc"}},
    {"nfs": {"server": "files", "path": "/"}},
    {"gitRepo": {"repository": "a"}},
    {"flexVolume": {"driver": "a"}},
]


class Pods:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rate = 0.0

    def maybe(self, holder, key, *values, rate=1.0):
        """Now and then, set a key to one of the values. None removes it."""
        if self.random.random() < self.rate * rate:
            holder[key] = copy.deepcopy(self.random.choice(values))
            if holder[key] is None:
                del holder[key]

    def pod(self, name, ephemeral=False):
        self.rate = self.random.choice([0.02, 0.05, 0.15])
        windows = self.random.random() < 0.15
        on_pod = {key for key in ("runAsNonRoot", "seccompProfile") if self.random.random() < 0.6}
        roles = {"containers": ["app", "helper"], "initContainers": ["setup", "sidecar"]}
        spec = {
            key: [
                self.container(role, windows, on_pod) for role in names if role == "app" or self.random.random() < 0.4
            ]
            for key, names in roles.items()
        }
        spec["securityContext"] = self.context(windows, on_pod)
        if ephemeral:
            self.rate *= 2
            spec["ephemeralContainers"] = [self.container("debug", windows, on_pod)]
        if windows:
            spec["os"] = {"name": "windows"}
            if self.random.random() < 0.2:
                spec["hostNetwork"] = True
                for holder in self.random.choice(
                    [[spec], [each for key in spec if key.endswith("ontainers") for each in spec[key]]]
                ):
                    holder["securityContext"]["windowsOptions"] = {"hostProcess": True}
        else:
            self.maybe(spec, "os", {"name": "linux"}, rate=4)
            self.maybe(spec["securityContext"], "sysctls", *([{"name": n, "value": "1"}] for n in SYSCTLS), rate=4)
            self.maybe(spec, "hostUsers", False, True, rate=2)
            for key in ("hostNetwork", "hostPID", "hostIPC"):
                self.maybe(spec, key, True, False)
            # The API server accepts an unmasked /proc only in a user namespace.
            if "Unmasked" in str(spec):
                spec["hostUsers"] = False
        self.maybe(spec, "volumes", *([{"name": "data", **source}] for source in VOLUMES), rate=6)
        annotations = {}
        self.maybe(annotations, APPARMOR + "app", "unconfined", "runtime/default", "localhost/own", "")
        self.maybe(annotations, "seccomp.security.alpha.kubernetes.io/pod", "unconfined", "runtime/default")
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "annotations": annotations}, "spec": spec}

    def context(self, windows, given):
        """The settings that a pod and a container can both have."""
        context = {"runAsNonRoot": True} if "runAsNonRoot" in given else {}
        self.maybe(context, "runAsNonRoot", True, False, None, rate=2)
        if not windows:
            context |= {"seccompProfile": PROFILES[0]} if "seccompProfile" in given else {}
            self.maybe(context, "seccompProfile", *PROFILES, None, rate=2)
            self.maybe(context, "appArmorProfile", *PROFILES)
            self.maybe(context, "seLinuxOptions", *SELINUX, rate=2)
            self.maybe(context, "runAsUser", 0, 1000)
        return context

    def container(self, role, windows, on_pod):
        context = self.context(windows, {"runAsNonRoot", "seccompProfile"} - on_pod)
        container = {"name": role, "image": "app:1", "securityContext": context}
        if not windows:
            context |= {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
            self.maybe(context["capabilities"], "drop", ["all"], ["NET_RAW"], ["KILL", "ALL"], None)
            self.maybe(context["capabilities"], "add", *([name] for name in CAPABILITIES), rate=3)
            self.maybe(context, "allowPrivilegeEscalation", True, None)
            self.maybe(context, "privileged", True, False)
            self.maybe(context, "procMount", "Default", "Unmasked")
            if context.get("privileged"):
                context.pop("allowPrivilegeEscalation", None)
        if role == "sidecar":
            container["restartPolicy"] = "Always"
        if role != "debug":
            port = 8000 + len(role)
            self.maybe(container, "ports", *([{"containerPort": port, "hostPort": p}] for p in (0, port)))
        if role not in ("setup", "debug"):
            actions = [{how: {"port": 80, "host": host}} for how in ("httpGet", "tcpSocket") for host in ("", "db")]
            for probe in ("livenessProbe", "readinessProbe", "startupProbe"):
                self.maybe(container, probe, *actions, rate=0.5)
            self.maybe(container, "lifecycle", *({hook: a} for hook in ("postStart", "preStop") for a in actions))
        return container
