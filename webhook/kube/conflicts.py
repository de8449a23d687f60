"""Settings of a pod that cannot stand together: the API server refuses them, or the kubelet would not start the pod.

An unknown value counts as the one that makes a conflict.
"""

from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, Path, Unknown, children, dig
from webhook.base.memo import memoize
from webhook.base.partial_data import items_at
from webhook.kube.pod_defaults import APPARMOR_ANNOTATION, APPARMOR_PROFILES
from webhook.kube.quantity import parse_quantity
from webhook.kube.selectors import unselected_labels
from webhook.kube.workloads import CONTAINER_LISTS

_SHARED_LINUX: Final = ("runAsUser", "runAsGroup", "seLinuxOptions", "seccompProfile", "appArmorProfile")
#: The settings that a container takes from the same path in the pod's spec, unless it has its own.
INHERITED: Final = frozenset(("securityContext", key) for key in (*_SHARED_LINUX, "runAsNonRoot", "windowsOptions"))
_LINUX_ONLY: Final = (
    *_SHARED_LINUX,
    *("allowPrivilegeEscalation", "capabilities", "privileged", "procMount", "readOnlyRootFilesystem"),
    *("fsGroup", "fsGroupChangePolicy", "seLinuxChangePolicy", "supplementalGroups", "supplementalGroupsPolicy"),
    "sysctls",
)
_HOST_PROCESS: Final = ("securityContext", "windowsOptions", "hostProcess")


def conflicts(workload: JSON, pod_path: Path | None) -> Iterator[str]:
    """A sentence for each conflict in a Pod or a controller. It shows no value but names. Other kinds have none."""
    if pod_path is None:
        return
    pod = dig(workload, pod_path)
    spec = dig(pod, ("spec",))
    containers = [each for key in CONTAINER_LISTS for each in items_at(spec, key) if type(each) is dict]
    may_be_windows = _may_be(dig(spec, ("os", "name")), "windows")
    volumes = [dig(each, ("name",)) for each in items_at(spec, "volumes")]
    for fault in (*_of_either(spec, may_be_windows), *_of_pod(spec, containers)):
        yield f"the pod {fault}"
    for container in containers:
        for fault in (*_of_either(container, may_be_windows), *_of_container(container, pod, volumes)):
            yield f'container "{container.get("name")}" {fault}'
    if pod_path:
        for key in unselected_labels(workload, pod_path):
            yield f"the pod's label {key} is not the one in the selector"


def _of_either(holder: JSON, may_be_windows: bool) -> Iterator[str]:
    """The conflicts that a container and a pod's spec can both have."""
    context = dig(holder, ("securityContext",))
    if context is not None and may_be_windows:
        yield from (f"has {key} on Windows" for key in _LINUX_ONLY if dig(context, (key,)) is not None)
    for key in ("seccompProfile", "appArmorProfile"):
        profile = dig(context, (key,))
        if type(profile) is dict and (profile.get("type") == "Localhost") != bool(dig(profile, ("localhostProfile",))):
            yield f"has a {key} whose type and localhostProfile do not go together"
    requests = dig(holder, ("resources", "requests"))
    for name, limit in children(dig(holder, ("resources", "limits"))) if requests is not None else ():
        if _may_exceed(dig(requests, (name,)), limit):
            yield f"has a {name} limit below its request"


def _of_pod(spec: JSON, containers: list[JSON]) -> Iterator[str]:
    inherited = dig(spec, _HOST_PROCESS)
    own = [dig(each, _HOST_PROCESS) for each in containers]
    if inherited is True or True in own:
        if inherited is False or not all(inherited if each is None else each for each in own):
            yield "has hostProcess for only some containers"
        if dig(spec, ("hostNetwork",)) is not True:
            yield "has hostProcess without hostNetwork"
    if dig(spec, ("hostUsers",)) is False:
        shared = (key for key in ("hostNetwork", "hostPID", "hostIPC") if dig(spec, (key,)))
        yield from (f"has {key} beside hostUsers: false" for key in shared)
    for name in ("cpu", "memory") if dig(spec, ("resources",)) else ():
        total = dig(spec, ("resources", "requests", name)) or dig(spec, ("resources", "limits", name))
        asked = (dig(each, ("resources", "requests", name)) for each in items_at(spec, "containers"))
        if total and (most := _nanos(str(total))) is not None and sum(_nanos(str(each)) or 0 for each in asked) > most:
            yield f"has less {name} than its containers request"


def _of_container(container: JSON, pod: JSON, volumes: list[JSON]) -> Iterator[str]:
    spec, context = pod["spec"], container.get("securityContext")

    def effective(key: str) -> JSON:
        own = dig(context, (key,))
        return dig(spec, ("securityContext", key)) if own is None else own

    privileged = dig(context, ("privileged",))
    if dig(context, ("allowPrivilegeEscalation",)) is False:
        if _may_be(privileged, True):
            yield "is privileged, and so cannot have allowPrivilegeEscalation: false"
        if any(_may_be(each, "SYS_ADMIN", "CAP_SYS_ADMIN") for each in items_at(context, "capabilities", "add")):
            yield "adds SYS_ADMIN, and so cannot have allowPrivilegeEscalation: false"
    if effective("runAsNonRoot") is True and _may_be(user := effective("runAsUser"), 0):
        yield f"{'has' if user == 0 else 'may have'} runAsUser: 0, and so cannot start with runAsNonRoot"
    if dig(context, ("procMount",)) == "Unmasked" and dig(spec, ("hostUsers",)) is not False:
        yield "unmasks /proc without hostUsers: false"
    for mount in items_at(container, "volumeMounts"):
        if privileged is not True and _may_be(dig(mount, ("mountPropagation",)), "Bidirectional"):
            yield "has a Bidirectional mount without being privileged"
        if (name := dig(mount, ("name",))) not in volumes:
            yield f'mounts "{name}", which is no volume'
    most = dig(spec, ("resources", "limits"))
    for name, limit in children(dig(container, ("resources", "limits"))) if most else ():
        if _may_exceed(limit, dig(most, (name,))):
            yield f"has a {name} limit above the pod's"
    profile = dig(context, ("appArmorProfile", "type"))
    annotation = profile and dig(pod, ("metadata", "annotations", f"{APPARMOR_ANNOTATION}{container.get('name')}"))
    if annotation and profile != APPARMOR_PROFILES.get(str(annotation), {"type": "Localhost"})["type"]:
        yield "has an appArmorProfile that differs from its annotation"


def _may_be(value: JSON, *wanted: JSON) -> bool:
    return type(value) is Unknown or value in wanted


def _may_exceed(amount: JSON, bound: JSON) -> bool:
    if amount is None or bound is None:
        return False
    first, second = _nanos(str(amount)), _nanos(str(bound))
    return first is None or second is None or first > second


@memoize
def _nanos(amount: str) -> int | None:
    try:
        return parse_quantity(amount).nanos
    except ValueError:
        return None
