"""Random policies, exceptions and workloads that share a small vocabulary, so that they meet."""

import copy
import json

NAMES, IMAGES, KEYS = ["a", "b", "c"], ["nginx", "nginx", "r.example/x:1", "y@sha256:" + "0" * 64], ["team", "a/b", "x"]


def _some(random, **fields):
    return {key: value for key, value in fields.items() if random.random() < 0.55 and value not in ({}, [])}


def _labels(random):
    return {key: random.choice(NAMES) for key in KEYS if random.random() < 0.5}


def _context(random):
    flag, added = random.random() < 0.5, random.choices(["KILL", "SYS_ADMIN"], k=random.randrange(3))
    return _some(
        random,
        runAsUser=random.choice([0, 1000]),
        runAsNonRoot=flag,
        privileged=not flag,
        capabilities={"add": added} if added else {},
        seLinuxOptions=_some(random, type="spc_t", user="u"),
    )


def _container(random, name):
    ports = [{"containerPort": 80, **_some(random, hostPort=random.choice([80, 9000]), name="p")} for _ in NAMES]
    limits = _some(random, cpu=random.choice(["1", "32"]), memory="1Gi")
    return {"name": name, "image": random.choice(IMAGES)} | _some(
        random,
        securityContext=_context(random),
        ports=ports[: random.randrange(3)],
        env=[{"name": each, "value": "hunter2"} for each in NAMES[: random.randrange(3)]],
        resources={"limits": limits} if limits else {},
        stdin=True,
    )


def workload(random):
    sources = [{"hostPath": {"path": "/"}}, {"emptyDir": {"medium": "Memory"}}, {"image": {"reference": "nginx"}}]
    spec = {"containers": [_container(random, name) for name in NAMES[: random.randint(1, 3)]]} | _some(
        random,
        initContainers=[_container(random, "init")],
        securityContext=_context(random),
        volumes=[{"name": name, **random.choice(sources)} for name in NAMES[: random.randrange(3)]],
        hostNetwork=True,
    )
    metadata = {"name": "app", "namespace": "shop", **_some(random, labels=_labels(random), finalizers=["f"])}
    if random.random() < 0.6:
        made = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    else:
        template = {"metadata": {"labels": {"app": "a", **_labels(random)}}, "spec": spec}
        made = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}
        made["spec"] = {"replicas": 2, "template": template}
    return json.loads(json.dumps(made))


def edited(random, old):
    new = copy.deepcopy(old)
    spec = new["spec"]["template"]["spec"] if new["kind"] == "Deployment" else new["spec"]
    match random.randrange(5):
        case 0:
            random.choice(spec["containers"])["image"] = random.choice(IMAGES)
        case 1:
            spec["containers"].insert(random.randrange(2), _container(random, "new"))
        case 2:
            random.choice(spec["containers"]).pop(random.choice(["ports", "env", "securityContext"]), None)
        case _:
            new["metadata"]["labels"] = {"other": "z", **_labels(random)}
    return new


