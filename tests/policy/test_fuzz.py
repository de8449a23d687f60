"""Seeded policies that use the whole language, through every command and the server's decoder: none may hit a bug.

ADMIT_FUZZ_EXAMPLES lengthens the run, and ADMIT_FUZZ_FIRST moves it to other seeds.
"""

import copy
import gc
import json
import os
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.objects import review_of
from webhook.cli import main
from webhook.engine import decide as engine
from webhook.engine.lookups import CallFailed, UnknownError
from webhook.engine.review import read_review
from webhook.expr.budget import FULL_BUDGET
from webhook.expr.errors import EvaluationError
from webhook.loading.load import load
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.policy.expression import FUNCTIONS
from webhook.policy.findings import build
from webhook.server.answer import answer
from webhook.server.router import Router

FIRST, COUNT = int(os.environ.get("ADMIT_FUZZ_FIRST", 0)), int(os.environ.get("ADMIT_FUZZ_EXAMPLES", 120))

#: By type, what a path may be. `POD` stands for the pod and `ITEM` for a forEach binding.
PATHS = {
    "string": [
        *("object.metadata.name", "object.metadata.labels.team", "oldObject.metadata.labels.team", "request.namespace"),
        *("containers[0].image", "request.userInfo.username", "params.text", "POD.spec.containers[-1].name"),
        *("namespaceObject.metadata.name", "settings.data.json", "containers[0].env[0].value", "ITEM.image"),
        *("containers[0].resources.limits.cpu", "ITEM.name", "ITEM.key", 'object.metadata.annotations."a.b/c"'),
    ],
    "number": ["params.count", "POD.spec.securityContext.runAsUser", "containers[0].ports[0].containerPort"],
    "boolean": ["POD.spec.hostNetwork", "ITEM.securityContext.privileged", "request.dryRun"],
    "object": [
        *("object.metadata.labels", "oldObject.metadata.labels", "object", "POD.spec", "containers[0]", "params.map"),
        *("namespaceObject.metadata.labels", "settings.data", "request", "params", "ITEM", "ITEM.resources.limits"),
    ],
    "array": ["containers", "POD.spec.volumes", "containers[].ports[]", "services", "ITEM.env", "params.maps"],
    "array[string]": ["containers[*].image", "params.list", "request.userInfo.groups", "object.metadata.labels.*"],
    "array[number]": ["containers[].ports[].containerPort", "params.numbers"],
    "null": ["object.absent", "params.none"],
}
LITERALS = {
    "string": ["'a'", "''", "'team'", "'*'", "'1Gi'", "'1h'", "'10.0.0.0/8'", "'>=1.0.0'", "'1.2.3'", "'[1]'", "'é'"],
    "number": ["`0`", "`1`", "`-1`", "`2.5`", "`1e308`", "`99999999999999999999`"],
    "boolean": ["`true`", "`false`"],
    "object": ["`{}`", '`{"team": "shop"}`'],
    "array": ["`[]`", '`[{"name": "a"}, null, [1]]`'],
    "array[string]": ["['a', 'shop']"],
    "array[number]": ["`[1, 2]`"],
    "null": ["`null`"],
}
#: In each form `<TYPE>` is an expression of that type, and `<item TYPE>` is one that is applied to an item.
FORMS = {
    "boolean": [
        *("<any> == <any>", "<string> != <string>", "<number> < <number>", "!(<any>)", "<boolean> && <boolean>"),
        *("<boolean> || <boolean>", "!(<array>[?<item boolean>])", "length(<array>[?<item boolean>]) == `0`"),
        *("<array> == `[]`", "<any> != `null`"),
    ],
    "object": ["{app: <any>, team: <string>}", "<object>.{a: <item any>}", "<array>[0]", "(<object> || `{}`)"],
    "array": [
        *("[<any>, <any>]", "<array>[?<item boolean>]", "<array>[*].{a: <item any>, name: name}", "<array>[]"),
        *("<array>[1:]", "<array>[::-1].[<item any>]", "<object>.*", "(<array> || `[]`)", "<array>[?<item any>].env[]"),
    ],
    "array[string]": ["<array>[*].name", "<array>[?<item boolean>].image", "[<string>]", "<array>[].to_string(@)"],
    "string": ["<object>.name", "(<string> || 'a')", "<array[string]>[-1]", "(<object> | <item string>)"],
    "number": ["(<number> || `0`)", "(<array> | length(@))"],
}
ITEM_PATHS = ["@", "name", "image", "key", "value", "env", "resources.limits", "ports[*].containerPort", "a"]
PARAMS = {"text": "shop", "count": 1, "map": {"team": "a"}, "maps": [{"name": "a"}], "list": ["a"], "numbers": [1]}


