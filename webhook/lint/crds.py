"""The CustomResourceDefinitions that give lint the schemas of custom kinds."""

from collections.abc import Iterator, Sequence

from webhook.base.data import Object
from webhook.base.errors import InputError
from webhook.documents import read_bytes, read_file
from webhook.kube.kinds import NAMESPACED
from webhook.loading.classify import type_of
from webhook.policy.compile import CompiledPolicy


def needs_crds(policies: Sequence[CompiledPolicy]) -> bool:
    """Whether the policies match or look up a kind that is not built in."""
    rules = [rule for policy in policies for rule, _ in policy.rules]
    kinds = [(each.group, each.kind) for rule in rules for each in rule.scope.kinds]
    kinds += [(each.group, each.kind) for rule in rules for each in rule.sources]
    return any(kind != "*" and (group, kind) not in NAMESPACED for group, kind in kinds)


def read_crds(paths: Sequence[str]) -> list[Object]:
    """The CustomResourceDefinitions that `--crd` names. Raises `InputError` if the paths hold none."""
    if not paths:
        return []
    from webhook.manifests import load_objects  # Slow to import, and seldom needed.

    found = [each.value for each in load_objects(paths) if each.value["kind"] == "CustomResourceDefinition"]
    if not found:
        raise InputError(f"no CustomResourceDefinition in {', '.join(paths)}")
    return found


def crds_in(files: Sequence[str]) -> Iterator[Object]:
    """The CustomResourceDefinitions that stand among policies and tests."""
    for file in files:
        try:
            # NUL is dropped so that UTF-16 matches too.
            if b"CustomResourceDefinition" in read_bytes(file).replace(b"\0", b""):
                items = (item for document in read_file(file) for item in document.items())
                yield from (each.value for each in items if type_of(each)[1] == "CustomResourceDefinition")
        except InputError:
            continue  # Reading the policies has reported it.
