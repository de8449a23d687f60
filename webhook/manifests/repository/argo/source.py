"""One source of an Application, and where its paths lead in the repository."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Final

from msgspec import Struct

from webhook.base.data import without_unknowns
from webhook.base.errors import InputError
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.files.identity import CHECK_THERE
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import NotRenderedError
from webhook.manifests.repository.render.redaction import without_credentials

#: The name and the address of the cluster that Argo CD runs in.
OWN_CLUSTER: Final = "in-cluster"
OWN_SERVER: Final = "https://kubernetes.default.svc"
#: The fields without which nothing is known of a source.
ADDRESS_KEYS: Final = ("repoURL", "path", "chart", "ref")
_USUAL_REVISIONS: Final = ("", "HEAD", "main", "master")
#: Stands for the commit, which does not exist until the working tree is committed.
_COMMIT: Final = "f" * 40
_VARIABLE: Final = re.compile(r"\$(?:\{(\w+)\}|(\w+)|\$)", re.ASCII)


class Address(Struct, rename={"url": "repoURL", "revision": "targetRevision"}):
    """The fields that say where a source is."""

    url: str
    revision: str = ""
    path: str = ""
    chart: str = ""
    ref: str = ""


class Application(Struct):
    """What the sources of one Application share."""

    name: str
    #: The destination's.
    namespace: str
    #: The sources that have a `ref`, by that name.
    refs: dict[str, AppSource]
    repository: Repository
    #: The file of the Application, or of its ApplicationSet.
    file: str
    #: Raises `NotRenderedError` for a field whose value is not known.
    vet: Callable[[AppField], None]


class AppSource(Struct):
    field: AppField
    address: Address
    application: Application

    @classmethod
    def of(cls, field: AppField, application: Application) -> AppSource:
        return cls(field, field.holding(without_unknowns(field.value)).convert(Address), application)

    @property
    def is_only_ref(self) -> bool:
        """Whether it deploys nothing, and is there for its value files."""
        return bool(self.address.ref) and not (self.address.path or self.address.chart)

    def find(self, path: str) -> str | None:
        """Where a path from the root of the source's repository leads. None if that is another, or has no such path."""
        identity = self.application.repository.identity
        found = identity.find(self.address.url, path, self.application.file)
        return None if identity.is_own(self.address.url) is False else found

    @property
    def is_here(self) -> bool:
        """Whether anything shows that the source is this repository, so that a file which is not here is not there."""
        identity = self.application.repository.identity
        own = identity.is_own(self.address.url)
        return identity.has_paths_here(self.address.url) if own is None else own

    def missing(self, path: str, written: AppField) -> InputError:
        """The error for a path that `find` did not find. It is a mistake only if it surely should be here."""
        url, revision = without_credentials(self.address.url), self.address.revision
        identity = self.application.repository.identity
        if identity.is_own(self.address.url) is False:
            return written.not_rendered(f"{url} {path} is not known to be in this repository", CHECK_THERE)
        if not identity.is_remote(self.address.url):
            error = written.not_rendered(f"{url} {path} is not in this repository", "check it in that repository")
            return NotRenderedError(*error.problems, missing=path)
        if revision not in _USUAL_REVISIONS:
            return written.not_rendered(f'"{path}" is not in this commit', f"check it in a checkout of {revision}")
        return written.place.error(f'"{path}" is not in the repository', "paths start at the repository's root")

    def inside(self, path: str) -> bool:
        """Whether a path exists, and stays in the repository."""
        return os.path.exists(path) and self.application.repository.contains(path)

    def with_environment(self, text: str) -> str:
        """Text with Argo CD's build environment filled in. Any other variable is empty, and `$$` is `$`."""
        if "$" not in text:
            return text
        variables = {
            "ARGOCD_APP_NAME": self.application.name,
            "ARGOCD_APP_NAMESPACE": self.application.namespace,
            "ARGOCD_APP_REVISION": _COMMIT,
            "ARGOCD_APP_REVISION_SHORT": _COMMIT[:7],
            "ARGOCD_APP_REVISION_SHORT_8": _COMMIT[:8],
            "ARGOCD_APP_SOURCE_PATH": self.address.path,
            "ARGOCD_APP_SOURCE_REPO_URL": self.address.url,
            "ARGOCD_APP_SOURCE_TARGET_REVISION": self.address.revision,
        }
        return _VARIABLE.sub(lambda found: "$" if found[0] == "$$" else variables.get(found[1] or found[2], ""), text)
