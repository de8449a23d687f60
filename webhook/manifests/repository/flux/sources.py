"""Follows a `sourceRef`, to tell whether it is this repository, another, or an artifact that is copied from them."""

import os
import re
from typing import Final

from webhook.base.errors import Problem
from webhook.base.memo import BoundedCache
from webhook.documents.place import Place
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.files.addresses import address_of, name_of, repository_name
from webhook.manifests.repository.files.identity import BOOTSTRAP, CHECK_THERE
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
        self.identity = deployed.repository.identity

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
        url = spec.url or (spec.bucket_name and f"{spec.endpoint}/{spec.bucket_name}")
        address = f" ({without_credentials(url)})" if url else ""
        elsewhere = self.problem(f"{kind} {name}{address}, which is not known to be this repository", bool(url))
        tree = OwnTree(self.deployed.repository, self.deployer.file, spec.ignore)
        if kind == "GitRepository":
            tree.url = "" if has_unknown(url) else url
            own = self.is_own(name, url) if tree.url else self.may_be_own(name, url)
            if own and tree.url and not self.is_certain(name, url):
                tree.namesake = elsewhere
        else:
            own = False if self.is_other_artifact(name, url) else None
        if own is False:
            return Elsewhere(elsewhere)
        tree.doubt = None if own else elsewhere
        if nested or not (found and spec.include):
            return tree
        copies = [Copy(tree, "", "")]
        for each in spec.include:
            included = self.source(each.repository, found, nested=True)
            copies.append(Copy(included, to_name(each.from_path), to_name(each.to_path or each.repository.name)))
        return Assembly(copies, self.rearranged(found))

    def bootstrap_url(self) -> str:
        """That of the cluster's `flux-system`, if it is known and is this repository."""
        found = self.deployed.find(SOURCES, "GitRepository", BOOTSTRAP, BOOTSTRAP)
        url = field_of(found, "spec", "url") if found else None
        is_known = type(url) is str and url and not has_unknown(url)
        return str(url) if is_known and self.identity.is_own_bootstrap(str(url)) else ""

    def is_certain(self, name: str, url: str) -> bool:
        """Whether a GitRepository is a remote or `flux-system`, and not merely named like this repository."""
        if self.identity.is_remote(url):
            return True
        if bootstrap := self.bootstrap_url():
            return address_of(bootstrap) == address_of(url)
        return name == BOOTSTRAP and self.identity.is_own_bootstrap(url)

    def is_own(self, name: str, url: str) -> bool | None:
        """Whether a GitRepository is this repository. None if nothing tells."""
        if self.is_certain(name, url):
            return True
        bootstrap = self.bootstrap_url()
        if bootstrap and (not self.identity.remotes or repository_name(bootstrap) == repository_name(url)):
            return False
        own = self.identity.is_own(url)
        folder = os.path.abspath(self.deployed.repository.root)
        return True if own is None and repository_name(url) == repository_name(folder) else own

    def may_be_own(self, name: str, url: str) -> bool | None:
        """The same for one that is not among the objects, or whose URL has an unknown part."""
        if name == BOOTSTRAP:
            return True
        if not url:
            return False if self.identity.defines_as_another(name) else None
        names = {*map(name_of, self.identity.remotes), repository_name(self.bootstrap_url())} - {""}
        last = url.rstrip("/").rpartition("/")[2]
        is_plain = not has_unknown(last) and "}" not in last
        return False if names and is_plain and repository_name(last) not in names else None

    def is_other_artifact(self, name: str, url: str) -> bool:
        """Whether an OCIRepository or a Bucket is not made from this repository, whatever paths they share."""
        if name == BOOTSTRAP or not url or has_unknown(url):
            return False
        return self.identity.is_artifact_of_another(url, self.bootstrap_url())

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

    def problem(self, source: str, has_address: bool = False) -> Problem:
        help = CHECK_THERE if has_address else _CHECK_THERE
        return self.place.problem(f"{title_of(self.deployer)} comes from {source}", help)

    def rearranged(self, maker: Manifest) -> Problem:
        message = f"{title_of(self.deployer)} needs files that {title_of(maker)} merges or rearranges"
        return self.place.problem(message, "keep them as they are laid out in the repository")
