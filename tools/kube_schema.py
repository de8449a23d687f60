"""Writes webhook/kube/schema/table.json by asking a real API server: `python -m tools.kube_schema`.

Discovery gives the kinds, and OpenAPI each field's type and enum. OpenAPI does not say which zero values are dropped or
what the defaults are, so each type is sent once empty and once full of zeros, and a mutating webhook, which runs before
validation, sees the result. The names of fields that only newer servers have come from lightkube's models. A kind that
is stable only in newer servers is observed in its alpha or beta version.
"""

import importlib
import json
import pkgutil
import re
import tempfile
from collections import deque

import lightkube.resources

from tests.manifests.simulate.echo import echo
from tests.support import ROOT, ControlPlane
from webhook.base.data import dig

TABLE = ROOT / "webhook/kube/schema/table.json"
# The kinds that are off by default, by feature gate and API version.
OPTIONAL = {
    "ClusterTrustBundle": "certificates.k8s.io/v1beta1",
    "CoordinatedLeaderElection": "coordination.k8s.io/v1beta1",
    "DRADeviceTaints": "resource.k8s.io/v1alpha3",
    "MutatingAdmissionPolicy": "admissionregistration.k8s.io/v1beta1",
    "PodCertificateRequest": "certificates.k8s.io/v1alpha1",
    "StorageVersionMigrator": "storagemigration.k8s.io/v1alpha1",
}
# Those of them that newer servers have as v1. Of the others, the table has only the names and scope.
GRADUATED = {
    *("ClusterTrustBundle", "DeviceTaintRule", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"),
    *("PodCertificateRequest", "StorageVersionMigration"),
}
CLUSTER_OPTIONS = {
    "audit": False,
    "flags": [
        "--disable-admission-plugins=ServiceAccount,Priority,DefaultTolerationSeconds",
        "--feature-gates=" + ",".join(f"{gate}=true" for gate in OPTIONAL),
        "--runtime-config=" + ",".join(f"{version}=true" for version in OPTIONAL.values()),
    ],
}
STABLE = re.compile(r"api/v1|apis/[^/]+/v\d+").fullmatch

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

# The server validates these, and publishes no enum for them.
UNPUBLISHED_ENUMS = {
    "core.v1.PodOS": {"name": ["linux", "windows"]},
    "flowcontrol.v1.Subject": {"kind": ["Group", "ServiceAccount", "User"]},
    "rbac.v1.RoleRef": {"kind": ["ClusterRole", "Role"]},
    "rbac.v1.Subject": {"kind": ["Group", "ServiceAccount", "User"]},
}
# The schema calls these fields optional, but an object that a cluster takes has them.
THERE_ANYWAY = {
    *("apiVersion", "kind", "image", "imagePullPolicy", "reference", "username", "group", "version", "resource"),
    *(f"ObjectMeta.{key}" for key in ("name", "namespace", "uid", "creationTimestamp", "generation")),
    *("selector", "PodExecOptions.container", "ServicePort.targetPort", "HTTPIngressPath.path"),
}
# kubectl's short names that could well be the name of a custom kind.
AMBIGUOUS = {"csr", "ip", "limits", "quota"}
HEAD = {"apiVersion": "string", "kind": "string"}
# OpenAPI shows a query parameter that may be repeated as a single value.
REPEATED = {"command": "[string?", "ports": "[integer", "dryRun": "[string"}
# The server publishes no schema for the review itself. tests/lint/test_soundness.py holds captured reviews to this one.
REVIEW = {
    "admission.v1.AdmissionRequest": {
        **dict.fromkeys(("uid", "name"), "string?"),
        **dict.fromkeys(("namespace", "subResource", "requestSubResource"), "string"),
        **dict.fromkeys(("kind", "requestKind"), "meta.v1.GroupVersionKind"),
        **dict.fromkeys(("resource", "requestResource"), "meta.v1.GroupVersionResource"),
        "dryRun": "boolean?",
        "options": "meta.v1.Options",
        "userInfo": "authentication.v1.UserInfo",
    },
    "authentication.v1.UserInfo": {"username": "string", "uid": "string", "groups": "[string?", "extra": "{[string"},
    "meta.v1.GroupVersionKind": dict.fromkeys(("group", "version", "kind"), "string?"),
    "meta.v1.GroupVersionResource": dict.fromkeys(("group", "version", "resource"), "string?"),
}


def short(reference):
    """The table's name for a type. One in alpha or beta gets the name that it has once it is stable."""
    group, version, name = reference.split(".")[-3:]
    return f"{group}.{re.sub('(alpha|beta).*', '', version)}.{name}"


def type_of(schema):
    if reference := schema.get("$ref") or dig(schema, ("allOf", 0, "$ref")):
        name = reference.rpartition(".")[2]
        return "any" if name in OPAQUE else SPECIAL.get(name) or short(reference)
    if schema.get("type") == "array":
        return "[" + type_of(schema["items"])
    if "additionalProperties" in schema:
        return "{" + type_of(schema["additionalProperties"])
    return "bytes" if schema.get("format") == "byte" else schema["type"] if schema.get("type") in ZEROS else "any"


def published(name, schema):
    """A type's entry in the table, with only what OpenAPI says of it."""
    properties = schema.get("properties", {})
    enums = {key: values for key, each in properties.items() if (values := each.get("items", each).get("enum"))}
    fields = {key: type_of(each) for key, each in properties.items()}
    merge_keys = {
        key: each.get("x-kubernetes-patch-merge-key", "")
        for key, each in properties.items()
        if "merge" in each.get("x-kubernetes-patch-strategy", "")
    }
    entry = {"fields": fields, "enums": enums | UNPUBLISHED_ENUMS.get(name, {}), "merge_keys": merge_keys}
    return {key: value for key, value in entry.items() if value}


def observe(send, head, path, value):
    """What the server makes of `value`, put at `path` of an object whose apiVersion and kind are `head`."""
    for step in reversed(path):
        value = [value] if step == 0 else {step: value}
    return dig(send({"metadata": {"name": "x"}, **value, **head}), path)


def observed(send, name, schema, head, path):
    """A type's entry in the table, with its defaults and the zero values that it keeps."""
    entry = published(name, schema)
    fields = entry.setdefault("fields", {})
    if "status" in fields and not path:
        entry["status"], fields["status"] = fields["status"], "any"
    zeros = {key: ZEROS[t] for key, each in fields.items() if (t := each[0] if each[0] in "[{" else each) in ZEROS}
    empty, zeroed = observe(send, head, path, {}), observe(send, head, path, zeros)
    if empty is None or zeroed is None:
        print(f"not observed: {name}")
        empty, zeroed = {}, {key: zero for key, zero in zeros.items() if not isinstance(zero, list | dict)}
    skipped = NOT_CONSTANT.get(name.rpartition(".")[2], set()) | (set() if path else set(head))
    defaults = entry["defaults"] = {}
    for key, value in empty.items():
        if key in skipped or value is None or path == ("metadata",) or fields[key] == "any":
            continue
        if not isinstance(value, dict | list):
            defaults[key] = value
        elif schema["properties"][key].get("default") == {}:
            defaults[key] = {}
    for key, zero in zeros.items():
        if zeroed.get(key) == zero:
            fields[key] += "?"
    return entry


def read_api(cluster):
    """The kinds, the type of each subresource's own kind, the schemas by name, and each kind's head and type."""
    kinds, bodies, schemas, roots = {}, {}, {}, []
    for path in sorted(cluster.get("/openapi/v3")["paths"]):
        if not re.fullmatch(r"api/v1|apis/[^/]+/[^/]+", path):
            continue
        listed, names = cluster.get(f"/{path}"), {}
        group, _, version = listed["groupVersion"].rpartition("/")
        for name, schema in cluster.get(f"/openapi/v3/{path}")["components"]["schemas"].items():
            if STABLE(path) or short(name) not in schemas:
                schemas[short(name)] = schema
            names |= {each["kind"]: short(name) for each in schema.get("x-kubernetes-group-version-kind", ())}
        for resource in listed["resources"]:
            kind = resource["kind"]
            if "/" not in resource["name"]:
                entry = kinds.setdefault((group, kind), {"group": group, "kind": kind, "types": {}})
                entry |= {"resource": resource["name"], "namespaced": resource["namespaced"]}
                entry["short_names"] = sorted(set(resource.get("shortNames", ())) - AMBIGUOUS)
                entry["scalable"] = any(each["name"] == f"{resource['name']}/scale" for each in listed["resources"])
                if STABLE(path) or kind in GRADUATED:
                    entry["types"][version if STABLE(path) else "v1"] = names[kind]
                    roots.append(({"apiVersion": listed["groupVersion"], "kind": kind}, names[kind]))
            elif "group" in resource:
                bodies[kind] = names[kind]
    return [kinds[key] for key in sorted(kinds)], bodies, schemas, roots


def query_fields(operation):
    asked = [each for each in operation["parameters"] if each["in"] == "query"]
    return HEAD | {each["name"]: REPEATED.get(each["name"]) or each["schema"]["type"] for each in asked}


def review_types(cluster, schemas):
    """The fields of the types that only a review holds, and the type of each kind of CONNECT options."""
    paths = cluster.get("/openapi/v3/api/v1")["paths"]
    # CreateOptions, UpdateOptions and DeleteOptions in one. The last has pointers, whose zero values are kept.
    deleting = published("", schemas["meta.v1.DeleteOptions"])["fields"]
    options = {key: f"{each}?" if each in ZEROS else "any" for key, each in deleting.items()}
    types = {**REVIEW, "meta.v1.Options": options | query_fields(paths["/api/v1/namespaces"]["post"])}
    bodies = {}
    for path in paths.values():
        if dig(path, ("get", "x-kubernetes-action")) == "connect":
            kind = path["get"]["x-kubernetes-group-version-kind"]["kind"]
            bodies[kind] = f"core.v1.{kind}"
            types[bodies[kind]] = query_fields(path)
    return {name: {"fields": fields, "defaults": {}} for name, fields in types.items()}, bodies


def is_always_set(name, entry, key):
    kept_list = re.fullmatch(r"\[.*\?", entry["fields"][key])
    return bool(key in entry["defaults"] or kept_list or {key, f"{name.rpartition('.')[2]}.{key}"} & THERE_ANYWAY)


def generate(cluster):
    """All of the table that comes from the server, which must have been started with `CLUSTER_OPTIONS`."""
    kinds, bodies, schemas, roots = read_api(cluster)
    types, connect_bodies = review_types(cluster, schemas)
    order = dict.fromkeys(GRADUATED, len(FIRST) + 1) | {kind: index for index, kind in enumerate(FIRST)}
    roots.sort(key=lambda root: (order.get(root[0]["kind"], len(FIRST)), root[1]))
    with echo(cluster, "Mutating") as send:
        for head, root in roots:
            pending = deque([(root, ())])
            while pending:
                name, path = pending.popleft()
                if name not in types and name in schemas:
                    types[name] = observed(send, name, schemas[name], head, path)
                    for key, each in types[name]["fields"].items():
                        steps = [0 if mark == "[" else "x" for mark in re.match(r"[\[{]*", each)[0]]
                        pending.append((each.strip("[{?"), (*path, key, *steps)))
    for name, entry in types.items():
        entry["always"] = [key for key in entry["fields"] if is_always_set(name, entry, key)]
    # No manifest holds a status or the body of a subresource, so only their types are recorded.
    pending = [*bodies.values(), *(entry["status"] for entry in types.values() if "status" in entry)]
    while pending:
        if (name := pending.pop().strip("[{")) not in types and name in schemas:
            types[name] = published(name, schemas[name])
            pending += types[name].get("fields", {}).values()
    bodies |= connect_bodies | {"Binding": "core.v1.Binding"}
    return {"kinds": kinds, "bodies": dict(sorted(bodies.items())), "types": dict(sorted(types.items()))}


def newer_fields(name, entry):
    group, version, kind = name.split(".")
    try:
        model = getattr(importlib.import_module(f"lightkube.models.{group}_{version}"), kind)
    except (ImportError, AttributeError):
        return []
    return [key for key in getattr(model, "__struct_encode_fields__", ()) if key not in entry.get("fields", ())]


def newest_kinds():
    """The group, version and kind of all that the newest Kubernetes serves, according to lightkube's models."""
    found = set()
    for module in pkgutil.iter_modules(lightkube.resources.__path__, "lightkube.resources."):
        for each in vars(importlib.import_module(module.name)).values():
            if (info := getattr(each, "_api_info", None)) and not info.parent:
                found.add((info.resource.group, info.resource.version, info.resource.kind))
    return found


def as_text(table):
    """JSON with a line for each kind and type, so that a change makes a small diff."""

    def compact(value):
        return json.dumps(value, separators=(",", ":"))

    kinds = ",\n".join(map(compact, table["kinds"]))
    types = ",\n".join(f"{compact(name)}:{compact(entry)}" for name, entry in table["types"].items())
    return f'{{"kinds":[\n{kinds}\n],"bodies":\n{compact(table["bodies"])}\n,"types":{{\n{types}\n}}}}\n'


def main():
    with tempfile.TemporaryDirectory() as folder, ControlPlane(folder, **CLUSTER_OPTIONS) as cluster:
        table = generate(cluster)
    known = {(kind["group"], version, kind["kind"]) for kind in table["kinds"] for version in kind["types"]}
    if missing := sorted(each for each in newest_kinds() - known if re.fullmatch(r"v\d+", each[1])):
        raise SystemExit(f"add these stable kinds to OPTIONAL and GRADUATED, or use a newer API server: {missing}")
    for name, entry in table["types"].items():
        if newer := newer_fields(name, entry):
            entry["newer"] = newer
    TABLE.write_text(as_text(table))


if __name__ == "__main__":
    main()
