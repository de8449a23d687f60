"""Seeded mutate rules and the objects that they patch. They keep clear of the differences in docs/kyverno.md."""

import json

from tests.kyverno.build import condition, mutate_rule, thing, workload
from webhook.documents import dump_yaml

NAMES = ["a", "b", "c", "d"]
SCALARS = ["x", "y", "5", "true", 5, 0, True, False]


def some(rng, options, chance=0.5):
    return {key: value for key, value in options.items() if rng.random() < chance}


def a_few(rng, items, least=1):
    return rng.sample(items, rng.randint(least, min(3, len(items))))


def ports(rng):
    protocols = rng.choice([[{}], [{"protocol": "TCP"}, {"protocol": "UDP"}]])
    return [{"containerPort": n, **rng.choice(protocols), **some(rng, {"hostPort": 9})} for n in a_few(rng, [1, 2, 3])]


def container_fields(rng, chance):
    options = {
        "env": [{"name": name.upper(), "value": rng.choice("xy")} for name in a_few(rng, NAMES)],
        "args": a_few(rng, NAMES, 0),
        "ports": ports(rng),
        "volumeMounts": [{"name": rng.choice(NAMES), "mountPath": f"/{name}"} for name in a_few(rng, NAMES)],
        "securityContext": some(rng, {"runAsUser": rng.choice([0, 7]), "privileged": rng.random() < 0.5}),
        "imagePullPolicy": rng.choice(["Always", "Never"]),
    }
    return some(rng, options, chance)


def pod_spec(rng):
    def containers():
        images = ["nginx:1", "nginx:latest", "ghcr.io/a/b:2"]
        return [{"name": name, "image": rng.choice(images), **container_fields(rng, 0.5)} for name in a_few(rng, NAMES)]

    sources = [{"emptyDir": {}}, {"hostPath": {"path": "/x"}}]
    options = {
        "initContainers": containers(),
        "volumes": [{"name": name, **rng.choice(sources)} for name in a_few(rng, NAMES, 0)],
        "tolerations": [{"key": name} for name in a_few(rng, NAMES, 0)],
        "nodeSelector": rng.choice([{}, {"a": "x"}, {"a": "5", "b": "y"}]),
        "hostNetwork": rng.random() < 0.5,
        "priority": rng.choice([0, 5]),
    }
    return {"containers": containers(), **some(rng, options)}


def a_workload(rng, kinds=("Pod", "Pod", "Deployment", "CronJob")):
    return workload(rng.choice(kinds), pod_spec(rng), labels=some(rng, {"a": "x", "b": "y"}) | {"app": "web"})


def added(rng, fields):
    return {f"+({key})" if rng.random() < 0.5 else key: value for key, value in fields.items()}


def container_patch(rng, exists):
    tests = [
        {"(name)": rng.choice(["*", "a", "a|b", "!c"])},
        {"(image)": rng.choice(["*:latest", "nginx*", "?*"])},
        {"(name)": "?*", "securityContext": {"(runAsUser)": rng.choice([0, ">0"]), "runAsGroup": 3}},
        {"<(image)": rng.choice(["*:latest", "ghcr.io/*"])},
    ]
    match rng.randrange(5):
        case 0 | 1:
            return [{**container_fields(rng, 0.3), **rng.choice(tests)}]
        case 2:
            return [{"(name)": rng.choice(NAMES), "$patch": "delete"}]
    directives = [{}, {}, {}, {"$patch": "delete"}, {"$patch": "replace"}, {"env": None}]
    items = [{"name": name, **container_fields(rng, 0.3), **rng.choice(directives)} for name in a_few(rng, NAMES)]
    if exists and rng.random() < 0.2 and not any("$patch" in item for item in items):
        items.append({"$patch": rng.choice(["replace", "delete"])})
    return items


