"""The Test, Values and UserInfo documents of `cli.kyverno.io/v1alpha1`, and how Go decodes them."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar

from msgspec import Struct, field, inspect

from webhook.base.data import JSON
from webhook.documents import Document
from webhook.documents.place import Place
from webhook.kyverno.support import without_unset
from webhook.kyverno.variables.scalars import to_text


class Model(Struct, rename="camel", forbid_unknown_fields=True):
    pass


class FileHeader(Model, kw_only=True):
    """The header of a values or a user file. Real files misspell the kind, and Kyverno takes them."""

    api_version: str = ""
    kind: str = ""
    metadata: Any = None


class ResourceValues(Model):
    name: str = ""
    values: dict[str, Any] = {}


class RuleValues(ResourceValues):
    foreach_values: dict[str, list[Any]] = {}


class PolicyValues(Model):
    name: str = ""
    resources: list[ResourceValues] = []
    rules: list[RuleValues] = []


class NamespaceLabels(Struct):
    name: str = ""
    labels: dict[str, str] = {}


class Namespace(Struct):
    metadata: NamespaceLabels = field(default_factory=NamespaceLabels)


class ApiResource(Struct):
    name: str = ""
    group: str = ""
    version: str = ""
    kind: str = ""


class Subresource(Model):
    subresource: ApiResource
    parent_resource: ApiResource


class Values(FileHeader):
    global_values: dict[str, Any] = {}
    policies: list[PolicyValues] = []
    namespace_selector: list[NamespaceLabels] = []
    namespaces: list[Namespace] = []
    subresources: list[Subresource] = []


class User(Model, omit_defaults=True):
    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class UserInfo(FileHeader):
    roles: list[str] = []
    cluster_roles: list[str] = []
    user_info: User = field(default_factory=User)


class ResourceSpec(Model):
    name: str
    group: str = ""
    version: str = ""
    kind: str = ""
    namespace: str = ""
    subresource: str = ""


class Expectation(Model):
    policy: str
    result: Literal["pass", "fail", "skip", "warn", "error"]
    rule: str = ""
    kind: str = ""
    resources: list[str] | None = None
    resource_specs: list[ResourceSpec] = []
    patched_resources: str = ""
    #: The name that older versions of Kyverno gave to `patchedResources`.
    patched_resource: str = ""
    # The rest goes with sorts of policy that Admit refuses. Such a row fails, and says so.
    generated_resource: str = ""
    clone_source_resource: str = ""
    is_validating_admission_policy: bool = False
    is_mutating_admission_policy: bool = False
    is_validating_policy: bool = False
    is_mutating_policy: bool = False
    is_generating_policy: bool = False
    is_deleting_policy: bool = False
    is_image_validating_policy: bool = False


class Test(Model):
    api_version: str
    kind: str
    metadata: dict[str, Any] = {}
    policies: list[str] = []
    resources: list[str] = []
    exceptions: list[str] = []
    variables: str = ""
    userinfo: str = ""
    values: Values | None = None
    results: list[Expectation] = []
    # Not run: a test that has any of these gets a failing row that names it.
    checks: Any = None
    cluster_resources: Any = None
    target_resources: Any = None
    param_resources: Any = None
    json_payload: Any = None
    context: Any = None


NOT_RUN = ("checks", "clusterResources", "targetResources", "paramResources", "jsonPayload", "context")


_T = TypeVar("_T")
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def decode(document: Document, model: type[_T]) -> _T:
    """Convert to a model as Go does: a key may be in any case, and a scalar may stand for a string."""
    return Place(document).convert(_respelled(without_unset(document.value), _type_info(model)), model)


def _respelled(value: JSON, wanted: Any) -> JSON:
    """A copy of a value with its keys and scalars as the msgspec type `wanted` spells them."""
    kind = type(value)
    match wanted:
        case inspect.UnionType():
            for option in wanted.types:
                value = _respelled(value, option)
        case inspect.StrType() if kind in (bool, int, float):
            return to_text(value)
        case inspect.ListType() if kind is list:
            return [_respelled(item, wanted.item_type) for item in value]
        case inspect.DictType() if kind is dict:
            return {key: _respelled(item, wanted.value_type) for key, item in value.items()}
        case inspect.StructType() if kind is dict:
            known = {each.encode_name.lower(): each for each in wanted.fields}
            pairs = ((known.get(key.lower()), key, item) for key, item in value.items())
            return dict((to.encode_name, _respelled(item, to.type)) if to else (key, item) for to, key, item in pairs)
    return value
