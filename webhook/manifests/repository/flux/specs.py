"""The fields of Flux's objects that decide what is deployed. All others are passed over."""

from typing import Literal, TypeAlias

from msgspec import Struct, field

from webhook.base.data import Object

#: Flux wants a string, but substitution drops the quotes around a variable.
Scalar: TypeAlias = str | int | float | bool


class _Model(Struct, rename="camel"):
    pass


class ObjectReference(_Model):
    name: str
    kind: str = ""
    namespace: str = ""


class DataReference(_Model):
    """An item of `substituteFrom` or `valuesFrom`."""

    kind: Literal["ConfigMap", "Secret"]
    name: str
    optional: bool = False
    values_key: str = "values.yaml"
    target_path: str = ""
    literal: bool = False


class PostBuild(_Model):
    substitute: dict[str, Scalar | None] = {}
    substitute_from: list[DataReference] = []
    substitute_strategy: str = ""


class CommonMetadata(_Model):
    labels: dict[str, Scalar] = {}
    annotations: dict[str, Scalar] = {}


class KustomizeSettings(_Model, kw_only=True):
    """What both a Kustomization and a post-renderer can put into a kustomization."""

    patches: list[Object] = []
    patches_strategic_merge: list[Object] = []
    patches_json6902: list[Object] = []
    images: list[Object] = []


class KustomizationSpec(KustomizeSettings):
    source_ref: ObjectReference
    path: str = ""
    target_namespace: str = ""
    name_prefix: str = ""
    name_suffix: str = ""
    components: list[str] = []
    ignore_missing_components: bool = False
    post_build: PostBuild = field(default_factory=PostBuild)
    common_metadata: CommonMetadata | None = None


class ChartSpec(_Model):
    """The `spec` of a HelmChart, or of a HelmRelease's `chart`."""

    chart: str
    source_ref: ObjectReference
    version: Scalar = ""
    values_file: str = ""
    values_files: list[str] = []
    ignore_missing_values_files: bool = False


class ChartTemplate(_Model):
    spec: ChartSpec


class PostRenderer(_Model):
    kustomize: KustomizeSettings = field(default_factory=KustomizeSettings)


class HelmAction(_Model):
    """A HelmRelease's `install` or `upgrade`."""

    crds: str = ""
    skip_crds: bool = field(default=False, name="skipCRDs")
    disable_hooks: bool = False


class Tests(_Model):
    enable: bool = False


class ReleaseSpec(_Model):
    chart: ChartTemplate | None = None
    chart_ref: ObjectReference | None = None
    release_name: str = ""
    target_namespace: str = ""
    #: A string if it is unknown as a whole.
    values: Object | str = {}
    values_from: list[DataReference] = []
    post_renderers: list[PostRenderer] = []
    common_metadata: CommonMetadata | None = None
    install: HelmAction = field(default_factory=HelmAction)
    upgrade: HelmAction = field(default_factory=HelmAction)
    test: Tests = field(default_factory=Tests)


class Include(_Model):
    repository: ObjectReference
    from_path: str = ""
    to_path: str = ""


class Revision(_Model):
    digest: str = ""
    semver: Scalar = ""
    tag: Scalar = ""


class SourceSpec(_Model):
    """The `spec` of a GitRepository, OCIRepository, HelmRepository or Bucket."""

    url: str = ""
    endpoint: str = ""
    bucket_name: str = ""
    ref: Revision = field(default_factory=Revision)
    ignore: str = ""
    include: list[Include] = []


class AliasedSource(ObjectReference, kw_only=True):
    alias: str


class CopyOperation(_Model):
    origin: str = field(name="from")
    to: str
    exclude: list[str] = []
    strategy: str = "Overwrite"


class GeneratedArtifact(_Model):
    name: str
    copy: list[CopyOperation] = []


class GeneratorSpec(_Model):
    sources: list[AliasedSource] = []
    artifacts: list[GeneratedArtifact] = []
