"""Writes webhook/kube/schema/table.json by asking a real API server: `python -m tools.kube_schema`.

OpenAPI gives each field's type. It does not say which zero values are dropped or what the defaults are, so each type
is sent once empty and once full of zeros, and a mutating webhook, which runs before validation, sees the result.
Fields that only newer servers have come from lightkube's models, and may hold anything.
"""

import importlib
import json
import re
import tempfile
from collections import deque

from tests.manifests.simulate.echo import echo
from tests.support import ROOT, ControlPlane
from webhook.base.data import dig
from webhook.kube.kinds import NAMESPACED

ZEROS = {"string": "", "bytes": "", "integer": 0, "boolean": False, "[": [], "{": {}}
SPECIAL = {"Quantity": "quantity", "IntOrString": "port", "Time": "time", "MicroTime": "time"}
OPAQUE = {"RawExtension", "FieldsV1", "ManagedFieldsEntry", "JSONSchemaProps"}
# Defaults that depend on other fields, which webhook/manifests/simulate/defaults.py applies.
NOT_CONSTANT = {
    "Container": {"imagePullPolicy"},
    "DeviceTaint": {"timeAdded"},
    "EphemeralContainer": {"imagePullPolicy"},
    "HorizontalPodAutoscalerSpec": {"targetCPUUtilizationPercentage"},
    "ImageVolumeSource": {"pullPolicy"},
    "ServicePort": {"targetPort"},
    "ServiceSpec": {"internalTrafficPolicy"},
}
# Sent in this order, so that a shared type is seen where no kind adds defaults of its own.
FIRST = ["PodTemplate", "CronJob", "PersistentVolumeClaim"]


def short(reference):
    return ".".join(reference.split(".")[-3:])


def type_of(schema):
    if reference := schema.get("$ref") or dig(schema, ("allOf", 0, "$ref")):
        name = reference.rpartition(".")[2]
        return "any" if name in OPAQUE else SPECIAL.get(name) or short(reference)
    if schema.get("type") == "array":
        return "[" + type_of(schema["items"])
    if "additionalProperties" in schema:
        return "{" + type_of(schema["additionalProperties"])
    return "bytes" if schema.get("format") == "byte" else schema["type"] if schema.get("type") in ZEROS else "any"


def newer_fields(name):
    group, version, kind = name.split(".")
    try:
        model = getattr(importlib.import_module(f"lightkube.models.{group}_{version}"), kind)
    except (ImportError, AttributeError):
        return []
    return getattr(model, "__struct_encode_fields__", ())


def read_schemas(cluster):
    schemas, kinds = {}, {}
    for path in cluster.get("/openapi/v3")["paths"]:
        if re.fullmatch(r"api/v1|apis/[^/]+/v\d", path):
            schemas |= {short(k): v for k, v in cluster.get(f"/openapi/v3/{path}")["components"]["schemas"].items()}
    for name, schema in sorted(schemas.items()):
        for found in schema.get("x-kubernetes-group-version-kind", ()):
            if (found["group"], found["kind"]) in NAMESPACED:
                kinds[f"{found['group']}/{found['version']} {found['kind']}".lstrip("/")] = name
    return schemas, kinds


def observe(send, kind, path, value):
    for step in reversed(path):
        value = [value] if step == 0 else {step: value}
    api_version, kind = kind.split()
    return dig(send({"metadata": {"name": "x"}, **value, "apiVersion": api_version, "kind": kind}), path)


def describe_type(send, name, schema, kind, path):
    properties = schema.get("properties", {})
    fields = {key: "any" if key == "status" and not path else type_of(value) for key, value in properties.items()}
    zeros = {key: ZEROS[t] for key, shape in fields.items() if (t := shape[0] if shape[0] in "[{" else shape) in ZEROS}
    empty, zeroed = observe(send, kind, path, {}), observe(send, kind, path, zeros)
    if empty is None or zeroed is None:
        print(f"not observed: {name}")
        empty, zeroed = {}, {key: zero for key, zero in zeros.items() if not isinstance(zero, list | dict)}
    skipped = NOT_CONSTANT.get(name.rpartition(".")[2], set()) | (set() if path else {"apiVersion", "kind"})
    defaults = {}
    for key, value in empty.items():
        if key in skipped or value is None or path == ("metadata",) or fields[key] == "any":
            continue
        if not isinstance(value, dict | list):
            defaults[key] = value
        elif properties[key].get("default") == {}:
            defaults[key] = {}
    for key, zero in zeros.items():
        fields[key] += "?" * (zeroed.get(key) == zero)
    return fields | {key: "any" for key in newer_fields(name) if key not in fields}, defaults


def main():
    types = {}
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--disable-admission-plugins=ServiceAccount,Priority,DefaultTolerationSeconds"]
        with ControlPlane(folder, audit=False, flags=flags) as cluster, echo(cluster, "Mutating") as send:
            schemas, kinds = read_schemas(cluster)
            for kind in sorted(kinds, key=lambda kind: [*FIRST, kind.split()[1]].index(kind.split()[1])):
                pending = deque([(kinds[kind], ())])
                while pending:
                    name, path = pending.popleft()
                    if name in types or name not in schemas:
                        continue
                    types[name] = describe_type(send, name, schemas[name], kind, path)
                    for key, shape in types[name][0].items():
                        steps = [0 if mark == "[" else "x" for mark in re.match(r"[\[{]*", shape)[0]]
                        pending.append((shape.strip("[{?"), (*path, key, *steps)))

    def lines(table):
        return ",\n".join(f"{json.dumps(key)}:{json.dumps(table[key], separators=(',', ':'))}" for key in sorted(table))

    text = f'{{"kinds":{{\n{lines(kinds)}\n}},"types":{{\n{lines(types)}\n}}}}\n'
    (ROOT / "webhook/kube/schema/table.json").write_text(text)


if __name__ == "__main__":
    main()
