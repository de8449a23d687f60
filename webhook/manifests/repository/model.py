"""The types that describe a repository: its entry points, how each is built, and what a build gives."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from msgspec import Struct, structs

from webhook.base.data import JSON, Object
from webhook.base.errors import InputError, Problem
from webhook.documents import Chunk, Document
from webhook.documents.place import Place
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.files.tree import Repository

#: The forms of the values of --set and --kube-version.
ASSIGNMENT_FORM = r"^[^=]+="
KUBE_VERSION_FORM = r"^v?[0-9]+\.[0-9]+(\.[0-9]+)?([-+][0-9A-Za-z.+-]+)?$"


class NotRenderedError(InputError):
    """Something is deployed that Admit cannot see, such as a remote chart. Each problem says how to include it."""

    def __init__(self, *problems: Problem | str, path: str = "", missing: str = "") -> None:
        super().__init__(*problems)
        #: The path to suggest for `--exclude`, if that is neither the deployer's file nor its package.
        self.path = path
        #: The path from the root whose absence is the reason, so that it may be what a change has deleted.
        self.missing = missing


class RenderOptions(Struct, frozen=True):
    """The command line's options for builds. `values` and `sets` are only for charts that nothing deploys."""

    namespace: str = "default"
    values: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    api_versions: tuple[str, ...] = ()
    kube_version: str = ""
    fetch: bool = False


class Edit(Struct):
    """A setting that Flux or Argo CD puts into a kustomization."""

    #: A field of a kustomization. If that holds a list, `value` is one more item, and else it replaces the field.
    #: An item of `images` or `replicas` replaces the one with its name.
    field: str
    value: JSON
    written: Place


class Values(Struct):
    """One layer of a chart's values: a map, or one assignment such as `image.tag=2`."""

    value: Object | str
    #: None for the command line.
    written: Place | None = None
    #: For an assignment, the option that gives it to helm. `--values` names a file inside the chart.
    option: str = "--set"


class RemoteChart(Struct, frozen=True):
    #: An http(s) chart repository or an oci:// address, to which `name` is added.
    url: str
    name: str
    #: A version or a range. Empty for the latest.
    version: str = ""

    @property
    def oci_address(self) -> str:
        """Empty for a chart in an http(s) repository."""
        return f"{self.url.rstrip('/')}/{self.name}".rstrip("/") if self.url.startswith("oci://") else ""


class ChartBuild(Struct, kw_only=True):
    #: A folder or a package in the repository, or a chart elsewhere.
    chart: str | RemoteChart
    release: str = "release-name"
    namespace: str = "default"
    #: Weakest first.
    values: Sequence[Values] = ()
    #: False if `values` stand in place of the chart's values.yaml.
    own_values: bool = True
    #: The keys of unknown values that may be false or empty. Their `${NAME}` is neither, so a chart that branches on
    #: one could print what is never deployed, and is not built.
    switches: frozenset[str] = frozenset()
    #: The keys of strings with an unknown part. A chart that compares one may print something else in the cluster.
    partly_known: frozenset[str] = frozenset()
    api_versions: Sequence[str] = ()
    kube_version: str = ""
    with_crds: bool = True
    with_hooks: bool = True
    with_tests: bool = True
    #: Each is a kustomization of the output of the one before.
    post_renderers: Sequence[Sequence[Edit]] = ()
    #: Where the chart is asked for, for messages.
    written: Place | None = None


class KustomizeBuild(Struct, kw_only=True):
    folder: str
    #: For a folder that has no kustomization file: the files and folders that Flux would list in one.
    resources: Sequence[str] | None = None
    edits: Sequence[Edit] = ()


class FilesBuild(Struct):
    """Files that are applied as they are."""

    files: Sequence[str]


Build: TypeAlias = ChartBuild | KustomizeBuild | FilesBuild


def package_of(build: Build) -> str:
    """The folder or packaged chart that a build starts from. Empty for plain files and for a remote chart."""
    if isinstance(build, KustomizeBuild):
        return build.folder
    return build.chart if isinstance(build, ChartBuild) and isinstance(build.chart, str) else ""


def values_files(build: Build) -> list[str]:
    """The files in which a chart's further values are written."""
    layers = build.values if isinstance(build, ChartBuild) else ()
    return [layer.written.document.file for layer in layers if layer.written]


def key_of(build: Build, *, places: bool = True) -> str:
    """The same text for builds with equal settings. With `places`, these must also be written in the same places."""

    def plain(value: object) -> object:
        if isinstance(value, Place):
            return (value.document.file, value.document.line, value.path) if places else None
        if isinstance(value, Struct):
            return type(value).__name__, *map(plain, structs.astuple(value))
        return [*map(plain, value)] if isinstance(value, list | tuple) else value

    return repr(plain(build))


class EntryPoint(Struct, kw_only=True, eq=False):
    """Something that is deployed as a whole."""

    #: For reports: a folder, or the deployer and its name, as in `HelmRelease shop/web`.
    name: str
    build: Build
    #: The deployer: the Flux or Argo CD object that asks for it. None if it is only a folder that nothing includes.
    deployer: Manifest | None = None
    #: For objects that name none. Empty for that of the command line.
    namespace: str = ""
    #: The cluster that the deployer sends it to, if the deployer names one.
    destination: str = ""
    #: Flux's `postBuild`, on the text of one object. It leaves `${NAME}` where that is unknown.
    substitute: Callable[[str], str] | None = None
    #: Values that are unknown were handed to the build as `${NAME}`, and stay unknown where they come out.
    has_unknowns: bool = False
    #: Changes each object in place, last of all, as Flux's `commonMetadata` does.
    amend: Callable[[Object], None] | None = None
    #: Files that decide it although the build does not read them, such as those of a git generator.
    reads: Sequence[str] = ()
    #: Files and folders that the deployer omits on purpose. What lies there is not judged on its own.
    leaves_out: Sequence[str] = ()
    #: Later sources of the same deployer. An object that one of them also has is dropped from this one.
    overridden_by: Sequence["EntryPoint"] = ()
    #: What the deployer gives the build that Admit cannot see. If the build fails without it, this is the reason given.
    unseen: Sequence[Problem] = ()
    #: False if too much is unseen to build it. It still covers its sources.
    buildable: bool = True


#: Turns a document that was parsed from a build's chunk into one that can locate its fields in the repository.
Trace: TypeAlias = Callable[[Chunk, Document], Document]


class Output(Struct):
    """What a build gives."""

    #: One for each object, as the program printed it. They are parsed later, in any process.
    chunks: list[Chunk]
    trace: Trace
    #: Why what is deployed may be something else.
    unseen: Sequence[Problem] = ()


Renderer: TypeAlias = Callable[[Build, Repository, RenderOptions], Output]


class Deployed(Protocol):
    """What a deployer can see: the repository, and the other objects that go to its cluster."""

    repository: Repository
    options: RenderOptions

    def find(self, group: str, kind: str, namespace: str, name: str) -> Manifest | None:
        """One object, unless several differ that could be meant. An object that names no namespace is found in any."""

    def has(self, group: str, kind: str, namespace: str, name: str) -> bool:
        """Whether there is at least one such object."""

    def of_kind(self, group: str, kind: str) -> list[Manifest]:
        """All the objects of a kind."""


#: Gives the entry points that a deployer asks for, and an error for each that cannot be built; or raises one for all.
#: It must have no side effects: if it looked for an object that has not been rendered yet, it is called again later.
Follow: TypeAlias = Callable[[Manifest, Deployed], Sequence[EntryPoint | InputError]]
