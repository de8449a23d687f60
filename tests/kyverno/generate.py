"""Seeded policies and resources, each family aimed at one part of Kyverno's semantics.

A family takes a `random.Random` and a size, and gives the arguments of `oracle.differences`.
"""

from pathlib import Path

from tests.kyverno.build import condition, deny, exception, policy, rule, thing, workload
from webhook.documents import read_file
from webhook.kyverno.validate.operators import OPERATORS

SCALARS = [
    *(
        True,
        False,
        0,
        1,
        5,
        -3,
        60,
        1.5,
        3600,
        1000000,
        "",
        "0",
        "1",
        "5",
        "5.0",
        "1.5",
        "-3",
        "true",
        "abc",
        "a",
        "a b",
    ),
    *("ab*", "*", "?", "500m", "0.5", "1Gi", "1024Mi", "1G", "1h", "60m", "1m", "30s", "1e3", "1k", "1e+06", "Mi"),
    *("1.2.3", "1.10.0", "1.2.3-rc.1", "1-5", "1!-5", "100m-1Gi", '["a","5"]', "[1]", "null", "<nil>"),
]
LEAVES = [
    *(
        None,
        True,
        False,
        0,
        5,
        1.5,
        "",
        "*",
        "?*",
        "!*",
        "a*",
        "!a*",
        "abc",
        "!abc",
        "a | abc",
        "a* & !abc",
        "true",
        "0",
    ),
    *("5", "!5", ">1", ">= 5", "<5", "<=1Gi", ">1h", "<1m", "500m", "1-5", "1!-5", "-5-1", "30s-1h", ">abc", "!", "<"),
    *(">1 & <60 | abc", "false|0", "!0", "1.5", "1e3", "a b", " abc ", "|"),
]


def _policies(validates, **fields):
    return [policy(rule(validate, **fields), name=f"p{n}") for n, validate in enumerate(validates)]


def _things(specs):
    return [thing(spec, f"t{n}") for n, spec in enumerate(specs)]


def leaves(rng, size):
    values = [*SCALARS, None, [], {}, [1, 5], ["abc", "a"], [[1]], {"a": 1}]
    patterns = rng.sample(LEAVES, min(size, len(LEAVES)))
    policies = _policies({"pattern": {"spec": {"v": leaf}}} for leaf in patterns)
    return {"policies": policies, "resources": _things([{}, *({"v": value} for value in values)]), "messages": True}


def _pattern(rng, depth):
    def child(anchor):
        if anchor == "^":
            return [_pattern(rng, depth - 1)]
        if depth <= 0 or rng.random() < 0.35:
            return rng.choice(["x", "x", "!x", "*", "?*", None, ["x"]])
        inner = _pattern(rng, depth - 1)
        return rng.choice([inner, inner, inner, [inner], [inner], [[inner], ["x"]]])

    anchors = {key: rng.choice([None, None, None, "", "", "=", "=", "=", "X", "<", "^"]) for key in "abc"}
    keys = rng.sample("abc", rng.choice([1, 1, 2, 2, 3]))
    return {key if anchors[key] is None else f"{anchors[key]}({key})": child(anchors[key]) for key in keys}


def _data(rng, depth):
    def child():
        if depth <= 0 or rng.random() < 0.3:
            return rng.choice(["x", "x", "x", "z", ["x"], ["x", "z"], []])
        many = [_data(rng, depth - 1) for _ in range(rng.randint(1, 3))]
        return rng.choice([many[0], many[0], many[0], many, many, [many, ["x"]], [many]])

    return {key: child() for key in "abc" if rng.random() < 0.7}


def anchors(rng, size):
    def validate():
        patterns = [{"spec": _pattern(rng, rng.randint(0, 2))} for _ in range(2)]
        return (
            {"pattern": patterns[0], "message": "m"}
            if rng.random() < 0.8
            else {"anyPattern": patterns, "message": "m."}
        )

    resources = _things(_data(rng, rng.randint(0, 2)) for _ in range(30))
    return {"policies": _policies(validate() for _ in range(size)), "resources": resources}


def _operand(rng):
    if rng.random() < 0.65:
        return rng.choice(SCALARS)
    return rng.choice([[], {"a": 1}, {"a": "b"}, ["a"], [1], *[rng.sample(SCALARS, rng.randint(1, 3))] * 5])


