"""Context entries. Each is loaded when an expression first mentions it, and sees only the entries before it."""

from collections.abc import Sequence

from webhook.base.data import JSON, Object, Path
from webhook.engine.lookups import ApiCall, CallFailed, Source
from webhook.expr.errors import EvaluationError
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS, Invalid, Unavailable
from webhook.kyverno.rule_state import RuleState
from webhook.kyverno.test_values import TestValues, merged
from webhook.kyverno.variables.api_paths import ApiPath
from webhook.kyverno.variables.scalars import to_json, to_text
from webhook.kyverno.variables.scope import Name, Scope
from webhook.kyverno.variables.templates import Evaluate, Template, bare_query


def declare(entries: Sequence[model.Entry], scope: Scope, at: Path) -> Scope:
    for index, entry in enumerate(entries):
        sorts = (entry.variable, entry.config_map, entry.api_call, entry.global_reference)
        if not entry.name or sum(sort is not None for sort in sorts) != 1:
            raise Invalid((*at, index), "a context entry needs a name and one of variable, configMap and apiCall")
        if not entry.global_reference:
            scope = scope.with_name(_name(entry, scope, (*at, index)))
    return scope


def _name(entry: model.Entry, scope: Scope, at: Path) -> Name:
    outer, scope.needs.reads = scope.needs.reads, set()
    if entry.variable:
        evaluate = _variable(entry.variable, scope, (*at, "variable"))
    elif entry.config_map:
        evaluate = _config_map(entry.config_map, scope, (*at, "configMap"))
    elif entry.api_call:
        evaluate = _api_call(entry.api_call, scope, (*at, "apiCall"))
    reads = frozenset(scope.needs.reads)
    scope.needs.reads |= outer
    name, depth, fetched = entry.name, scope.depth, entry.variable is None
    # An entry of the rule may speak of `element`, since it is not loaded until a `foreach` uses it.
    follows = not depth and any(str(path[0]).startswith("element") for path in reads if path)

    def load(frame: RuleState, root: Object) -> None:
        if fetched and type(frame.request.lookups) is TestValues:
            return
        home = frame if follows else frame.at_depth(depth)
        if evaluate not in home.loaded:
            try:
                home.loaded[evaluate] = evaluate(home)
            except FAULTS as error:
                sort = Unavailable if isinstance(error, Unavailable | CallFailed) else EvaluationError
                raise sort(f"failed to load the context entry {name}: {error}") from None
        root[name] = merged(root.get(name), home.loaded[evaluate]) if fetched else home.loaded[evaluate]

    return Name(name, load, reads, constant=not fetched and not reads)


def _variable(variable: model.Variable, scope: Scope, at: Path) -> Evaluate:
    given = variable.value is not None
    if not given and not variable.jmes_path:
        raise Invalid(at, "a variable needs a value or a jmesPath")
    value, default = (
        Template(variable.value, scope, (*at, "value")),
        Template(variable.default, scope, (*at, "default")),
    )
    query = bare_query(variable.jmes_path, scope, (*at, "jmesPath"), given) if variable.jmes_path else None

    def evaluate(frame: RuleState) -> JSON:
        holes = query.fill(frame) if query else None
        fallback, result = default.evaluate(frame), value.evaluate(frame)
        if query:
            try:
                result = query.evaluate(frame, result, holes) if given else query.evaluate(frame, values=holes)
            except FAULTS:
                if fallback is None:
                    raise
                result = fallback
        if result is None and (given or fallback is None):
            raise EvaluationError("its value is null")
        return fallback if result is None else result

    return evaluate


def _config_map(reference: model.ConfigMap, scope: Scope, at: Path) -> Evaluate:
    if not reference.name or not reference.namespace:
        raise Invalid(at, "a configMap needs a name and a namespace")
    name, namespace = (Template(getattr(reference, key), scope, (*at, key)) for key in ("name", "namespace"))
    watched = scope.namespace or (namespace.skeleton if namespace.constant else "")
    source = Source("", "ConfigMap", watched, name.skeleton if name.constant else "")
    scope.needs.sources.add(source)

    def evaluate(frame: RuleState) -> JSON:
        place = to_text(namespace.evaluate(frame)) or "default"
        if scope.namespace not in ("", place):
            raise Unavailable(f"a Policy may read only ConfigMaps of its own namespace, {scope.namespace}")
        wanted = to_text(name.evaluate(frame))
        found = frame.request.lookups.get(source, place, wanted)
        if found is None:
            raise Unavailable(f"there is no ConfigMap {place}/{wanted}")
        return {"data": found.get("data"), "metadata": found.get("metadata")}

    return evaluate


def _api_call(call: model.Call, scope: Scope, at: Path) -> Evaluate:
    path = ApiPath(call.url_path, scope, (*at, "urlPath"))
    scope.needs.confidential |= path.may_reach_secrets
    data = Template({datum.key: datum.value for datum in call.data}, scope, (*at, "data"))
    default = Template(call.default, scope, (*at, "default"))
    query = bare_query(call.jmes_path, scope, (*at, "jmesPath"), detached=True) if call.jmes_path else None

    def evaluate(frame: RuleState) -> JSON:
        body = to_json(data.evaluate(frame)) if call.method == "POST" else ""
        try:
            response = frame.request.lookups.call(ApiCall(path.evaluate(frame), call.method, body))
        except CallFailed:
            if call.default is None:
                raise
            return default.evaluate(frame)
        return query.evaluate(frame, response) if query else response

    return evaluate
