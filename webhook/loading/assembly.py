"""One policy set from files and custom resources, in which a broken resource keeps no other out."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.documents import Document
from webhook.engine.policy_set import PolicySet
from webhook.loading.load import Loaded, compile_documents
from webhook.policy.compile import CompiledPolicy


class Assembly(Struct):
    policies: PolicySet = PolicySet(())
    warnings: list[Problem] = []
    #: By origin, the version of each resource that is in `policies`.
    accepted: dict[str, Document] = {}
    #: By origin, why a resource's latest version is not.
    errors: dict[str, str] = {}
    cache: dict[Document, list[CompiledPolicy]] = {}


def assemble(
    files: Sequence[Document], resources: Mapping[str, Document], before: Assembly, skip_unsupported: bool
) -> Assembly:
    """A resource that does not load falls back to its version in `before`. Raises `InputError` if the files do not.

    `resources` are by origin, which is their `file`. Where two clash, the later one is refused.
    """
    chosen, errors, cache = dict(resources), dict[str, str](), dict(before.cache)

    def attempt(documents: Sequence[Document]) -> Loaded:
        try:
            return compile_documents([*files, *documents], skip_unsupported=skip_unsupported, cache=cache)
        except InputError:
            raise
        except Exception as error:  # Whatever is wrong with one resource, the others must load.
            raise InputError(f"cannot compile: {error!r}") from error

    def find_culprit() -> dict[str, list[Problem]]:
        """For an error that names no resource: the first one with which it appears."""
        attempt([])
        documents = list(chosen.values())
        for count, document in enumerate(documents, 1):
            try:
                attempt(documents[:count])
            except InputError as error:
                return {document.file: error.problems}
        raise InputError("the policies fail to compile only some of the time")

    while True:
        try:
            loaded = attempt(list(chosen.values()))
        except InputError as error:
            blamed: dict[str, list[Problem]] = {}
            for problem in error.problems:
                if problem.file in chosen:
                    blamed.setdefault(problem.file, []).append(problem)
            for key, problems in (blamed or find_culprit()).items():
                errors.setdefault(key, str(InputError(*problems)))
                if before.accepted.get(key, chosen[key]) is chosen[key]:
                    del chosen[key]
                else:
                    chosen[key] = before.accepted[key]
        else:
            used = {document: cache[document] for document in (*files, *chosen.values()) if document in cache}
            return Assembly(loaded.policies, loaded.warnings, chosen, errors, used)