def conditions(rng, size):
    def validate():
        operator = rng.choice(list(OPERATORS))
        # Kyverno crashes on a list of anything but strings as the key of these two.
        key = "{{ request.object.spec.s }}" if operator in ("In", "NotIn") else "{{ request.object.spec.k }}"
        sides = [(key, "{{ request.object.spec.v }}"), (key, _operand(rng)), (key, _operand(rng))]
        sides += [(_operand(rng), "{{ request.object.spec.v }}")] * (operator not in ("In", "NotIn"))
        left, right = rng.choice(sides)
        return deny(condition(left, operator, right))

    def spec():
        key, value = _operand(rng), rng.choice([_operand(rng)] * 9 + [None])
        value = rng.choice([value, value, value, key, [key]])
        return {"k": key, "v": value, "s": [str(item) for item in key] if type(key) is list else key}

    return {"policies": _policies(validate() for _ in range(size)), "resources": _things(spec() for _ in range(60))}


def _expression(rng, depth, start="request.object.spec"):
    def path():
        steps = rng.choices(
            [".a", ".b", ".c", ".a", ".b", "[0]", "[]", "[*]", "[?a]", "[1:]", ".[a, b]", ".{a: b}"],
            k=rng.randint(1, 3),
        )
        return start + "".join(steps) + rng.choice([""] * 5 + [".type(@)", ".to_array(@)[0]"])

    if depth <= 0:
        return rng.choice([path(), path(), path(), path(), "'x'", "`1`", "`null`"])
    left, right, inner = (
        _expression(rng, depth - 1, start),
        _expression(rng, depth - 1, start),
        _expression(rng, depth - 1, "@"),
    )
    forms = [f"{left} || {right}", f"{left} && {right}", f"{left} == {right}", f"{left} < {right}", f"!({left})"]
    forms += [f"{left} | {inner}", f"({left}).a", f"[{left}, {right}]", f"length({left})", f"not_null({left}, {right})"]
    forms += [f"keys({left}){rng.choice(['[]', '[*]', '.*', '[?@]'])} | length(@ || '')"]
    return rng.choice([*forms, f"to_array({left})[?{inner}]", path(), path()])


def expressions(rng, size):
    def validate():
        text = "{{ " + _expression(rng, rng.randint(0, 2)) + " }}"
        return deny(condition(f"is {text}", "NotEquals", "x"), message=f"is {text}")

    resources = _things(_data(rng, 2) for _ in range(15))
    return {"policies": _policies(validate() for _ in range(size)), "resources": resources, "messages": True}


KINDS = ["Pod", "Deployment", "CronJob", "Job", "ReplicationController"]
USER = {
    "userInfo": {"username": "system:serviceaccount:n1:sa", "groups": ["g1"]},
    "roles": ["n1:r"],
    "clusterRoles": ["c"],
}


def _filter(rng, with_kinds):
    kinds = [
        ["Pod"],
        ["Pod"],
        ["Pod"],
        ["v1/Pod"],
        ["Deployment"],
        ["Pod", "Job"],
        ["apps/v1/*"],
        ["Namespace"],
        ["*Job"],
    ]
    choices = {
        "names": [["a*"], ["b", "n1"]],
        "namespaces": [["n1"], ["n?"], ["default"]],
        "annotations": [{"k*": "v?"}, {"k1": "v2"}],
        "operations": [["CREATE"], ["UPDATE"]],
        "selector": [{"matchLabels": {"k1": "v1"}}, {"matchLabels": {"k*": "*2"}}],
        "namespaceSelector": [
            {"matchLabels": {"env": "p*"}},
            {"matchExpressions": [{"key": "env", "operator": "DoesNotExist"}]},
        ],
    }
    resources = {key: rng.choice(options) for key, options in choices.items() if rng.random() < 0.15}
    if with_kinds or rng.random() < 0.4:
        resources["kinds"] = rng.choice(kinds)
    subjects = [
        {"kind": "Group", "name": "g*"},
        {"kind": "User", "name": "u"},
        {"kind": "ServiceAccount", "name": "s?", "namespace": "n1"},
    ]
    users = {
        "subjects": [rng.choice(subjects)],
        "roles": [rng.choice(["n1:r", "n2:r"])],
        "clusterRoles": [rng.choice("cd")],
    }
    return {
        "resources": resources or {"namespaces": ["n2"]},
        **{key: each for key, each in users.items() if rng.random() < 0.1},
    }


