"""Context entries. Each is loaded when an expression first mentions it, and sees only the entries before it."""

from collections.abc import Sequence

from webhook.base.data import JSON, Object
from webhook.documents.place import Place
from webhook.engine.lookups import ApiCall, CallFailed, Source
from webhook.expr.errors import EvaluationError
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS, Unavailable
from webhook.kyverno.variables.api_paths import ApiPath
from webhook.kyverno.variables.rule_state import RuleState
from webhook.kyverno.variables.scalars import merged, to_json, to_text
from webhook.kyverno.variables.scope import LazyName, NameScope
from webhook.kyverno.variables.templates import Evaluate, ValueTemplate, bare_query


def declare(entries: Sequence[model.Entry], scope: NameScope, place: Place) -> NameScope:
    """The scope with the names of these context entries added."""
    for index, entry in enumerate(entries):
        sorts = (entry.variable, entry.config_map, entry.api_call, entry.global_reference)
        if not entry.name or sum(sort is not None for sort in sorts) != 1:
            raise place.at(index).error("a context entry needs a name and one of variable, configMap and apiCall")
        if not entry.global_reference:
            scope = scope.with_name(_name(entry, scope, place.at(index)))
    return scope


def _name(entry: model.Entry, scope: NameScope, place: Place) -> LazyName:
    outer, scope.needs.reads = scope.needs.reads, set()
    if entry.variable:
        evaluate = _variable(entry.variable, scope, place.at("variable"))
    elif entry.config_map:
        evaluate = _config_map(entry.config_map, scope, place.at("configMap"))
    elif entry.api_call:
        evaluate = _api_call(entry.api_call, scope, place.at("apiCall"))
    reads = frozenset(scope.needs.reads)
    scope.needs.reads |= outer
    name, depth, fetched = entry.name, scope.depth, entry.variable is None
    # An entry of the rule may speak of `element`, since it is not loaded until a `foreach` uses it.
    follows = not depth and any(str(path[0]).startswith("element") for path in reads if path)

    def load(state: RuleState, root: Object) -> None:
        if fetched and not state.host.looks_up:
            return
        home = state if follows else state.at_depth(depth)
        if evaluate not in home.loaded:
            try:
                home.loaded[evaluate] = evaluate(home)
            except FAULTS as error:
                sort = Unavailable if isinstance(error, Unavailable | CallFailed) else EvaluationError
                raise sort(f"failed to load the context entry {name}: {error}") from None
        root[name] = merged(root.get(name), home.loaded[evaluate]) if fetched else home.loaded[evaluate]

    return LazyName(name, load, reads, constant=not fetched and not reads)


def _variable(variable: model.Variable, scope: NameScope, place: Place) -> Evaluate:
    given = variable.value is not None
    if not given and not variable.jmes_path:
        raise place.error("a variable needs a value or a jmesPath")
    value, default = (
        ValueTemplate(variable.value, scope, place.at("value")),
        ValueTemplate(variable.default, scope, place.at("default")),
    )
    query = bare_query(variable.jmes_path, scope, place.at("jmesPath"), given) if variable.jmes_path else None

    def evaluate(state: RuleState) -> JSON:
        nested = query.fill(state) if query else None
        fallback, result = default.evaluate(state), value.evaluate(state)
        if query:
            try:
                result = query.evaluate(state, result, nested) if given else query.evaluate(state, values=nested)
            except FAULTS:
                if fallback is None:
                    raise
                result = fallback
        if result is None and (given or fallback is None):
            raise EvaluationError("its value is null")
        return fallback if result is None else result

    return evaluate


def _config_map(reference: model.ConfigMap, scope: NameScope, place: Place) -> Evaluate:
    if not reference.name or not reference.namespace:
        raise place.error("a configMap needs a name and a namespace")
    name, namespace = (ValueTemplate(getattr(reference, key), scope, place.at(key)) for key in ("name", "namespace"))
    watched = scope.namespace or (namespace.skeleton if namespace.constant else "")
    source = Source("", "ConfigMap", watched, name.skeleton if name.constant else "")
    scope.needs.sources.add(source)

    def evaluate(state: RuleState) -> JSON:
        found_in = to_text(namespace.evaluate(state)) or "default"
        if scope.namespace not in ("", found_in):
            raise Unavailable(f"a Policy may read only ConfigMaps of its own namespace, {scope.namespace}")
        wanted = to_text(name.evaluate(state))
        found = state.request.lookups.get(source, found_in, wanted)
        if found is None:
            raise Unavailable(f"there is no ConfigMap {found_in}/{wanted}")
        return {"data": found.get("data"), "metadata": found.get("metadata")}

    return evaluate


def _api_call(call: model.Call, scope: NameScope, place: Place) -> Evaluate:
    path = ApiPath(call.url_path, scope, place.at("urlPath"))
    scope.needs.confidential |= path.may_reach_secrets
    data = ValueTemplate({datum.key: datum.value for datum in call.data}, scope, place.at("data"))
    default = ValueTemplate(call.default, scope, place.at("default"))
    query = bare_query(call.jmes_path, scope, place.at("jmesPath"), detached=True) if call.jmes_path else None

    def evaluate(state: RuleState) -> JSON:
        body = to_json(data.evaluate(state)) if call.method == "POST" else ""
        try:
            response = state.request.lookups.call(ApiCall(path.evaluate(state), call.method, body))
        except CallFailed:
            if call.default is None:
                raise
            return default.evaluate(state)
        return query.evaluate(state, response) if query else response

    return evaluate
