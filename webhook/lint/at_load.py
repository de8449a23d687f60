"""Lint as policy files load: a misspelling keeps them from loading, and any other error is a warning."""

import os
from collections.abc import Sequence

from msgspec import structs

from webhook.base.data import Object
from webhook.base.errors import Problem, raise_all
from webhook.documents import find_files
from webhook.lint.crds import crds_in, needs_crds
from webhook.lint.notes import how_to_ignore
from webhook.lint.policies import lint_policy
from webhook.lint.spelling import Misspelling
from webhook.lint.types.catalog import Catalog
from webhook.loading.loaded import Linted, as_written
from webhook.policy.bundled import PREFIX
from webhook.policy.compile import CompiledPolicy


def lint_at_load(
    policies: Sequence[CompiledPolicy], names: Sequence[str], linted: Linted | None = None
) -> list[Problem]:
    """The warnings to show for the policies that `-p` gave with `names`. Raises `InputError` for misspellings.

    `linted` is brought up to date, and spares the next call the policies that have not changed.
    """
    linted = {} if linted is None else linted
    crds = _crds_at(names) if needs_crds(policies) else []
    catalog, schemas = Catalog(crds), repr(crds)
    found: Linted = {}
    for policy in policies:
        layers = (as_written(place.document) for _, place in policy.definition.layers)
        key = (policy.definition.name, schemas, *layers)
        found[key] = linted[key] if key in linted else _errors_of(policy, catalog)
    linted.clear()
    linted.update(found)
    errors = dict.fromkeys(error for each in found.values() for error in each)
    raise_all(_with_way_out(each) for each in errors if isinstance(each, Misspelling))
    return [structs.replace(each, level="warning") for each in errors]


def _crds_at(names: Sequence[str]) -> list[Object]:
    files = find_files([name for name in names if not name.startswith(PREFIX)])
    return [*crds_in([*filter(os.path.isfile, files)])]  # A pipe cannot be read a second time.


def _errors_of(policy: CompiledPolicy, catalog: Catalog) -> list[Problem]:
    try:
        return [note for note in lint_policy(policy, catalog) if note.level == "error"]
    except Exception as error:  # A fault in lint is none in the policy. Its text could quote a param.
        message = f'policy "{policy.definition.name}" is loaded without lint, which failed with {type(error).__name__}'
        document = policy.definition.layers[-1][1].document
        return [Problem(message, file=document.file, line=document.line)]


def _with_way_out(note: Problem) -> Problem:
    help = note.help if note.help.endswith("?") else f"{note.help}."
    return structs.replace(note, help=f"{help} If it is right as written, {how_to_ignore(note)}")
