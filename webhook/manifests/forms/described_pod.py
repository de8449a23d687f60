"""The pod in `kubectl describe` text. A field that kubectl would have printed, and did not, is known to be absent."""

import re
from collections.abc import Callable
from typing import Final, TypeVar

from msgspec import Struct

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, Unknown
from webhook.manifests.forms.outline import Section

_T = TypeVar("_T")

_LISTS: Final = {
    "Init Containers": "initContainers",
    "Containers": "containers",
    "Ephemeral Containers": "ephemeralContainers",
}
_PROBES: Final = {"Liveness": "livenessProbe", "Readiness": "readinessProbe", "Startup": "startupProbe"}
_ACTIONS: Final = {"http-get": "httpGet", "tcp-socket": "tcpSocket", "exec": "exec", "grpc": "grpc"}
_TIMINGS: Final = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")
#: By the first word of a volume's `Type:`, the field of its source, and that source's main fields by heading.
_VOLUMES: Final[dict[str, tuple[str, dict[str, str]]]] = {
    "HostPath": ("hostPath", {"Path": "path"}),
    "EmptyDir": ("emptyDir", {"Medium": "medium", "SizeLimit": "sizeLimit"}),
    "Secret": ("secret", {"SecretName": "secretName"}),
    "ConfigMap": ("configMap", {"Name": "name"}),
    "PersistentVolumeClaim": ("persistentVolumeClaim", {"ClaimName": "claimName"}),
    "Image": ("image", {"Reference": "reference", "PullPolicy": "pullPolicy"}),
    "NFS": ("nfs", {"Server": "server", "Path": "path"}),
    "CSI": ("csi", {"Driver": "driver"}),
    "Projected": ("projected", {}),
    "DownwardAPI": ("downwardAPI", {}),
    "EphemeralVolume": ("ephemeral", {}),
    "ISCSI": ("iscsi", {}),
    "GitRepo": ("gitRepo", {}),
}
_PORT = re.compile(r"([0-9]{1,5})/(\w+)(?: \((.*)\))?").fullmatch
_MOUNT = re.compile(r'(.+) from (\S+) \((ro|rw)(?:,path="([^"\\]*)")?\)').fullmatch
_TIMES = re.compile(
    r" delay=(\d{1,10})s timeout=(\d{1,10})s period=(\d{1,10})s #success=(\d{1,10}) #failure=(\d{1,10})$"
)
_FROM_KEY = re.compile(r"<set to the key '([^']*)' (?:in (secret)|of config map) '([^']*)'>").match
_FROM_FIELD = re.compile(r"\((?:v1:|limits\.|requests\.)[^()]*\)$").search
_TOLERATION = re.compile(r"(?:(?!op=)([^\s=:]*)(?:=([^\s:]*))?(?::(\w+))?)? ?(op=Exists)?(?: for (-?\d{1,19})s)?")


class ObjectBuilder(Struct):
    """Makes the unknowns of one described object, and notes the line of each field."""

    hint: str
    lines: dict[Path, int]

    def unknown(self, path: Path) -> Unknown:
        return Unknown(path, self.hint)

    def at(self, path: Path, line: int, value: _T) -> _T:
        """Notes the line of the field at `path`, and returns its value."""
        self.lines[path] = line
        return value

    def open_map(self, path: Path, entry: Section | None, fields: Object) -> Object:
        """A map with these fields, whose other fields are unknown."""
        if entry:
            self.lines[path] = entry.line
        return {**fields, OTHER_KEYS: self.unknown(path)}

    def pairs(self, path: Path, entry: Section) -> JSON:
        """The map that is printed as `key=value` lines, as labels are."""
        if entry.cut:
            return self.unknown(path)
        found = {}
        for line, text in entry.values():
            key, _, value = text.partition("=")
            found[key] = self.at((*path, key), line, value)
        return self.at(path, entry.line, found or None)

    def each(self, path: Path, entry: Section | None, make: Callable[["ObjectBuilder", Section, Path], JSON]) -> JSON:
        """A list with an item for each section below `entry`. If the text is cut there, the last item is unknown."""
        if not entry:
            return None
        items = [self.at((*path, i), e.line, make(self, e, (*path, i))) for i, e in enumerate(entry.children)]
        if entry.cut:
            items[-1:] = [self.unknown(path)]
        return self.at(path, entry.line, items or None)


