"""Which of the addresses that deployers name are this repository's.

A fork or a mirror has another address than its deployers name, so a remote's name alone counts, unless the repository
shows that another address has a better claim.
"""

import os
import posixpath
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Final

from msgspec import Struct

from webhook.manifests.repository.files.addresses import address_of, name_of, repository_name
from webhook.manifests.repository.files.mentions import Mentions

#: What `flux bootstrap` calls its namespace, its folder, and the source for the repository that it is run on.
BOOTSTRAP: Final = "flux-system"
#: The help for a source that is not taken for this repository.
CHECK_THERE: Final = "check it in that repository, or `git remote add` its address if it is this one"


class _Claim(Struct):
    """The paths that deployers take from one address."""

    #: Those that exist here, and the absolute paths of the folders that they start at.
    here: set[str] = set()
    starts: set[str] = set()
    has_missing: bool = False

    @property
    def is_refuted(self) -> bool:
        return self.has_missing and not self.here


class Identity:
    """The evidence is the remotes, the deployers in `files()`, and the deployers that have been followed.

    What followers ask about counts only after `reconsider`, so that no answer depends on their order.
    `resolve` is the repository's.
    """

    def __init__(
        self, remotes: Iterable[str], files: Callable[[], list[str]], resolve: Callable[[str, str], str | None]
    ) -> None:
        self.remotes, self._files, self._resolve = frozenset(map(address_of, remotes)), files, resolve
        self._remote_names = set(map(name_of, self.remotes))
        #: Each address that a follower has met, with each path from there and where that leads here.
        self._met: dict[str, set[tuple[str, str | None]]] = {}
        self._weighed: dict[str, set[tuple[str, str | None]]] = {}
        self._answers: dict[tuple[Callable[[str], bool | None], str], bool | None] = {}
        self._addresses: dict[str, str] = {}

    def is_remote(self, url: str) -> bool:
        return self._address(url) in self.remotes

    def is_own(self, url: str) -> bool | None:
        """Whether a git address is taken for this repository's. None if only a path that exists here can tell."""
        return self.is_remote(url) or self._ask(self._has_best_name if self.remotes else self._has_best_paths, url)

    def is_own_bootstrap(self, url: str) -> bool:
        """The same for the address of `flux-system`, which needs no name in common with a remote."""
        return self.is_remote(url) or not self._ask(self._has_rival_remote, url)

    def has_paths_here(self, url: str) -> bool:
        return bool(self._ask(self._has_paths_here, url))

    def is_artifact_of_another(self, url: str, bootstrap: str) -> bool:
        """Whether this repository is deployed from git, and an artifact's address lacks its owner or its name.

        `bootstrap` is the URL of the cluster's `flux-system`, if that is this repository.
        """
        if bootstrap and _is_named_after(address_of(url), address_of(bootstrap)):
            return False
        if any(_is_named_after(address_of(url), each) for each in self.remotes):
            return False
        return bool(bootstrap or self._ask(self._has_rival_remote, ""))

    def defines_as_another(self, source: str) -> bool:
        """Whether files define a GitRepository of this name with the address of another repository."""
        return any(self.is_own(each) is False for each in self._sources.get(source, ()))

    def find(self, url: str, path: str, near: str) -> str | None:
        """Where a path that a deployer takes from an address would lead here, which is noted as evidence."""
        found = self._resolve(path, near)
        self._met[self._address(url)].add((path, found))
        return found

    def reconsider(self) -> bool:
        """Weighs what followers have met. Returns whether that changes an answer, so that they must start again."""
        self._weighed = {address: set(paths) for address, paths in self._met.items()}
        self.__dict__.pop("_claims", None)
        before, self._answers = self._answers, {}
        return any(question(address) != answer for (question, address), answer in before.items())

    def _address(self, url: str) -> str:
        if url not in self._addresses:
            self._addresses[url] = address_of(url)
            self._met.setdefault(self._addresses[url], set())
        return self._addresses[url]

    def _ask(self, question: Callable[[str], bool | None], url: str) -> bool | None:
        key = question, url and self._address(url)
        if key not in self._answers:
            self._answers[key] = question(key[1])
        return self._answers[key]

    def _has_best_name(self, address: str) -> bool:
        """A namesake of a remote yields to that remote, to `flux-system`, and to any other that could be meant."""
        name = name_of(address)
        if name not in self._remote_names:
            return False
        rivals = self._named(lambda each: each != address and name_of(each) == name)
        if not rivals or rivals & self.remotes:
            return not rivals
        bootstraps = self._sources.get(BOOTSTRAP, set())
        on_any_host = {each.partition("/")[2] for each in self.remotes}

        def rank(each: str) -> tuple[bool, ...]:
            return each in bootstraps, not self._claim(each).is_refuted, each.partition("/")[2] in on_any_host

        return address in bootstraps or all(rank(each) < rank(address) for each in rivals)

    def _has_best_paths(self, address: str) -> bool | None:
        """With no remote, only one of the addresses whose paths start at the same folder can be that folder's."""
        others = self._named(lambda each: each != address)
        if not others or address in (bootstraps := self._sources.get(BOOTSTRAP, set())):
            return None
        starts = self._claim(address).starts

        def is_rival(other: str) -> bool:
            claim = self._claim(other)
            if name_of(other) == name_of(address) and not claim.is_refuted:
                return True
            return any(own.startswith(start) for start in claim.starts for own in starts)

        def rank(each: str) -> tuple[int, ...]:
            claim, name = self._claim(each), name_of(each)
            folders = set(map(repository_name, claim.starts))
            return each in bootstraps, name in folders, any(name in folder for folder in folders), len(claim.here)

        return False if any(rank(each) >= rank(address) for each in filter(is_rival, others)) else None

    def _has_rival_remote(self, address: str) -> bool:
        """Whether a deployer names a remote. If remotes have the name of the address, only those count."""
        namesakes = {each for each in self.remotes if name_of(each) == name_of(address)}
        return bool(self.remotes and self._named((namesakes or self.remotes).__contains__))

    def _has_paths_here(self, address: str) -> bool:
        return bool(self._claim(address).here)

    def _claim(self, address: str) -> _Claim:
        return self._claims.get(address) or _Claim()

    def _named(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """Those of the wanted addresses that deployers name."""
        spelled = set(filter(is_wanted, self._mentions.spelled | self._weighed.keys()))
        return spelled and spelled & self._claims.keys()

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self._files())

    @cached_property
    def _sources(self) -> dict[str, set[str]]:
        """The addresses of the GitRepositories of each name."""
        found: dict[str, set[str]] = {}
        for each in self._mentions.all:
            found.setdefault(each.source, set()).add(each.address)
        return found

    @cached_property
    def _written(self) -> list[tuple[str, str, str | None]]:
        """Each address and path in the files, and where that path leads here."""
        return [(each.address, each.path, self._resolve(each.path, each.file)) for each in self._mentions.all]

    @cached_property
    def _claims(self) -> dict[str, _Claim]:
        claims = {address: _Claim() for address in self._weighed}
        followed = ((address, *each) for address, paths in self._weighed.items() for each in paths)
        for address, path, found in (*self._written, *followed):
            claim = claims.setdefault(address, _Claim())
            # Every repository has a root.
            if name := posixpath.normpath(f"/{path.lstrip('/')}")[1:]:
                if found:
                    claim.here.add(name)
                    claim.starts.add(os.path.abspath(found).removesuffix(name))
                claim.has_missing |= not found
        return claims


def _is_named_after(artifact: str, address: str) -> bool:
    """Whether `ghcr.io/team/fleet/apps` or `team-fleet` has the owner and the name in `github.com/team/fleet`."""
    words = f"-{artifact}-".replace("/", "-").replace(".", "-")
    return all(f"-{each.replace('.', '-')}-" in words for each in address.split("/")[1:][-2:] or [address])
