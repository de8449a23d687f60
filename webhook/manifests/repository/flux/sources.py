"""Follows a `sourceRef`, to tell whether it is this repository, another, or an artifact that is copied from them."""

import os
import re
from typing import Final

from webhook.base.errors import Problem
from webhook.base.memo import BoundedCache
from webhook.documents.place import Place
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.files.tree import repository_name
from webhook.manifests.repository.flux.objects import (
    SOURCES,
    field_of,
    find_beside,
    has_unknown,
    known,
    metadata_of,
    read_spec,
    spec_place,
    title_of,
)
from webhook.manifests.repository.flux.specs import CopyOperation, GeneratorSpec, ObjectReference, SourceSpec
from webhook.manifests.repository.flux.trees import Assembly, Copy, Elsewhere, OwnTree, SourceTree, to_name
from webhook.manifests.repository.model import Deployed
from webhook.manifests.repository.render.redaction import without_credentials

#: What `flux bootstrap` calls its namespace, its folder, and the source for the repository that it is run on.
BOOTSTRAP: Final = "flux-system"
_KINDS: Final = ("GitRepository", "OCIRepository", "Bucket", "ExternalArtifact", "HelmChart")
_CHECK_THERE: Final = "run admit check where that source's files are"
_FIRST_GLOB: Final = re.compile(r"(?:^|/)(?=[^/]*[*?\[{])")
#: By the id of an ArtifactGenerator, which is kept too so that the id stays its own.
_specs: Final = BoundedCache[int, tuple[Manifest, GeneratorSpec]](1024)


def find_source(reference: ObjectReference, owner: Manifest, place: Place, deployed: Deployed) -> SourceTree:
    """The source that `owner` names at `place`."""
    return _Finder(owner, place, deployed).source(reference, owner)


def _spec_of(generator: Manifest) -> GeneratorSpec:
    """One generator may make the artifacts of thousands of deployers, so it is read once."""
    key = id(generator)
    return (_specs.get(key) or _specs.keep(key, (generator, read_spec(generator, GeneratorSpec))))[1]


class _Finder:
    def __init__(self, deployer: Manifest, place: Place, deployed: Deployed) -> None:
        self.deployer, self.place, self.deployed = deployer, place, deployed

    def source(self, reference: ObjectReference, owner: Manifest, nested: bool = False) -> SourceTree:
        """With `nested`, the source is a part of another, and its own parts are not followed."""
        kind = known(reference.kind or "GitRepository", self.place, "the source's kind")
        name = known(reference.name, self.place, "the source's name")
        if kind not in _KINDS:
            raise self.place.error(f'the source cannot be of kind "{kind}"', f"use one of {', '.join(_KINDS[:4])}")
        if kind == "ExternalArtifact" and not nested:
            return self.artifact(name, reference.namespace or metadata_of(owner, "namespace"))
        if kind in ("ExternalArtifact", "HelmChart"):
            return Elsewhere(self.problem(f"{kind} {name}, whose files only the cluster has"))
        found = find_beside(owner, self.deployed, SOURCES, kind, name, reference.namespace)
        spec = read_spec(found, SourceSpec) if found else SourceSpec()
        own = self.is_own(spec.url) if kind == "GitRepository" else None
        address = f" ({without_credentials(spec.url)})" if spec.url else ""
        elsewhere = self.problem(f"{kind} {name}{address}, which is not known to be this repository")
        if kind == "GitRepository" and name == BOOTSTRAP:
            own = True
        if own is False:
            return Elsewhere(elsewhere)
        tree = OwnTree(self.deployed.repository, self.deployer.file, spec.ignore, None if own else elsewhere)
        if nested or not (found and spec.include):
            return tree
        copies = [Copy(tree, "", "")]
        for each in spec.include:
            included = self.source(each.repository, found, nested=True)
            copies.append(Copy(included, to_name(each.from_path), to_name(each.to_path or each.repository.name)))
        return Assembly(copies, self.rearranged(found))

    def is_own(self, url: str) -> bool | None:
        """Whether a git address is this repository's. None if nothing tells."""
        if not url or has_unknown(url):
            return None
        repository = self.deployed.repository
        if own := repository.is_own_url(url):
            return True
        if bootstrap := self.deployed.find(SOURCES, "GitRepository", BOOTSTRAP, BOOTSTRAP):
            own_url = field_of(bootstrap, "spec", "url")
            if type(own_url) is str and not has_unknown(own_url):
                return repository_name(own_url) == repository_name(url)
        if own is None and repository_name(url) == repository_name(os.path.abspath(repository.root)):
            return True
        return own

    def artifact(self, name: str, namespace: str) -> SourceTree:
        for generator in self.deployed.of_kind("source.extensions.fluxcd.io", "ArtifactGenerator"):
            if namespace and metadata_of(generator, "namespace") not in ("", namespace):
                continue
            spec = _spec_of(generator)
            for index, artifact in enumerate(spec.artifacts):
                if artifact.name == name:
                    place = spec_place(generator).at("artifacts", index, "copy")
                    copies = [self.copy(each, place.at(n), spec, generator) for n, each in enumerate(artifact.copy)]
                    return Assembly(copies, self.rearranged(generator))
        return Elsewhere(self.problem(f"ExternalArtifact {name}, which no ArtifactGenerator here makes"))

    def copy(self, operation: CopyOperation, place: Place, spec: GeneratorSpec, generator: Manifest) -> Copy:
        alias, _, pattern = known(operation.origin, place.at("from"), "the path").removeprefix("@").partition("/")
        target = known(operation.to, place.at("to"), "the path").removeprefix("@artifact")
        reference = next((each for each in spec.sources if each.alias == alias), None)
        if reference is None:
            raise place.at("from").error(f'no source has the alias "{alias}"')
        source = self.source(reference, generator, nested=True)
        if operation.strategy != "Overwrite" or "{" in pattern:
            source = Elsewhere(self.rearranged(generator))
        exclude = "\n".join(operation.exclude)
        origin, *glob = _FIRST_GLOB.split(pattern, maxsplit=1)
        origin = to_name(origin)
        if glob:
            return Copy(source, origin, to_name(target), f"/{glob[0]}", exclude)
        # As with `cp -r`, what is copied into a folder keeps its name.
        found = self.deployed.repository.resolve(origin, self.deployer.file)
        into = target.endswith("/") or not target or os.path.isdir(found or "")
        return Copy(source, origin, to_name(target, os.path.basename(origin) if into else ""), "", exclude)

    def problem(self, source: str) -> Problem:
        return self.place.problem(f"{title_of(self.deployer)} comes from {source}", _CHECK_THERE)

    def rearranged(self, maker: Manifest) -> Problem:
        message = f"{title_of(self.deployer)} needs files that {title_of(maker)} merges or rearranges"
        return self.place.problem(message, "keep them as they are laid out in the repository")