def pod_spec(build: ObjectBuilder, entry: Section, path: Path) -> Object:
    is_pod = path == ("spec",)
    spec = {key: build.each((*path, key), entry.get(heading), _container) for heading, key in _LISTS.items()}
    volumes = entry.get("Volumes")
    if not volumes:
        # The text was cut short, so a list that is not there may have been still to come.
        return build.open_map(path, entry, {key: containers for key, containers in spec.items() if containers})
    spec["containers"] = spec["containers"] or build.unknown((*path, "containers"))
    spec["volumes"] = build.each((*path, "volumes"), volumes, _volume)
    for heading, key in (("Service Account", "serviceAccountName"), ("Priority Class Name", "priorityClassName")):
        if child := entry.get(heading):
            spec[key] = build.at((*path, key), child.line, child.value or None)
    if selectors := entry.get("Node-Selectors"):
        spec["nodeSelector"] = build.pairs((*path, "nodeSelector"), selectors)
    if tolerations := entry.get("Tolerations"):
        spec["tolerations"] = _tolerations(build, tolerations, (*path, "tolerations"))
    if is_pod:
        resources = entry.get("Resources")
        spec["resources"] = resources and _resources(build, resources, (*path, "resources"))
        spec["securityContext"] = _security(build, entry, (*path, "securityContext"))
    return build.open_map(path, entry, spec)


def _security(build: ObjectBuilder, entry: Section, path: Path) -> Object:
    profile = None
    if shown := entry.get("SeccompProfile"):
        profile = build.at((*path, "seccompProfile"), shown.line, {"type": shown.value})
        if local := entry.value_of("LocalhostProfile") or shown.value_of("LocalhostProfile"):
            profile["localhostProfile"] = local
    return build.open_map(path, None, {"seccompProfile": profile})


def _resources(build: ObjectBuilder, entry: Section, path: Path) -> Object:
    found: Object = {}
    for key in ("limits", "requests"):
        found[key] = None
        if amounts := entry.get(key.title()):
            build.lines[(*path, key)] = amounts.line
            found[key] = {e.key: build.at((*path, key, e.key), e.line, e.value) for e in amounts.children}
    return found | {"claims": build.unknown((*path, "claims"))}


def _container(build: ObjectBuilder, entry: Section, path: Path) -> JSON:
    image = entry.get("Image")
    if not (image and entry.key):
        return build.unknown(path)
    fields: Object = {
        "name": entry.key,
        "image": build.at((*path, "image"), image.line, image.value),
        "resources": _resources(build, entry, (*path, "resources")),
        "ports": _ports(build, entry, (*path, "ports")),
        "env": build.each((*path, "env"), entry.get("Environment"), _variable),
        "volumeMounts": build.each((*path, "volumeMounts"), entry.get("Mounts"), _mount),
    }
    if not entry.get("Environment Variables from"):
        fields["envFrom"] = None
    # Without a profile, the text does not tell whether there is a securityContext at all.
    if entry.get("SeccompProfile"):
        fields["securityContext"] = _security(build, entry, (*path, "securityContext"))
    for key in ("command", "args"):
        words = entry.get(key.title())
        # One argument of several lines is printed just as several arguments are.
        if words and len(lines := words.values()) == 1:
            fields[key] = build.at((*path, key), words.line, [lines[0][1]])
        else:
            fields[key] = words and build.at((*path, key), words.line, build.unknown((*path, key)))
    for heading, key in _PROBES.items():
        probe = entry.get(heading)
        fields[key] = probe and _probe(build, probe, (*path, key))
    return build.open_map(path, entry, fields)


