"""Context entries. Each is loaded when an expression first mentions it, and sees only the entries before it."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Final
from urllib.parse import quote, unquote

from msgspec import structs

from webhook.base.data import JSON, Object
from webhook.documents.place import Place
from webhook.engine.lookups import ApiCall, CallFailed, Source
from webhook.expr.errors import EvaluationError
from webhook.expr.reads import Origins, union
from webhook.kyverno import model
from webhook.kyverno.errors import FAULTS, Unavailable
from webhook.kyverno.variables.dialect import FORGAVE, MARKER
from webhook.kyverno.variables.image_data import image_data
from webhook.kyverno.variables.provenance import CALLED, GLOBS, HIDDEN
from webhook.kyverno.variables.scalars import merged, to_json, to_text
from webhook.kyverno.variables.scope import Elements, LazyName, NameScope, RuleState
from webhook.kyverno.variables.templates import Evaluate, ValueTemplate, VariableText, bare_query


def declare(entries: Sequence[model.Entry], scope: NameScope, place: Place) -> NameScope:
    for index, entry in enumerate(entries):
        sorts = (entry.variable, entry.config_map, entry.api_call, entry.image_registry, entry.global_reference)
        if not entry.name or sum(sort is not None for sort in sorts) != 1:
            message = "a context entry needs a name and one of variable, configMap, apiCall and imageRegistry"
            raise place.at(index).error(message)
        if not entry.global_reference:
            scope = structs.replace(scope, names=(*scope.names, _name(entry, scope, place.at(index))))
    return scope


def _name(entry: model.Entry, scope: NameScope, place: Place) -> LazyName:
    outer, scope.needs.reads = scope.needs.reads, set()
    origins: Callable[[Elements], Origins] = partial(_fetched_origins, entry)
    if entry.variable:
        evaluate, origins = _variable(entry.variable, scope, place.at("variable"))
    elif entry.config_map:
        evaluate = _config_map(entry.config_map, scope, place.at("configMap"))
    elif entry.api_call:
        evaluate = _api_call(entry.api_call, scope, place.at("apiCall"))
    elif entry.image_registry:
        evaluate = image_data(entry.image_registry, scope, place.at("imageRegistry"))
    reads = frozenset(scope.needs.reads)
    scope.needs.reads |= outer
    name, depth, fetched = entry.name, scope.depth, entry.variable is None
    # An entry of the rule may speak of `element`, since it is not loaded until a `foreach` uses it.
    follows = not depth and any(str(path[0]).startswith("element") for path in reads if path)

    def load(state: RuleState, root: Object) -> None:
        if fetched and not (state.host.reads_image_data if entry.image_registry else state.host.is_webhook):
            return
        home = state if follows else state.at_depth(depth)
        if evaluate not in home.loaded:
            try:
                home.loaded[evaluate] = evaluate(home)
            except FAULTS as error:
                sort = Unavailable if isinstance(error, Unavailable | CallFailed) else EvaluationError
                raise sort(f"failed to load the context entry {name}: {error}") from None
        root[name] = merged(root.get(name), home.loaded[evaluate]) if fetched else home.loaded[evaluate]

    return LazyName(name, load, reads, constant=not fetched and not reads, origins=cache(origins))


def _fetched_origins(entry: model.Entry, _: Elements) -> Origins:
    if entry.image_registry:
        return Origins.at(HIDDEN)
    return Origins.at(CALLED if entry.api_call and "/configmaps" not in entry.api_call.url_path else GLOBS)


def _variable(
    variable: model.Variable, scope: NameScope, place: Place
) -> tuple[Evaluate, Callable[[Elements], Origins]]:
    given = variable.value is not None
    if not given and not variable.jmes_path:
        raise place.error("a variable needs a value or a jmesPath")
    value = ValueTemplate(variable.value, scope, place.at("value"))
    default = ValueTemplate(variable.default, scope, place.at("default"))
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
                result, state.request.memo[FORGAVE] = fallback, True
        if result is None and (given or fallback is None):
            raise EvaluationError("its value is null")
        return fallback if result is None else result

    def origins(elements: Elements) -> Origins:
        written = value.origins(elements)
        found = query.origins(elements, written if given else None) if query else written
        return union([found, default.origins(elements)])

    return evaluate, origins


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
    path = _ApiPath(call.url_path, scope, place.at("urlPath"))
    scope.needs.calls_api = True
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


_API_VERSION: Final = re.compile(r"[a-z0-9.-]++/v[0-9][a-z0-9]*+").fullmatch
_NAMESPACE: Final = re.compile(r"/(?:api|apis/[^/]++)/[^/]++/namespaces/([^/]++)").match
# Paths that surely lead to something other than Secrets, with \0 for each variable.
_NOT_SECRETS: Final = re.compile(
    r"/(?:apis/|version|api/v1/(?:namespaces(?:/[^/]++)?$|(?:namespaces/[^/]++/)?+(?!secrets|watch)[a-z]++(?:/|$)))"
).match
_TOKEN: Final = re.compile(r"/serviceaccounts/[^/]++/.").search


class _ApiPath:
    """A `urlPath`. Whatever its variables give, it keeps its segments and stays in a Policy's namespace."""

    def __init__(self, text: str, scope: NameScope, place: Place) -> None:
        self._text, self._namespace = VariableText(text.strip(), scope, place), scope.namespace
        free = any(query.constant for query in self._text.variables.values())
        outline = MARKER.sub("\0", self._text.text).partition("?")[0]
        self.may_reach_secrets = (
            not _NOT_SECRETS(outline) or bool(_TOKEN(outline)) or (free and not outline.startswith("/apis/"))
        )

    def evaluate(self, state: RuleState) -> str:
        path = ""
        for position, piece in enumerate(self._text.pieces):
            if position % 2:
                value = to_text(self._text.value_of(piece, state))
                # A variable that opens the path is there to supply its structure.
                piece = value if not path or self._text.variables[piece].constant else _escaped(path, value)
            path += piece
        return self._checked(path)

    def _checked(self, text: str) -> str:
        path, mark, query = text.partition("?")
        path = "/" + path.strip("/")
        segments = [unquote(segment) for segment in path[1:].split("/")]
        if any(segment in ("", ".", "..") or "/" in segment for segment in segments):
            raise Unavailable("the path of an apiCall has an empty or a relative segment")
        if self._namespace and not ((found := _NAMESPACE(path)) and unquote(found[1]) == self._namespace):
            raise Unavailable(f"a Policy may call only paths within its own namespace, {self._namespace}")
        path = "".join("/" + quote(segment, safe=":@", errors="replace") for segment in segments)
        return path + mark + quote(query, safe="%&=,/!():+", errors="replace")


def _escaped(before: str, value: str) -> str:
    """Escape the value of a variable that follows the text `before` in a path."""
    if "?" not in before:
        if before.lstrip("/") == "apis/" and _API_VERSION(value):
            return value
        if "/" in value or (not value and before.endswith("/")):
            raise Unavailable("a variable in the path of an apiCall must give one segment, not none or several")
    return quote(value, safe="", errors="replace")
