"""Changing a loaded set's exception resources without loading the rest again. No other document depends on them."""

from collections.abc import Collection, Mapping

from msgspec import structs

from webhook.documents import Document
from webhook.engine.exception_index import ExceptionIndex
from webhook.engine.policy_set import PolicySet
from webhook.loading.classify import format_of, is_exception
from webhook.loading.compile import warnings_of
from webhook.loading.loaded import DocumentStatus, Loaded
from webhook.policy.exceptions import compile_exception


def exception_status(loaded: Loaded, resource: Document) -> DocumentStatus | None:
    """The status that a resource would have in a set, if it is a sound exception of Admit's whose name no file has."""
    if not is_exception(resource) or format_of(resource) != "admit":
        return None
    try:
        exception, dangling = compile_exception(resource, loaded.policies.by_policy)
    except Exception:  # The full load reports it.
        return None
    if exception.name in loaded.file_exceptions:
        return None
    return DocumentStatus(resource, dangling=dangling, exception=exception)


def with_exceptions_changed(
    loaded: Loaded, resources: Mapping[str, Document], changed: Collection[str], mutation: bool
) -> Loaded | None:
    """What `compile_documents` would give for `resources`, which differ from the set's at the origins in `changed`.

    None unless each change adds, edits or removes a sound exception. Only the full load deals with the others.
    """
    before, accepted = loaded.resource_exceptions, dict(loaded.accepted)
    new: dict[str, DocumentStatus] = {}
    for origin in changed:
        if origin in loaded.errors or (origin in accepted and origin not in before):
            return None
        if origin not in resources:
            del accepted[origin]
        elif status := exception_status(loaded, resources[origin]):
            new[origin], accepted[origin] = status, status.document
        else:
            return None
    known = before | new
    after = {origin: known[origin] for origin in resources if origin in known}
    statuses = [*loaded.statuses[: len(loaded.statuses) - len(before)], *after.values()]
    old = loaded.policies
    index = ExceptionIndex([each.exception for each in statuses if each.exception], old.exception_index)
    policies = PolicySet(old.rules, index, old.embedded_exceptions, old.mutators)
    touched = [*new.values(), *(before[origin] for origin in changed if origin in before)]
    warnings = warnings_of(statuses, mutation) if any(each.dangling for each in touched) else loaded.warnings
    return structs.replace(
        loaded, policies=policies, warnings=warnings, statuses=statuses, accepted=accepted, resource_exceptions=after
    )