def pod_patch(rng):
    volumes = [
        [{"name": rng.choice(NAMES), "emptyDir": rng.choice([{}, {"medium": "Memory"}])}],
        [{"<(emptyDir)": {}}],
        [{"hostPath": {"<(path)": "*"}}],
        [{"(hostPath)": {"(path)": "/*"}, "$patch": "delete"}],
        [],
    ]
    selectors = [{"a": rng.choice(SCALARS)}, {"a": None}, {"$patch": "replace", "c": "x"}, {"$patch": "delete"}, {}]
    plain = {
        "tolerations": [{"key": "z"}],
        "nodeSelector": rng.choice([*selectors, {"+(a)": "z"}]),
        "priority": rng.choice([1, "1", None]),
        "hostname": "{{ request.object.metadata.labels.a }}",
        "subdomain": "{{ request.object.spec.containers[0].name }}-x",
    }
    lists = {name: container_patch(rng, exists=name == "containers") for name in ("containers", "initContainers")}
    lists["volumes"] = rng.choice(volumes)
    tests = {"(hostNetwork)": rng.choice([True, "false"]), "<(priority)": ">1", "(nodeSelector)": {"+(b)": "z"}}
    spec = {**added(rng, some(rng, plain, 0.2)), **some(rng, lists, 0.4), **some(rng, tests, 0.08)}
    if "(nodeSelector)" in spec:
        spec = {key: value for key, value in spec.items() if key not in ("nodeSelector", "+(nodeSelector)")}
    labels = added(rng, some(rng, {"a": "new", "c": "new", "{{ request.object.metadata.labels.app }}": "v"}))
    metadata = some(rng, {"labels": labels | some(rng, {"(b)": "y"}, 0.2), "finalizers": a_few(rng, NAMES)}, 0.4)
    return {"metadata": metadata, "spec": spec}


def strategic_merges(rng):
    return [mutate_rule({"patchStrategicMerge": pod_patch(rng)})], a_workload(rng)


def operation(rng):
    paths = [
        f"/spec/containers/{rng.choice(['0', '1', '-1', '4'])}{rng.choice(['', '/args/-', '/args/0', '/image'])}",
        f"/spec/tolerations/{rng.choice(['-', '0', '2', '-1', '0/key', '2/key'])}",
        rng.choice(["/spec/nodeSelector/a", "/spec/priority", "/metadata/annotations/a~1b", "/spec/a/b/c"]),
    ]
    op = rng.choice(["add", "add", "add", "remove", "remove", "replace", "copy", "move", "test"])
    if op in ("copy", "move"):
        return {"op": op, "from": rng.choice(paths), "path": rng.choice(["/spec/moved", "/spec/no/parent"])}
    path = rng.choice(paths)
    value = {"name": "z", "image": "z"} if path.count("/") == 3 and "containers" in path else rng.choice("xa")
    return {"op": op, "path": path, **({} if op == "remove" else {"value": value})}


def json_patches(rng):
    text = rng.choice([json.dumps, dump_yaml])([operation(rng) for _ in range(rng.randint(1, 2))])
    if text[0] != "[" and rng.random() < 0.4:
        field = rng.choice(["spec.priority", "spec.nodeSelector.a", "spec.hostNetwork", "spec.containers[0].name"])
        form = rng.choice(["{}", '"{}"', "'{}'", "x-{}", "[{}]"]).format(f"{{{{ request.object.{field} }}}}")
        value = rng.choice([form, form, "{{ request.object.spec.containers[0] }}"])
        text = f"{text.rstrip()}\n- op: add\n  path: /spec/filled\n  value: {value}\n"
    return [mutate_rule({"patchesJson6902": text})], a_workload(rng, ["Pod"])