def _match(rng, with_kinds, bare=True):
    filters = [_filter(rng, with_kinds) for _ in range(rng.randint(1, 2))]
    return rng.choice([{"any": filters}, {"any": filters}, {"all": filters}, *[filters[0]] * bare])


def selection(rng, size):
    """match, exclude, autogen and exceptions."""
    policies, exceptions = [], []
    for n in range(size):
        body = deny(condition("{{ request.object.spec.containers[0].name || '' }}", "NotEquals", "c"))
        fields = {"match": _match(rng, True)}
        if rng.random() < 0.5:
            # Kyverno refuses an exclusion that seems to it to take in the whole match.
            fields = {"match": _match(rng, True, bare=False), "exclude": _match(rng, False)}
            for each in fields["exclude"].get("any") or fields["exclude"].get("all") or [fields["exclude"]]:
                each["resources"].setdefault("namespaces", [rng.choice(["*1", "*2", "??"])])
        controllers = rng.choice(
            [None] * 6 + ["none", "Deployment", "CronJob", "Job, Deployment", "Thing", "Thing,Job"]
        )
        notes = controllers and {"pod-policies.kyverno.io/autogen-controllers": controllers}
        validate = rng.choice([body, {"pattern": {"spec": {"containers": [{"name": "c"}]}}}])
        policies.append(policy(rule(validate, **fields), name=f"p{n}", annotations=notes, background=False))
        if rng.random() < 0.3:
            names = rng.choice([["r"], ["*"], ["autogen-*"]])
            exceptions.append(exception(f"p{n}", names, f"e{n}", _match(rng, False, bare=False), background=False))
    resources = [thing({}, name, "Namespace", "v1") for name in ("n1", "n2")] + [thing({})]
    for n in range(25):
        tags = {key: {rng.choice(["k1", "k2"]): rng.choice(["v1", "v2"])} for key in ("labels", "annotations")}
        spec = {"containers": [{"name": rng.choice("cd"), "image": "i"}]}
        resources.append(
            workload(rng.choice(KINDS), spec, rng.choice("ab") + str(n), namespace=rng.choice(["n1", "n2"]), **tags)
        )
    values = {"namespaceSelector": [{"name": "n1", "labels": {"env": "prod"}}]}
    more = {"exceptions": exceptions, "values": values, "user": rng.choice([USER, USER, None])}
    return {"policies": policies, "resources": resources, **more}


SAFE = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
# For each control: whether it is set on containers, on the pod or on either; a field; and settings that touch it.
CONTROLS = {
    "Capabilities": (
        "c",
        "capabilities.add",
        [
            {"capabilities": {"drop": drop, "add": add}}
            for drop in (["ALL"], ["X"], [])
            for add in (["CHOWN"], ["SYS_ADMIN", "NET_RAW"], [])
        ],
    ),
    "Privileged Containers": ("c", "privileged", [{"privileged": True}]),
    "/proc Mount Type": ("c", "procMount", [{"procMount": "Unmasked"}]),
    "Privilege Escalation": (
        "c",
        "allowPrivilegeEscalation",
        [{"allowPrivilegeEscalation": each} for each in (True, None)],
    ),
    "Sysctls": (
        "p",
        "sysctls[*].name",
        [
            {"sysctls": [{"name": f"net.ipv4.{name}", "value": "1"}]}
            for name in ("x", "tcp_rmem", "tcp_fin_timeout", "ip_local_reserved_ports")
        ],
    ),
    "HostProcess": ("cp", "windowsOptions.hostProcess", [{"windowsOptions": {"hostProcess": True}}]),
    "AppArmor": ("cp", "appArmorProfile.type", [{"appArmorProfile": {"type": "Unconfined"}}]),
    "SELinux": (
        "cp",
        "seLinuxOptions.type",
        [{"seLinuxOptions": each} for each in ({"type": "container_engine_t"}, {"type": "x", "user": "u"})],
    ),
    "Seccomp": ("p", "seccompProfile.type", [{"seccompProfile": each} for each in ({"type": "Unconfined"}, None)]),
    "Running as Non-root": ("p", "runAsNonRoot", [{"runAsNonRoot": each} for each in (False, None)]),
    "Running as Non-root user": ("cp", "runAsUser", [{"runAsUser": 0}]),
}
RESTRICTED = ("Volume Types", "Privilege Escalation", "Running as Non-root", "Running as Non-root user")
OF_SPEC = {
    "Host Namespaces": ("spec.hostPID", [{"hostPID": True}, {"hostPID": True, "hostIPC": True}]),
    "HostPath Volumes": ("spec.volumes[*].hostPath", [{"volumes": [{"name": "v", "hostPath": {"path": "/x"}}]}]),
    "Volume Types": ("spec.volumes[*].nfs", [{"volumes": [{"name": "v", "nfs": {"path": "/x", "server": "s"}}]}]),
}