class Author:
    """Writes one random policy. Types mostly fit, so that evaluation gets far, and sometimes do not."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.variables, self.bindings = {}, []

    def expression(self, wanted, depth, on_item=False):
        pick, chance = self.random.choice, self.random.random
        wanted = pick(list(PATHS) if wanted == "any" or chance() < 0.04 else wanted.split("|"))
        if depth <= 0 or chance() < 0.2:
            return self.atom(wanted, on_item)
        if wanted in FORMS and chance() < 0.45:
            first, *rest = pick(FORMS[wanted]).replace(" < ", " \0 ").split("<")
            for hole, _, text in (part.partition(">") for part in rest):
                inner = self.expression(hole.removeprefix("item "), depth - 1, on_item or hole.startswith("item "))
                first += (f"({inner})" if inner.startswith("!") else inner) + text
            return first.replace("\0", "<")
        base = wanted.partition("[")[0]
        function = pick(
            [f for f in FUNCTIONS.values() if f.name != "root" and (base in f.returns or "any" in f.returns)]
        )
        params = [*function.params, *function.params[-1:] * (function.variadic * pick([0, 1, 2]))]
        arguments = [
            "&" + self.expression("string", depth - 1, True)
            if param == "expref"
            else self.expression(param, depth - 1, on_item)
            for param in params
        ]
        return f"{function.name}({', '.join(arguments)})"

    def atom(self, wanted, on_item):
        pick, chance = self.random.choice, self.random.random
        if chance() < 0.2:
            return pick(LITERALS[wanted])
        if on_item and chance() < 0.7:
            return pick(ITEM_PATHS)
        named = [name for name, kind in self.variables.items() if kind == wanted]
        path = pick(named if named and chance() < 0.6 else PATHS[wanted])
        path = path.replace("POD", "pod").replace("ITEM", pick(self.bindings or ["containers[0]"]))
        return f"root().{path}" if on_item else path

    def rule(self, name):
        chance, rule = self.random.random, {"name": name}
        self.bindings = []
        if chance() < 0.25:
            rule["when"] = self.expression("boolean", 2)
        for binding in ("c", "d")[: self.random.choice([0, 0, 1, 1, 2])]:
            rule.setdefault("forEach", []).append(f"{binding} in {self.expression('array', self.random.randrange(3))}")
            self.bindings.append(binding)
        rule["assert"] = self.expression("boolean", self.random.randint(1, 4))
        for key in ("message", "fix"):
            if chance() < 0.3:
                rule[key] = f"found {{{{ {self.expression('any', 2)} }}}}"
        if chance() < 0.2:
            rule["field"] = self.expression("string|object|array", self.random.choice([0, 0, 0, 1]))
        return rule

    def policy(self):
        data = [{"name": "settings", "kind": "ConfigMap", "namespace": "shop", "objectName": "settings"}]
        spec = {
            "match": {"kinds": ["Workload"]},
            "params": {**PARAMS, "none": None},
            "data": [*data, {"name": "services", "kind": "Service"}],
            "variables": [],
        }
        for name in ("v", "w", "x")[: self.random.randrange(4)]:
            kind = self.random.choice(list(FORMS))
            spec["variables"].append({"name": name, "expression": self.expression(kind, self.random.randrange(4))})
            self.variables[name] = kind
        if self.random.random() < 0.1:
            spec["when"] = self.expression("boolean", 2)
        spec["rules"] = [self.rule(name) for name in ("first", "second")]
        return {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "fuzz"}, "spec": spec}


def manifest(kind, name, api_version="v1", **fields):
    metadata = {"name": name, "namespace": "shop", "labels": {"team": "shop"}, "annotations": {"a.b/c": "1h"}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


APP = {
    "name": "app",
    "image": "registry.example/app:1.2.3",
    "env": [{"name": "A", "value": "2027-01-01T00:00:00Z"}],
    "ports": [{"containerPort": 80}],
    "resources": {"limits": {"cpu": "1"}},
    "securityContext": {"privileged": True},
}
SPEC = {"containers": [APP, {"name": "side", "image": "side"}], "volumes": [{"name": "a", "emptyDir": {}}]}
TEMPLATE = {"metadata": {"labels": {"a": "b"}}, "spec": {**SPEC, "securityContext": {"runAsUser": 0}}}
POD = manifest("Pod", "web", spec=SPEC)
DEPLOYMENT = manifest(
    "Deployment", "web", "apps/v1", spec={"selector": {"matchLabels": {"a": "b"}}, "template": TEMPLATE}
)
CLUSTER = [
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"team": "shop"}}},
    manifest("ConfigMap", "settings", data={"json": '{"name": [1]}'}),
    manifest("Service", "web", spec={"ports": [{"port": 80}]}),
]
JINJA = """\
apiVersion: v1
kind: Pod
metadata:
  name: "{{ name }}"
  labels:
    team: shop
    {{ key }}: a
