"""The policies that packages render to, and the policy files that lie beside a kustomization without being in it."""

import contextlib
import os
from collections.abc import Iterable, Sequence

from webhook.base.errors import InputError, Problem
from webhook.documents import Document
from webhook.loading.classify import identity_of
from webhook.loading.found import Found, policies_among, policies_in
from webhook.loading.packages import Package
from webhook.manifests.repository.files.tree import is_within
from webhook.manifests.repository.model import RenderOptions


def render_policies(packages: Sequence[Package], files: Iterable[str], options: RenderOptions | None) -> Found:
    """Those of `files` that are not among the result's `files` are left to be read as they are."""
    found = Found()
    forms: dict[str, list[Document]] = {}
    for package in packages:
        earlier = {name: [*documents] for name, documents in forms.items()}
        for document in _policies_of(package, options or RenderOptions(), found):
            others = earlier.get(name := identity_of(document), [])
            if all(document.value != other.value for other in others):
                found.documents.append(document)
                found.alternatives += [document] if others else []
                forms.setdefault(name, []).append(document)
    included = {file for package in packages for file in package.sources}
    for file in files:
        if (real := os.path.realpath(file)) not in included:
            around = [each for each in packages if not each.is_chart and is_within(file, each.folder)]
            with contextlib.suppress(InputError):  # It is reported when the file is read for its policies.
                if around and (own := policies_in(file)):
                    if is_replaced := all(identity_of(each) in forms for each in own):
                        found.files[real] = True
                    fate = "is left out, as the output has its names" if is_replaced else "is loaded as written"
                    message = f"{around[-1].file} does not include this file, which {fate}"
                    found.warnings.append(Problem(message, file=file, level="warning"))
    return found


def _policies_of(package: Package, options: RenderOptions, found: Found) -> list[Document]:
    """Renders a package if that can make a difference, and notes in `found` the files that are then dealt with."""
    policies, failed, used = [], False, package.templates()
    try:
        if package.may_have_policies() and not package.changes_nothing():
            policies = policies_among(package.render(options))
            # A chart that gives no policies may wrap its policy files in a ConfigMap.
            if policies or not package.is_chart:
                used = package.sources - package.packed()
    except InputError as error:
        found.problems += error.problems
        failed, used = True, package.sources
    for file in used:
        found.files[file] = found.files.get(file, False) or failed or bool(policies)
    return policies