def loop(rng):
    field = rng.choice(["containers", "containers", "initContainers"])
    entry = {"list": f"request.object.spec.{field}{rng.choice(['', '[]', '[]'])}"}
    entry |= some(rng, {"order": rng.choice(["Ascending", "Descending"])}, 0.3)
    at = f"/spec/{field}/{{{{ elementIndex }}}}"
    if rng.random() < 0.15:
        path = f"/spec/{field}/{{{{ elementIndex0 }}}}/env/{{{{ elementIndex1 }}}}"
        inner = {"list": "element.env[]", "patchesJson6902": f"- {{op: remove, path: '{path}'}}"}
        first = {"list": "`[]`", "patchesJson6902": "- {op: remove, path: /none}"}  # It turns autogen off.
        return [first, entry | {"foreach": [inner | some(rng, {"order": "Descending"})]}]
    image = "{{ images." + field + '."{{ element.name }}".registry }}/{{ n }}'
    patches = [
        {"patchStrategicMerge": {"spec": {field: [{"name": "{{ element.name }}", "image": image}]}}},
        {"patchStrategicMerge": {"spec": {field: [{"(name)": "{{ element.name }}", **container_fields(rng, 0.3)}]}}},
        {"patchStrategicMerge": {"metadata": {"labels": {"+({{ element.name }})": "n{{ elementIndex }}"}}}},
        {"patchStrategicMerge": {"metadata": {"annotations": {"{{ element.name }}": "{{ element.image }}"}}}},
        {"patchesJson6902": f"- op: add\n  path: {at}/args/-\n  value: n{{{{ n }}}}"},
        {"patchesJson6902": f"- op: remove\n  path: {at}"},
    ]
    entry["context"] = [{"name": "n", "variable": {"jmesPath": "length(request.object.spec.containers)"}}]
    tests = [condition("{{ element.name }}", "NotEquals", "a"), condition("{{ element.args[0] }}", "Equals", "b")]
    return [entry | rng.choice(patches) | some(rng, {"preconditions": {"any": a_few(rng, tests)}}, 0.3)]


def loops(rng):
    entries = [entry for _ in range(rng.randint(1, 2)) for entry in loop(rng)]
    return [mutate_rule({"foreach": entries})], a_workload(rng)


def sequences(rng):
    """Rules that see each other's output. None gives an error, after which Kyverno would run no more."""

    def step(name):
        label = f"{{{{ request.object.metadata.labels.{rng.choice('abc')} || 'none' }}}}"
        patches = [
            {"metadata": {"labels": added(rng, {rng.choice("abc"): rng.choice(["x", f"{label}-1"])})}},
            {"spec": {"containers": [{"(image)": "nginx*", "image": "quay.io/n:3"}]}},
            {"metadata": {"annotations": {name: "{{ join(',', sort(images.containers.*.registry)) }}"}}},
        ]
        fields = some(rng, {"preconditions": {"all": [condition(label, "NotEquals", "x")]}}, 0.4)
        return mutate_rule({"patchStrategicMerge": rng.choice(patches)}, name=name, **fields)

    return [step(name) for name in NAMES], a_workload(rng)


