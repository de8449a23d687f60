"""A first look at the paths in one repository, which sorts their files and builds nothing."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Final, Literal, TypeAlias

from webhook.base.errors import InputError, Problem
from webhook.documents import decode, read_bytes
from webhook.documents.files import CHART, KUSTOMIZATIONS
from webhook.manifests.gathered import Inputs
from webhook.manifests.pieces import IN_FOLDERS, Piece, cut, name_to_print
from webhook.manifests.repository.files.tree import Repository, is_settings_file

PACKAGED: Final = ".tgz"
_ROOT_FILES: Final = frozenset({CHART, *KUSTOMIZATIONS})
_SUFFIXES: Final = (*IN_FOLDERS, PACKAGED, "kustomization")
#: What lies in these folders of a chart is the chart's own business.
_CHART_FOLDERS: Final = frozenset({"templates", "charts", "crds", "files", "ci", "tests"})
_BOOTSTRAP_FILES: Final = ("gotk-sync.yaml", "gotk-components.yaml")
_DEPLOYER_GROUP: Final = r"(?:fluxcd\.(?:controlplane\.)?io|argoproj\.io|helm\.(?:cattle|crossplane)\.io)\\?/v\d"

#: The nearest package that a folder is in, if any. "part of a chart" is a folder such as its templates/.
_Surrounding: TypeAlias = Literal["", "kustomization", "chart", "part of a chart"]


def mentions_deployer(text: str) -> bool:
    """Whether the text may hold a deployer."""
    return ("fluxcd." in text or "argoproj.io" in text or "helm.c" in text) and bool(re.search(_DEPLOYER_GROUP, text))


class Survey:
    """Sorts the files at `repository.named`, and reads the loose ones. What goes wrong is noted in `inputs`."""

    def __init__(self, repository: Repository, inputs: Inputs, changed: Sequence[str] | None) -> None:
        self.repository, self.inputs = repository, inputs
        self.real = repository.real
        self.changed = None if changed is None else {self.real[path] for path in changed}
        paths = [_standing_for(path) for path in repository.named if not is_settings_file(path)]
        #: What is judged whatever includes it, and must hold objects.
        self.named = set(paths)
        self.kustomizations: list[str] = []
        #: Folders and packages.
        self.charts: list[str] = []
        #: Each folder that Flux was bootstrapped in, and a file that shows it.
        self.bootstraps: dict[str, str] = {}
        #: The files in no kustomization or chart, each with its pieces or with the reason why it has none.
        self.loose: dict[str, list[Piece] | InputError] = {}
        #: Those of them that may hold a deployer.
        self.with_deployers: set[str] = set()
        self.below_kustomizations: list[str] = []
        self._surroundings: dict[str, _Surrounding] = {}
        self._files = [file for path in paths for file in repository.files(path, _SUFFIXES)]
        if len(paths) > 1:
            self._files = self._distinct(self._files)
        for file in self._files:
            self._sort(file)

    @property
    def has_packages(self) -> bool:
        return bool(self.kustomizations or self.charts or self.bootstraps)

    def has_changed(self, file: str) -> bool:
        return self.changed is None or self.real[file] in self.changed

    def add_loose(self, file: str) -> None:
        """Adds a loose file to the inputs, as it is."""
        pieces, inputs = self.loose[file], self.inputs
        if not self.has_changed(file):
            inputs.unjudged += [] if isinstance(pieces, InputError) else pieces
        elif isinstance(pieces, InputError):
            inputs.problems += pieces.problems
        else:
            inputs.pieces += pieces
            if file not in self.named:
                inputs.optional.add(name_to_print(file))

    def is_package_excluded(self, path: str) -> bool:
        """Whether a chart or kustomization is excluded: by its folder or, as one at the root must be, by its file."""
        is_excluded = self.repository.is_excluded
        own = (os.path.join(path, name) for name in _ROOT_FILES)
        return is_excluded(path) or any(is_excluded(file) and os.path.isfile(file) for file in own)

    def exclude(self, path: str) -> None:
        self.inputs.excluded.append(name_to_print(path))

    def _distinct(self, files: list[str]) -> list[str]:
        """Each file once, by the name that was given for it if there is one."""
        by_real: dict[str, str] = {}
        for file in files:
            if self.real[file] not in by_real or file in self.named:
                by_real[self.real[file]] = file
        return [*by_real.values()]

    def _sort(self, file: str) -> None:
        folder, _, name = file.rpartition("/")
        is_named = file in self.named
        within = "" if is_named else self._surrounding(folder)
        if within == "part of a chart":
            return
        if not is_named and self._leads_outside(file):
            return
        if name in _ROOT_FILES:
            packages = self.charts if name == CHART else self.kustomizations
            if packages[-1:] != [folder or "."]:
                packages.append(folder or ".")
            return
        if name.endswith(PACKAGED):
            self.charts.append(file)
            return
        if not is_named and name in _BOOTSTRAP_FILES and os.path.basename(folder) == "flux-system":
            self.bootstraps[os.path.dirname(folder) or "."] = file
        if self.repository.is_excluded(file):
            if self.has_changed(file) and within != "chart":
                self.exclude(file)
        elif within == "kustomization":
            self.below_kustomizations.append(file)
        else:
            self._read(file, only_deployers=within == "chart")

    def _leads_outside(self, file: str) -> bool:
        repository = self.repository
        if not (repository.in_git and os.path.islink(file)) or repository.contains(file):
            return False
        if self.has_changed(file) and not repository.is_excluded(file):
            help = "to check what it leads to, name that on the command line; or leave it out with --exclude"
            problem = Problem("this link leads out of the repository", help, name_to_print(file))
            self.inputs.not_rendered.append(problem)
        return True

    def _read(self, file: str, only_deployers: bool) -> None:
        try:
            text = decode(read_bytes(file))
            if mentions_deployer(text):
                self.with_deployers.add(file)
            elif only_deployers:
                return
            self.loose[file] = cut(text, name_to_print(file))
        except InputError as error:
            self.loose[file] = error

    def _surrounding(self, folder: str) -> _Surrounding:
        if folder not in self._surroundings:
            above, _, name = folder.rpartition("/")
            # The working folder, which is "", does not lie above an absolute path or one that leaves it.
            is_top = not folder or name == ".." or folder == f"/{name}"
            outer = "" if is_top else self._surrounding(above)
            names = self._root_files.get(folder, set())
            if outer == "part of a chart" or (
                outer and name in _CHART_FOLDERS and CHART in self._root_files.get(above, ())
            ):
                self._surroundings[folder] = "part of a chart"
            elif names:
                self._surroundings[folder] = "chart" if CHART in names else "kustomization"
            else:
                self._surroundings[folder] = outer
        return self._surroundings[folder]

    @cached_property
    def _root_files(self) -> dict[str, set[str]]:
        """By folder, the names of the files that make it a chart or a kustomization."""
        found: dict[str, set[str]] = {}
        for file in self._files:
            folder, _, name = file.rpartition("/")
            if name in _ROOT_FILES:
                found.setdefault(folder, set()).add(name)
        return found


def _standing_for(path: str) -> str:
    """A Chart.yaml or a kustomization file stands for its folder. A folder gets the name that its files start with."""
    if os.path.basename(path) in _ROOT_FILES and os.path.isfile(path):
        path = os.path.dirname(path) or "."
    return os.path.normpath(path) if os.path.isdir(path) and ".." not in path else path.rstrip("/") or path
