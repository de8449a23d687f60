"""How Kyverno's Pod Security controls and versions map onto the bundled Pod Security policies."""

from functools import cache
from typing import Final

from msgspec import Struct

from webhook.base.data import Object
from webhook.engine.rule import Rule
from webhook.policy.bundled import bundled_documents
from webhook.policy.compile import compile_policies

#: By the name that a policy may give, the minor version of Kubernetes.
VERSIONS: Final = {"latest": 34, **{f"v1.{minor}": minor for minor in range(19, 33)}}


class PodCheck(Struct, frozen=True):
    """One check of the Pod Security Standards, and the bundled policy that performs it."""

    #: Its name below `builtin:pod-security/`.
    policy: str
    #: The name by which it is excluded. Empty if it cannot be.
    control: str
    reason: str
    #: Whether an exclusion must have `images`, must not, or (None) may.
    images: bool | None = None
    #: It asks for a setting that containers may take from the pod.
    inherited: bool = False


# In the order of Kyverno's message.
_CHECKS: Final = (
    PodCheck("restricted/no-privilege-escalation", "Privilege Escalation", "allowPrivilegeEscalation != false", True),
    PodCheck("baseline/no-unconfined-apparmor", "AppArmor", "forbidden AppArmor profiles"),
    PodCheck("baseline/no-extra-capabilities", "Capabilities", "non-default capabilities", True),
    PodCheck("restricted/drop-capabilities", "Capabilities", "unrestricted capabilities", True),
    PodCheck("baseline/no-host-namespaces", "Host Namespaces", "host namespaces", False),
    PodCheck("baseline/no-host-path-volumes", "HostPath Volumes", "hostPath volumes", False),
    PodCheck("baseline/no-host-ports", "Host Ports", "hostPort", True),
    PodCheck("baseline/no-probe-hosts", "", "probe or lifecycle host"),
    PodCheck("baseline/no-privileged-containers", "Privileged Containers", "privileged", True),
    PodCheck("baseline/no-unmasked-proc", "/proc Mount Type", "procMount", True),
    PodCheck("restricted/safe-volume-types", "Volume Types", "restricted volume types", False),
    PodCheck("restricted/non-root-containers", "Running as Non-root", "runAsNonRoot != true", inherited=True),
    PodCheck("restricted/no-root-user", "Running as Non-root user", "runAsUser=0"),
    PodCheck("baseline/no-custom-selinux", "SELinux", "seLinuxOptions"),
    PodCheck("baseline/no-unconfined-seccomp", "Seccomp", "seccompProfile"),
    PodCheck("restricted/require-seccomp-profile", "Seccomp", "seccompProfile", inherited=True),
    PodCheck("baseline/no-unsafe-sysctls", "Sysctls", "forbidden sysctls", False),
    PodCheck("baseline/no-host-process", "HostProcess", "hostProcess"),
)
CONTROLS: Final = {check.control: check for check in _CHECKS if check.control}

# The version from which each is allowed: a param that is true, or an item of a param's list.
_SINCE: Final = {
    "exemptWindows": 25,
    "net.ipv4.ip_local_reserved_ports": 27,
    **{f"net.ipv4.tcp_{name}": 29 for name in ("fin_timeout", "keepalive_intvl", "keepalive_probes", "keepalive_time")},
    "container_engine_t": 31,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
}


def _params_at(params: Object, minor: int) -> Object:
    return {
        name: [item for item in value if _SINCE.get(item, 0) <= minor]
        if type(value) is list
        else value and _SINCE.get(name, 0) <= minor
        for name, value in params.items()
    }


@cache
def _rules_of(check: PodCheck, minor: int) -> list[Rule]:
    (document,) = bundled_documents("builtin:pod-security/" + check.policy)
    (policy,) = compile_policies(document, _params_at(document.value["spec"].get("params", {}), minor))
    return [rule for rule, _ in policy.rules]


def rules_for(level: str, version: str) -> list[tuple[PodCheck, Rule]]:
    """The rules of a level. Unlike Kubernetes, Kyverno also runs checks that are superseded or newer than `version`."""
    # Kyverno tells only `baseline` from the other levels, so `privileged` is as strict as `restricted`.
    checks = [check for check in _CHECKS if level != "baseline" or check.policy.startswith(level)]
    return [(check, rule) for check in checks for rule in _rules_of(check, VERSIONS[version])]
