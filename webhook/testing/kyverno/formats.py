"""The Test, Values and UserInfo documents of `cli.kyverno.io/v1alpha1`."""

from typing import Any, Literal

from msgspec import Struct, field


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
    # The rest goes with sorts of policy that Admit refuses. Such a row fails, and says so.
    patched_resources: str = ""
    patched_resource: str = ""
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
