"""Asking deployers for their entry points, given the objects that have been built so far."""

from collections.abc import Sequence
from typing import Final

from webhook.base.data import JSON, dig
from webhook.base.errors import InputError
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository import argo, flux
from webhook.manifests.repository.graph import unfollowed
from webhook.manifests.repository.graph.builds import Builds
from webhook.manifests.repository.graph.lookups import DeployedObject, NodeLookups, Question
from webhook.manifests.repository.graph.node import Node
from webhook.manifests.repository.model import EntryPoint, Follow

FOLLOWERS: Final[dict[tuple[str, str], Follow]] = {**flux.FOLLOWERS, **argo.FOLLOWERS, **unfollowed.FOLLOWERS}
_READ: Final = (
    *((key,) for key in ("data", "stringData")),
    *(("spec", key) for key in ("url", "ignore", "include", "chart", "version", "valuesFiles", "encryptedData")),
)


class Asking:
    """One deployer: what it asks for, and what it looked up to get there. It is the `Deployed` of its follower."""

    def __init__(self, node: Node, deployer: Manifest, follow: Follow, builds: Builds, lookups: NodeLookups) -> None:
        self.repository, self.options = builds.repository, builds.options
        self.node, self.deployer, self._follow, self._lookups = node, deployer, follow, lookups
        self._answers: dict[Question, list[DeployedObject]] = {}
        self._results: Sequence[EntryPoint | InputError] | None = None

    @property
    def consulted(self) -> list[DeployedObject]:
        return [each for answer in self._answers.values() for each in answer]

    def results(self, lookups: NodeLookups) -> Sequence[EntryPoint | InputError]:
        """Follows the deployer, unless the look-ups still give every answer that it got the last time."""
        self._lookups = lookups
        if self._results is None or any(self._is_outdated(question) for question in self._answers):
            self._answers = {}
            try:
                self._results = self._follow(self.deployer, self)
            except InputError as error:
                self._results = [error]
        return self._results

    def find(self, group: str, kind: str, namespace: str, name: str) -> Manifest | None:
        found = self._ask((group, kind, namespace, name))
        return found[0] if found and all(_content(each) == _content(found[0]) for each in found[1:]) else None

    def has(self, group: str, kind: str, namespace: str, name: str) -> bool:
        return bool(self._ask((group, kind, namespace, name)))

    def of_kind(self, group: str, kind: str) -> list[Manifest]:
        return self._ask((group, kind, "", None))

    def _ask(self, question: Question) -> list[Manifest]:
        if question not in self._answers:
            self._answers[question] = self._lookups.answer(self.node, question)
        return [each.manifest for each in self._answers[question]]

    def _is_outdated(self, question: Question) -> bool:
        now, before = self._lookups.answer(self.node, question), self._answers[question]
        return [id(each.manifest) for each in now] != [id(each.manifest) for each in before]


def _content(manifest: Manifest) -> list[JSON]:
    """What a deployer reads in an object, as it is written."""
    return [dig(manifest.document.value, path) for path in _READ]
