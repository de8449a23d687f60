"""Who made a request: the service account in the name, and the roles that bindings give."""

from collections.abc import Callable, Sequence
from typing import Final

from webhook.base.data import Object, dig
from webhook.engine.lookups import Source
from webhook.engine.request import Request
from webhook.kube.selectors import compile_user_test
from webhook.kyverno.model import Subject

BINDINGS: Final = tuple(Source("rbac.authorization.k8s.io", kind) for kind in ("RoleBinding", "ClusterRoleBinding"))
_PREFIX: Final = "system:serviceaccount:"


def service_account(username: str) -> Object:
    parts = username[len(_PREFIX) :].split(":")
    namespace, name = parts[:2] if len(parts) > 1 else ("", "")
    return {"serviceAccountName": name, "serviceAccountNamespace": namespace}


def roles_of(request: Request) -> dict[str, list[str]]:
    """The user's `roles`, each as `namespace:name`, and `clusterRoles`."""
    if "kyverno roles" not in request.memo:
        user = request.field("userInfo") or {}
        username = user.get("username", "")
        mine = {("User", username), *(("Group", group) for group in user.get("groups") or ())}
        found: dict[str, set[str]] = {"roles": set(), "clusterRoles": set()}
        for binding in (binding for source in BINDINGS for binding in request.lookups.objects(source)):
            namespace = dig(binding, ("metadata", "namespace")) or ""
            if any(_identity(subject, namespace) in mine for subject in binding.get("subjects") or ()):
                name = dig(binding, ("roleRef", "name"))
                if dig(binding, ("roleRef", "kind")) == "Role":
                    found["roles"].add(f"{namespace}:{name}" if namespace else str(name))
                else:
                    found["clusterRoles"].add(str(name))
        request.memo["kyverno roles"] = {key: sorted(names) for key, names in found.items()}
    return request.memo["kyverno roles"]  # type: ignore[no-any-return]


def _identity(subject: Object, namespace: str) -> tuple[str, str]:
    """The kind and the name of a subject, with a ServiceAccount as the User that it authenticates as."""
    if subject.get("kind") == "ServiceAccount":
        return "User", f"{_PREFIX}{subject.get('namespace') or namespace}:{subject.get('name')}"
    return subject.get("kind", ""), subject.get("name", "")


def compile_subjects(subjects: Sequence[Subject]) -> Callable[[Request], bool]:
    """A test of whether the request's user is one of the subjects, whose names may be globs."""
    identities = [_identity({"kind": each.kind, "name": each.name}, each.namespace) for each in subjects]
    users, groups = ([name for kind, name in identities if kind == sort] for sort in ("User", "Group"))
    matches = compile_user_test(users, groups)
    return lambda request: matches(request.field("userInfo") or {})