def corners():
    """Pairs of rules and an object, for what the families above do not reach."""
    containers = [{"name": "a", "image": "nginx:1", "tty": True}, {"name": "b", "image": "nginx:2", "args": ["x"]}]
    labels = {"app": "web", "a/b": "7"}
    pod = workload("Pod", {"containers": containers, "priority": None, "overhead": {}}, labels=labels, finalizers=["f"])
    service = thing({"ports": [{"port": 1, "protocol": "TCP"}, {"port": 2}]}, kind="Service", api_version="v1")
    custom = thing({"containers": containers, "v": 1.5}, finalizers=["f"])
    deployment = workload("Deployment", {"containers": containers}, labels=labels)
    missing = "{{ request.object.missing }}"

    def merge(patch, resource=pod, **fields):
        kind = "Pod" if resource is deployment else resource["kind"]
        return [mutate_rule({"patchStrategicMerge": patch}, [kind], **fields)], resource

    def add(value):
        return [mutate_rule({"patchesJson6902": f"- op: add\n  path: /spec/new\n  value: {value}"})], pod

    def patch(operation):
        return [mutate_rule({"patchesJson6902": json.dumps([operation])})], pod

    def variable(**fields):
        return [{"name": "v", "variable": fields}]

    marked = {"spec": {"hostname": "h"}}
    either = [condition(1, "Equals", 1), condition(missing, "Equals", 1)]
    return [
        merge({"spec": {"containers": [{"name": "a", "image": "r/{{@}}"}]}}),
        merge({"metadata": {"labels": {"app": "{{ to_upper('{{@}}') }}"}}}, deployment),
        merge({"spec": {"hostname": "h", "subdomain": "$(./../hostname)"}}),
        merge({"spec": {"containers": [{"name": "b", "args": ["\\$(HOME)", "\\{{ text }}"]}]}}),
        merge({"spec": {"+(priority)": 1, "+(overhead)": {"cpu": 1}}}),
        merge({"spec": {"(priority)": "null", "hostname": "h"}}),
        merge({"spec": {"(overhead)": "*", "hostname": "h"}}),
        merge({"spec": {"=(hostname)": "h", "X(a)": "b"}}),
        merge({"spec": {"containers": {"name": "a"}}}),
        merge({"spec": {"overhead": "none"}}),
        merge({"spec": {"overhead": {"$patch": "other", "a": 1}}}),
        merge({"spec": {"containers": [{"name": "c", "(tty)": True, "stdin": True}]}}),
        merge({"spec": {"containers": [{"name": "z", "image": "z"}, {"(name)": "b", "stdin": True}]}}),
        merge({"spec": {"containers": [{"(name)": "*", "+(stdin)": True, "resources": {"+(limits)": {"cpu": 1}}}]}}),
        merge({"spec": {"+(volumes)": [{"name": "v", "emptyDir": {}}], "+(dnsConfig)": {"+(searches)": ["a"]}}}),
        merge({"spec": {"tolerations": [{"key": "a", "value": None, "$patch": "delete"}]}}),
        merge({"spec": {"topologySpreadConstraints": [{"topologyKey": "a", "whenUnsatisfiable": "b"}]}}),
        merge({"metadata": {"(labels)": {"app": "web"}, "finalizers": ["g"]}}),
        merge({"metadata": {"(labels)": {"(app)": "db"}, "finalizers": ["g"]}}),
        merge({"(metadata)": {"(labels)": {"(app)": "w*"}}, **marked}),
        merge({"metadata": {"labels": {"(app)": "{{ request.object.metadata.labels.app }}"}}, **marked}),
        merge({"metadata": {"labels": {"app": "{{ request.object.spec.priority }}"}}}),
        merge({"metadata": {"annotations": "{{ request.object.metadata.labels }}"}}),
        merge({"metadata": {"labels": {"a/b": "{{ length(request.object.spec.containers) }}"}}}),
        merge({"metadata": {"finalizers": ["g"]}, "spec": {"containers": [{"name": "z"}], "v": 2}}, custom),
        merge({"spec": {"ports": [{"port": 1, "name": "a"}, {"port": 2, "name": "b"}, {"port": 3}]}}, service),
        merge({"spec": {"ports": [{"port": 1, "protocol": "UDP"}]}}, service),
        merge(marked, context=variable(value=missing)),
        merge(marked, context=variable(jmesPath="request.object.missing")),
        merge(marked, preconditions={"any": either}),
        merge({"spec": "{{ v }}"}, context=variable(value={"hostname": "h", "affinity": {}})),
        add("{{ to_string(request.object.spec.containers) }}"),
        add("'{{ request.object.metadata.labels }}'"),
        add('{{ request.object.metadata.labels."a/b" }}'),
        add('"{{ request.object.metadata.labels."a/b" }}"'),
        add("{{ request.object.spec.priority }}"),
        add("{{ request.object.spec.hostname || '' }}"),
        add("|\n    {{ request.object.metadata.labels.app }}: {{ to_number(`1`) }}\n"),
        add("{ {{ request.object.metadata.labels.app }}: yes, b: 010 }"),
        add("\\$(HOME)"),
        patch({"op": "add", "path": "/metadata/annotations/a~b~0c", "value": "x"}),
        patch({"op": "add", "path": "/metadata/labels/0", "value": "x"}),
        patch({"op": "add", "path": "/spec/containers/*/tty", "value": True}),
        patch({"op": "remove", "path": "/metadata/labels/app/below"}),
        patch({"op": "move", "from": "/spec/containers/0", "path": "/spec/containers/-"}),
        patch({"op": "test", "path": "/spec/containers/0/tty", "value": 1}),
        merge({"spec": {"(initContainers)": [{"(name)": "*", "tty": True}]}}),
        merge({"spec": {"containers": [{"(args)": ["x"], "stdin": True}]}}),
        merge({"spec": {"containers": [{"(name)": "*", "securityContext": {}}]}}),
        merge({"spec": {"(hostname)": "", "hostname": "h"}}),
        merge({"spec": {"containers": ["{{ v }}"]}}, context=variable(value={"name": "s", "image": "s"})),
        merge({"spec": {"new": [{"a": {}}, {"b": 1}], "nulls": [None, 1], "inner": {"a": None}}}, custom),
        merge({"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}}, custom),
    ]