def _ports(build: ObjectBuilder, entry: Section, path: Path) -> JSON:
    inner, outer = entry.get("Port", "Ports"), entry.get("Host Port", "Host Ports")
    if inner and not inner.value:
        return None
    matches = [[*map(_PORT, side.value.split(", "))] for side in (inner, outer) if side]
    if not (inner and outer and all(matches[0] + matches[1]) and len(matches[0]) == len(matches[1])):
        return build.unknown(path)
    ports = []
    for index, (port, host) in enumerate(zip(*matches, strict=True)):
        assert port and host
        fields = {"containerPort": int(port[1]), "protocol": port[2]}
        fields["hostPort"] = build.at((*path, index, "hostPort"), outer.line, int(host[1]) or None)
        ports.append(build.open_map((*path, index), inner, fields | ({"name": port[3]} if port[3] else {})))
    return build.at(path, inner.line, ports)


def _probe(build: ObjectBuilder, entry: Section, path: Path) -> Object:
    fields: Object = {}
    if action := _ACTIONS.get(entry.value.partition(" ")[0]):
        fields = dict.fromkeys(_ACTIONS.values()) | {action: build.unknown((*path, action))}
    if times := _TIMES.search(entry.value):
        fields |= {key: int(number) or None for key, number in zip(_TIMINGS, times.groups(), strict=True)}
    return build.open_map(path, entry, fields)


def _variable(build: ObjectBuilder, entry: Section, path: Path) -> JSON:
    if not entry.key:
        return build.unknown(path)
    value = entry.text[len(entry.key) + 1 :].strip()
    if match := _FROM_KEY(value):
        source = "secretKeyRef" if match[2] else "configMapKeyRef"
        reference = build.open_map((*path, "valueFrom", source), entry, {"name": match[3], "key": match[1]})
        return {"name": entry.key, "valueFrom": {source: reference}}
    if _FROM_FIELD(value):
        return build.open_map(path, entry, {"name": entry.key})
    return {"name": entry.key, "value": build.unknown((*path, "value")) if entry.children else value or None}


def _mount(build: ObjectBuilder, entry: Section, path: Path) -> JSON:
    if not (match := _MOUNT(entry.text)):
        return build.unknown(path)
    fields = {"mountPath": match[1], "name": match[2], "readOnly": match[3] == "ro" or None, "subPath": match[4]}
    return build.open_map(path, entry, fields)


def _volume(build: ObjectBuilder, entry: Section, path: Path) -> JSON:
    if not entry.key:
        return build.unknown(path)
    known = _VOLUMES.get(entry.value_of("Type").partition(" ")[0])
    if not known:
        return build.open_map(path, entry, {"name": entry.key})
    key, headings = known
    fields = {
        name: build.at((*path, key, name), child.line, child.value or None)
        for heading, name in headings.items()
        if (child := entry.get(heading))
    }
    return {"name": entry.key, key: build.open_map((*path, key), entry, fields)}


def _tolerations(build: ObjectBuilder, entry: Section, path: Path) -> JSON:
    """kubectl sorts tolerations by key, so their indexes may differ from those in the object."""
    if entry.cut:
        return build.unknown(path)
    found: list[JSON] = []
    for index, (line, text) in enumerate(entry.values()):
        at = (*path, index)
        if not (match := _TOLERATION.fullmatch(text)):
            found.append(build.unknown(at))
            continue
        key, value, effect, exists, seconds = match.groups()
        # `Equal` is not printed, and may or may not have been written.
        fields = {"key": key or None, "value": value, "effect": effect, "tolerationSeconds": seconds and int(seconds)}
        found.append(
            build.at(at, line, fields | {"operator": "Exists" if exists else build.unknown((*at, "operator"))})
        )
    return build.at(path, entry.line, found or None)