spec:
  volumes: {{ volumes }}
  containers:
    - name: app
      image: "registry.example/{{ image }}"
      env: [{name: A, value: "{{ value }}"}]
      resources: {{ resources }}
{% if side %}
    - name: side
      image: side
{% endif %}
"""


def earlier(obj):
    old = copy.deepcopy(obj)
    old["metadata"]["labels"] = {"team": "old", "tier": "a"}
    return old


@pytest.fixture
def bugs(tmp_path, monkeypatch):
    """Writes the inputs, and gives the list of exceptions that became an `error` though no data explains them."""
    monkeypatch.chdir(tmp_path)
    files = {"new.json": [POD, DEPLOYMENT], "old.json": [earlier(POD), earlier(DEPLOYMENT)], "cluster.json": CLUSTER}
    for name, items in files.items():
        Path(name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    Path("pod.yaml.j2").write_text(JINJA)
    found, describe = [], engine.describe_error

    def noting(error):
        if not isinstance(error, EvaluationError | CallFailed | UnknownError | ValueError):
            found.append(error)
        return describe(error)

    for module in (engine, build):
        monkeypatch.setattr(module, "describe_error", noting)
    return found


def admit(command):
    try:
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)
    finally:
        gc.unfreeze()
        gc.enable()


def serve_update():
    review = review_of(POD, "shop")
    review["request"] |= {"operation": "UPDATE", "oldObject": earlier(POD)}
    router, sent = Router(load(["policy.json"]).policies), read_review(json.dumps(review).encode())
    route = router.route(sent)
    request = route.request(sent, OfflineLookups(CLUSTER, complete=True), FULL_BUDGET)
    answer("1", engine.decide(router.policies, request, route.plan).findings, "enforce")


def exercise(policy):
    """The results of the policy's rules, which are none if it is refused at load."""
    Path("policy.json").write_text(json.dumps(policy))
    if admit("lint policy.json").exit_code == 2:
        return set()
    results = set()
    known = "--cluster cluster.json --user dev --group a"
    for arguments in (f"{known} new.json pod.yaml.j2", f"{known} --old old.json new.json", "new.json"):
        done = admit(f"check -p policy.json --explain -v -o json {arguments}")
        assert done.exit_code in (0, 1, 3), done.stderr
        results |= {result for result, count in json.loads(done.stdout)["summary"].items() if count}
    serve_update()
    return results


@pytest.mark.slow
def test_no_policy_hits_a_bug(bugs):
    outcomes = []
    for seed in range(FIRST, FIRST + COUNT):
        policy = Author(seed).policy()
        try:
            outcomes.append(exercise(policy))
            if bugs:
                raise bugs[0]
        except BaseException as error:
            error.add_note(f"seed {seed}: {json.dumps(policy)}")
            raise
    assert sum(map(bool, outcomes)) > COUNT / 2
    assert set().union(*outcomes) >= {"pass", "fail", "error", "unknown"}


def test_the_policies_call_every_function():
    text = json.dumps([Author(seed).policy() for seed in range(300)])
    assert [name for name in FUNCTIONS if f"{name}(" not in text] == []


@pytest.mark.parametrize(("labels", "status"), [({"app": "web", "team": "shop"}, 0), ({"app": "web"}, 1)])
def test_a_map_of_a_plain_and_a_computed_value(bugs, labels, status):
    wanted = "{app: object.metadata.name, team: to_lower(request.namespace)}"
    rule = {"name": "labels", "assert": f"label_match({wanted}, object.metadata.labels)"}
    spec = {"match": {"kinds": ["Pod"]}, "rules": [rule]}
    Path("policy.json").write_text(json.dumps({**Author(0).policy(), "spec": spec}))
    Path("pod.json").write_text(json.dumps({**POD, "metadata": {**POD["metadata"], "labels": labels}}))
    assert admit("check -p policy.json pod.json").exit_code == status
    assert not bugs
