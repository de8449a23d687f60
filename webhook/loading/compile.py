"""The one loader: from documents in either format to a policy set, with a status for each document."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from msgspec import structs

from webhook.base.data import Object
from webhook.base.errors import Problem, raise_all
from webhook.documents import Document
from webhook.engine.exception_index import ExceptionIndex
from webhook.engine.policy_set import PolicySet
from webhook.kyverno.host import WEBHOOK, WEBHOOK_WITHOUT_MUTATION, Host
from webhook.loading.bases import FindBase
from webhook.loading.loaded import DocumentStatus, Loaded
from webhook.loading.loader import Loader
from webhook.policy.compile import CompiledPolicy
from webhook.policy.dangling import summarized

MUTATION_IS_OFF: Final = "it asks for mutation, which is off, so it only validates; set mutation.enabled, or --mutate"


def compile_documents(
    documents: Iterable[Document],
    *,
    resources: Mapping[str, Document] | None = None,
    last_good: Mapping[str, Document] | None = None,
    skip_unsupported: bool = False,
    params: Mapping[str, Object] | None = None,
    cache: dict[Document, list[CompiledPolicy]] | None = None,
    files_stand_alone: bool = False,
    find_base: FindBase | None = None,
    mutation: bool = True,
    earlier: Loaded | None = None,
) -> Loaded:
    """Compile `documents`, which load whole or not at all. Raises `InputError` with every mistake in them.

    `resources` are a cluster's, by origin and oldest first. One that does not load, or that clashes with an earlier
    document, keeps no other out: its version in `last_good` stands in if that loads, and `Loaded.errors` says why.

    `params` replace those of the named policies. `cache` keeps compiled policies from one call to the next, and
    the exceptions of an `earlier` set are compiled again only if they or the rules that they name have changed,
    and its Kyverno policies only if they or their exceptions have.

    `extends` can name a document or a resource, but with `files_stand_alone` a document cannot extend a resource.
    Failing those, `find_base` is asked. What it gives is compiled, but is not in the set.

    Without `mutation`, Kyverno's mutate rules are unsupported, and a policy that asks for its remedies gets a warning.
    """
    loader = Loader(resources, last_good or {}, skip_unsupported, params or {}, {} if cache is None else cache)
    loader.files_stand_alone, loader.find_base = files_stand_alone, find_base
    loader.host = WEBHOOK if mutation else WEBHOOK_WITHOUT_MUTATION
    if earlier:
        loader.earlier = {each.document: each for each in earlier.statuses}
        loader.earlier_by_policy = earlier.policies.by_policy
    statuses = loader.run(documents)
    unsupported = [problem for status in statuses for problem in status.unsupported]
    problems = [problem for status in statuses for problem in status.problems]
    if unsupported and not skip_unsupported:
        problems += [*unsupported, Problem("some rules cannot run", "--skip-unsupported loads the rest")]
    raise_all([*problems, *(problem for status in statuses for problem in status.clashes)])
    index = earlier.policies.exception_index if earlier else None
    policies = PolicySet(
        (rule for status in statuses for rule in status.rules),
        ExceptionIndex((status.exception for status in statuses if status.exception), index),
        (exception.describe() for exception in loader.kyverno_exceptions),
        (mutator for status in statuses for mutator in status.mutators),
    )
    loaded = Loaded(policies, warnings_of(statuses, mutation), statuses, loader.errors, loader.accepted, loader.orphans)
    for status in statuses:
        if status.exception and loader.accepted.get(status.document.file) is status.document:
            loaded.resource_exceptions[status.document.file] = status
        elif status.exception:
            loaded.file_exceptions.add(status.exception.name)
    return loaded


def warnings_of(statuses: Sequence[DocumentStatus], mutation: bool) -> list[Problem]:
    warnings = [problem for status in statuses for problem in status.unsupported]
    warnings += [problem for status in statuses for problem in status.dangling]
    if not mutation:
        asking = {rule.policy: status.document for status in statuses for rule in status.rules if rule.mutates}
        warnings += [Problem(f'policy "{p.name}": {MUTATION_IS_OFF}', file=each.file) for p, each in asking.items()]
    return summarized(structs.replace(each, level="warning") for each in warnings)


def compile_each(documents: Iterable[Document], host: Host = WEBHOOK) -> list[DocumentStatus]:
    """The status of every document, however many are broken. Policies come before Admit's exceptions."""
    return Loader(host=host).run(documents)