def _exclusion(rng):
    control = rng.choice([*CONTROLS, *OF_SPEC, "Host Ports"])
    where = f"spec.{rng.choice(['containers', 'initContainers'])}[*]"
    if control in OF_SPEC:
        by_image, field = False, OF_SPEC[control][0]
    elif control == "Host Ports":
        by_image, field = True, f"{where}.ports[*].hostPort"
    else:
        places, field, _ = CONTROLS[control]
        by_image = rng.choice("cp" if control in ("Seccomp", "Running as Non-root") else places) == "c"
        field = f"{where if by_image else 'spec'}.securityContext.{field}"
    values = rng.choice(
        [["*"], ["true", "0", "80", "Un*"], ["SYS_ADMIN"], ["SYS_*", "NET_*", "/x", "x"], ["false", "nil"]]
    )
    narrow = {"restrictedField": field, "values": values} if rng.random() < 0.5 else {}
    return {"controlName": control, **({"images": [rng.choice(["*", "a*", "b"])]} if by_image else {}), **narrow}


def _pod(rng):
    containers = [{"name": name, "image": name, "securityContext": dict(SAFE)} for name in "ab"[: rng.randint(1, 2)]]
    spec = {"securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}}
    for control in rng.sample([*CONTROLS, *OF_SPEC, "port", "probe", "windows"], rng.choice([1, 1, 1, 2])):
        if control in CONTROLS:
            places, _, settings = CONTROLS[control]
            holder = rng.choice(containers) if rng.choice(places) == "c" else spec
            changed = holder["securityContext"] | rng.choice(settings)
            holder["securityContext"] = {key: value for key, value in changed.items() if value is not None}
        elif control in OF_SPEC:
            spec |= rng.choice(OF_SPEC[control][1])
        elif control == "windows":
            spec["os"], containers[0]["securityContext"] = {"name": "windows"}, {}
        else:
            probe = {"livenessProbe": {"tcpSocket": {"host": "h", "port": 1}}}
            rng.choice(containers).update(
                {"ports": [{"containerPort": 1, "hostPort": 80}]} if control == "port" else probe
            )
    if len(containers) > 1 and rng.random() < 0.5:
        spec["initContainers"] = [containers.pop()]
    return {**spec, "containers": containers}


def pod_security(rng, size):
    policies, exceptions = [], []
    for n in range(size // 2):
        level, version = (
            rng.choice(["baseline", "baseline", "restricted", "restricted", "privileged"]),
            f"v1.{rng.randint(19, 32)}",
        )
        standard = {"level": level, "version": rng.choice([version, "latest"])}
        standard["exclude"] = [_exclusion(rng) for _ in range(rng.randint(0, 8))]
        if level == "baseline":
            # Kyverno refuses to exclude from the baseline what is not in it.
            standard["exclude"] = [each for each in standard["exclude"] if each["controlName"] not in RESTRICTED]
        policies.append(policy(rule({"podSecurity": standard}, ["Pod"]), name=f"p{n}"))
        if rng.random() < 0.3:
            exceptions.append(exception(f"p{n}", name=f"e{n}", podSecurity=[_exclusion(rng) for _ in range(6)]))
    resources = [workload(rng.choice(["Pod", "Pod", "Deployment", "CronJob"]), _pod(rng), f"w{n}") for n in range(60)]
    return {"policies": policies, "resources": resources, "exceptions": exceptions}


def features(rng=None, size=None):
    """Not generated: the rules of features.yaml."""
    listed = read_file(Path(__file__).with_name("features.yaml"))[0].value
    shown = [deny(condition(f"is {text}", "NotEquals", "x"), message=f"is {text}") for text in listed["texts"]]
    policies = _policies(shown)
    for name, fields in listed["rules"].items():
        metadata, spec, then = (fields.pop(key, {}) for key in ("metadata", "spec", "then"))
        rules = [rule(name=name, **fields), *([rule(name="then", **then)] if then else [])]
        policies.append(policy(*rules, name=name, **metadata, **spec))
    return {"policies": policies, "resources": listed["resources"], "messages": True}