#: What a binding can be, by the loop that gives it: its name, its source, and the binding that the source needs.
_LOOPS = [
    *(("c", each, None) for each in ("containers", "containers[?name != 'a']", "pod.spec.containers[1:]", "all")),
    ("c", "concat(pod.spec.initContainers, pod.spec.containers)", None),
    ("d", "containers", None),
    ("i", "containers[].image", None),
    ("i", "containers[?stdin].image", None),
    ("i", "c.securityContext.capabilities.add", "c"),
    ("i", "keys(object.metadata.labels || `{}`)", None),
    ("p", "c.ports", "c"),
    ("p", "containers[].ports[]", None),
    ("e", "c.env", "c"),
    ("v", "pod.spec.volumes", None),
    ("v", "pod.spec.volumes[?!emptyDir]", None),
    ("l", "items(object.metadata.labels)", None),
    ("l", "items(c.securityContext)", "c"),
    ("k", "params.keys", None),
]
_TESTS = {
    "c": [
        "c.image != 'nginx'",
        "c.securityContext.privileged != `true`",
        "not_null(c.securityContext.runAsUser, pod.spec.securityContext.runAsUser) != `0`",
        "!(c.ports[?hostPort])",
        "length(c.ports) < `2`",
        "!contains(c.env[].value || `[]`, 'hunter2')",
        "(c.env[?name == 'a'].value | [0]) == `null`",
        "c.resources",
        "!(containers[?image == root().c.image && name != root().c.name])",
        "if(c.stdin, c.ports[0].hostPort, context.runAsNonRoot)",
    ],
    "d": ["d.stdin", "d.image == 'nginx'"],
    "i": ["i != 'nginx'", "contains(['KILL', 'team'], i)"],
    "p": ["p.hostPort == `null`", "p.name", "p.hostPort < `1024`"],
    "e": ["e.value == `null`", "e.name != 'a'", "!contains(to_string(e), 'hunter')"],
    "v": ["!(v.hostPath)", "v.name == 'a'", "!(containers[?name == root().v.name])"],
    "l": ["l.key == 'team'", "l.value != 'a'", "l.value.add == `null`"],
    "k": ["lookup(object.metadata.labels, k)", "lookup(pod.metadata.labels, k) != 'a'"],
    None: [
        "`false`",
        "!(containers[?securityContext.privileged])",
        "!(containers[?stdin].name)",
        "!(containers[?stdin] || containers[?ports])",
        "length(containers[].ports[?hostPort][]) == `0`",
        "!risky",
        "pod.spec.hostNetwork != `true`",
        "pod.spec.containers[0].image != 'nginx'",
        "containers[-1].stdin",
        "context.runAsUser > `0`",
        "contains(keys(object.metadata.labels), 'team')",
        "difference(params.keys, keys(pod.metadata.labels || `{}`)) == `[]`",
        "label_match({team: 'a'}, object.metadata.labels)",
        "!(items(object.metadata.labels)[?value == 'a'])",
        "request.object.spec.replicas != `2`",
        "lookup(request, params.side).metadata.labels.team",
        "object.metadata.labels.team == oldObject.metadata.labels.team",
        "root().pod.spec.volumes[0].emptyDir",
        "(pod.spec | length(containers) > `1`)",
        "max_by(containers, &name).stdin",
        "pod.spec.securityContext.*",
    ],
}
_SHOWN = {"c": "c.name", "d": "d.image", "i": "i", "p": "p", "e": "e.name", "v": "v", "l": "l.key", "k": "k"}
_FIELDS = {"c": "c.image", "v": "v", "p": "p", "l": "l.value"}
_VARIABLES = {
    "all": "containers",
    "context": "pod.spec.securityContext",
    "risky": "all[?securityContext.runAsUser == `0`]",
}


def _condition(random, bound, depth=2):
    if depth and random.random() < 0.35:
        form = random.choice(["{} && {}", "{} && {}", "({} || {})", "!({} && {})"])
        return form.format(*(_condition(random, bound, depth - 1) for _ in range(2)))
    return random.choice(_TESTS[random.choice([*bound, *bound, None])])


def _rule(random, name):
    loops = {}
    for binding, source, needs in random.sample(_LOOPS, random.choice([0, 0, 1, 1, 2, 3])):
        if needs:
            loops.setdefault(needs, "containers")
        loops.setdefault(binding, source)
    shown = random.choice([*map(_SHOWN.get, loops), "object.metadata.labels", "containers[].name"])
    rule = {"name": name, "assert": _condition(random, loops), "message": f"about {{{{ {shown} }}}}"}
    if loops:
        rule["forEach"] = [f"{binding} in {source}" for binding, source in loops.items()]
    if random.random() < 0.3:
        rule["when"] = _condition(random, loops, 1)
    if random.random() < 0.15:
        rule["field"] = random.choice([*filter(None, map(_FIELDS.get, loops)), "pod.spec.containers[0]"])
    return rule


def documents(random):
    """A policy and, half the time, an exception to it."""
    selector = {"matchLabels": {"team": "a"}}
    spec = {
        "match": {"kinds": ["Workload"]},
        "params": {"keys": KEYS[:2], "side": "object"},
        "variables": [{"name": name, "expression": text} for name, text in _VARIABLES.items()],
        "rules": [_rule(random, f"r{index}") for index in range(random.randint(1, 2))],
    }
    if random.random() < 0.15:
        random.choice([spec["match"], spec.setdefault("exclude", {"namespaces": ["x"]})])["selector"] = selector
    specs = {"Policy": spec}
    if random.random() < 0.5:
        match = random.choice([{"containers": ["a"]}, {"images": ["nginx"]}, {"selector": selector}])
        specs["PolicyException"] = {"policies": ["p"], "reason": "why", "match": match}
    return [
        {"apiVersion": "admit.dev/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec}
        for kind, spec in specs.items()
    ]
