"""Who made a request: the service account in the name, and the roles that bindings give."""

from collections.abc import Callable, Sequence
from typing import Final

from webhook.base.data import Object, dig
from webhook.engine.lookups import Source
from webhook.engine.request import Request
from webhook.kube.glob import compile_globs
from webhook.kyverno.model import Subject
from webhook.kyverno.test_values import TestValues

BINDINGS: Final = tuple(Source("rbac.authorization.k8s.io", kind) for kind in ("RoleBinding", "ClusterRoleBinding"))
#: The fields of a request by a user whom no policy names, and who has no roles.
STRANGER: Final[Object] = {"userInfo": {"username": "kyverno:kyverno-invalid-user", "groups": ["kyverno:invalidgroup"]}}
_PREFIX: Final = "system:serviceaccount:"


def service_account(username: str) -> Object:
    parts = username[len(_PREFIX) :].split(":")
    namespace, name = parts[:2] if len(parts) > 1 else ("", "")
    return {"serviceAccountName": name, "serviceAccountNamespace": namespace}


def roles_of(request: Request) -> dict[str, list[str]]:
    """The user's `roles`, each as `namespace:name`, and `clusterRoles`."""
    lookups = request.lookups
    if request.fields is STRANGER:
        return {"roles": [], "clusterRoles": []}
    if type(lookups) is TestValues:
        return {key: lookups.user.get(key) or [] for key in ("roles", "clusterRoles")}
    if "kyverno roles" not in request.memo:
        user = request.fields.get("userInfo") or {}
        username = user.get("username", "")
        mine = {("User", username), *(("Group", group) for group in user.get("groups") or ())}
        found: dict[str, set[str]] = {"roles": set(), "clusterRoles": set()}
        for binding in (binding for source in BINDINGS for binding in lookups.objects(source)):
            namespace = dig(binding, ("metadata", "namespace")) or ""
            if any(_identity(subject, namespace) in mine for subject in binding.get("subjects") or ()):
                name = dig(binding, ("roleRef", "name"))
                if dig(binding, ("roleRef", "kind")) == "Role":
                    found["roles"].add(f"{namespace}:{name}")
                else:
                    found["clusterRoles"].add(str(name))
        request.memo["kyverno roles"] = {key: sorted(names) for key, names in found.items()}
    return request.memo["kyverno roles"]  # type: ignore[no-any-return]


def _identity(subject: Object, namespace: str) -> tuple[str, str]:
    if subject.get("kind") == "ServiceAccount":
        return "User", f"{_PREFIX}{subject.get('namespace') or namespace}:{subject.get('name')}"
    return subject.get("kind", ""), subject.get("name", "")


def compile_subjects(subjects: Sequence[Subject]) -> Callable[[Request], bool]:
    identities = [_identity({"kind": each.kind, "name": each.name}, each.namespace) for each in subjects]
    is_user, is_group = (compile_globs(name for kind, name in identities if kind == sort) for sort in ("User", "Group"))

    def matches(request: Request) -> bool:
        user = request.fields.get("userInfo") or {}
        return is_user(user.get("username", "")) or any(map(is_group, user.get("groups") or ()))

    return matches
