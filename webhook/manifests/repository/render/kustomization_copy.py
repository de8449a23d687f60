"""The copy of a kustomization that kustomize is given.

It is written from Admit's own parse, and every path in it is that of a checked copy. So kustomize finds no address,
link, chart or plugin, and its own restriction to a kustomization's folder can stay on.
"""

import copy
import os
from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON, Object, Path, children, dig
from webhook.documents import Chunk, decode
from webhook.documents.files import KUSTOMIZATIONS
from webhook.documents.place import Place
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.files.tree import is_within
from webhook.manifests.repository.model import Output
from webhook.manifests.repository.packages.fields import BASES, GENERATORS, PLUGINS
from webhook.manifests.repository.packages.kustomization import Kustomization, Reference, kustomization_file
from webhook.manifests.repository.render import plugins
from webhook.manifests.repository.render.bounds import Bounds
from webhook.manifests.repository.render.failures import kustomize_failure
from webhook.manifests.repository.render.fetch import Unrendered, fetch_file, fetch_resource
from webhook.manifests.repository.render.helm import template
from webhook.manifests.repository.render.inflation import Inflation, inflations
from webhook.manifests.repository.render.marks import MARK, mark_generator, marked
from webhook.manifests.repository.render.programs import ProgramError, installed
from webhook.manifests.repository.render.workspace import Workspace, as_yaml, last_name

MAX_DEPTH: Final = 50
#: kustomize builds a base again each time that it is included.
MAX_INCLUSIONS: Final = 10_000
#: By this annotation, kustomize 5.8 knows to leave an object's namespace to helm.
FROM_HELM: Final = "internal.config.kubernetes.io/helm-generated"
_HELM_FIELDS: Final = ("helmCharts", "helmGlobals", "helmChartInflationGenerator")
_HELP: Final = "install one, or render elsewhere and pipe the result in: kustomize build FOLDER | admit check -"


class _Visit(Struct):
    """A kustomization that is being copied."""

    kustomization: Kustomization
    bounds: Bounds
    #: Of the copy.
    folder: str
    #: Its own or else the nearest above, for charts that name none.
    namespace: str
    #: The real folders from the entry point down to this one.
    trail: tuple[str, ...]
    #: The copies of what its charts give.
    inflated: list[str] = []


class KustomizationCopier:
    """Copies one kustomization and all that it reaches."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._unrendered = Unrendered()
        #: For a base and the namespace that it inherits: its copy, and how many inclusions that stands for.
        self._copies: dict[tuple[str, str], tuple[str, int]] = {}
        self._inclusions = 0
        #: The value of each copy, by its folder.
        self.written: dict[str, Object] = {}
        #: False once it is clear that some object will have no mark.
        self.marks_all = True
        #: The outputs of `helmCharts`, by the folder of their kustomization.
        self.inflated: dict[str, list[Output]] = {}

    def build(self, folder: str, file: str) -> str:
        """kustomize's output for a copy. `file` is blamed if kustomize names no other."""
        self._unrendered.raise_any()
        program = installed(["kustomize", "kubectl"], file, _HELP)
        try:
            return self._workspace.run([program, "build" if program == "kustomize" else "kustomize", folder])
        except ProgramError as error:
            raise kustomize_failure(error, file, self._workspace) from None

    def copy(
        self, kustomization: Kustomization, bounds: Bounds, above: _Visit | None = None, extra: Sequence[str] = ()
    ) -> str:
        """The folder of a new copy. `extra` are other copies for it to include."""
        namespace = str(kustomization.value.get("namespace") or (above.namespace if above else ""))
        trail = (*(above.trail if above else ()), bounds.real[kustomization.folder])
        visit = _Visit(kustomization, bounds, self._new_folder(bounds.source(kustomization.folder)), namespace, trail)
        value = {key: copy.deepcopy(each) for key, each in kustomization.value.items() if key not in _HELM_FIELDS}
        self.marks_all &= not value.get("generators")
        for field in GENERATORS.values():
            for _, generator in children(value.get(field)):
                mark_generator(generator, self._workspace.name_for(bounds.source(kustomization.file)))
                if field == "secretGenerator":
                    self._workspace.secrets.values.append(dig(generator, ("literals",)))
        for reference in kustomization.references:
            with self._unrendered.noted(), bounds.blaming():
                _replace(value, reference.path, self._copy_of(reference, visit))
        for path, text in plugins.inline_configurations(kustomization):
            with self._unrendered.noted(), bounds.blaming():
                _replace(value, path, self._configurations(text, kustomization.file, kustomization.place(*path), visit))
        for inflation in inflations(kustomization):
            self._inflate(inflation, visit)
        added = [os.path.relpath(folder, visit.folder) for folder in (*extra, *visit.inflated)]
        # kustomize refuses an empty kustomization, which one that had only helm's fields must not become.
        emptied = kustomization.value and not value
        if type(resources := value.get("resources") or []) is list and (added or emptied):
            value["resources"] = resources + added
        self.write(visit.folder, value)
        return visit.folder

    def copy_chunks(self, chunks: list[Chunk], source: str, **fields: JSON) -> str:
        """The folder of a new kustomization of rendered objects. Each keeps its file as its origin."""
        folder, texts = self._new_folder(source), dict[str, list[str]]()
        for chunk in chunks:
            texts.setdefault(chunk.file, []).append(chunk.text)
        resources = [self._objects(folder, "---\n".join(each).encode(), file) for file, each in texts.items()]
        self.write(folder, {"resources": resources, **fields})
        return folder

    def write(self, folder: str, value: Object) -> None:
        self.written[folder] = value
        self._workspace.unwritten[os.path.join(folder, KUSTOMIZATIONS[0])] = as_yaml(value)

    def _objects(self, folder: str, data: bytes, source: str) -> str:
        """The name of a new copy of a file of objects."""
        self._workspace.secrets.manifests.append(data)
        name, text = self._workspace.name_for(source), decode(data)
        with_marks = marked(text, name)
        self.marks_all &= with_marks is not None
        self._workspace.unwritten[os.path.join(folder, name)] = (with_marks or text).encode()
        return name

    def _new_folder(self, source: str) -> str:
        # It keeps its last name, which a ValueAddTransformer can put into objects.
        return os.path.join(self._workspace.folder, self._workspace.name_for(source) + ".d", last_name(source))

    def _copy_of(self, reference: Reference, visit: _Visit) -> str:
        """What stands for a reference in the copy."""
        field, bounds, path = reference.path[0], visit.bounds, reference.target
        if field not in (*BASES, *PLUGINS):
            return self._file(reference, visit)
        data = None
        if not path:
            fetched = fetch_resource(reference, bounds, self._workspace.options)
            data, (path, bounds) = (fetched, ("", bounds)) if isinstance(fetched, bytes) else (None, fetched)
        if os.path.isdir(path):
            base = self._base(path, reference.place, bounds, visit)
            if field in BASES:
                return os.path.relpath(base, visit.folder)
            data, path = self._built_configurations(base, visit), ""
        elif data is None:
            data = bounds.read(path, reference.place)
        source = bounds.source(path or visit.kustomization.file)
        if field in PLUGINS:
            return self._configurations(data, source, reference.place, visit)
        return self._objects(visit.folder, data, source)

    def _file(self, reference: Reference, visit: _Visit, secret: bool = False) -> str:
        data, secrets = self._content(reference, visit.bounds), self._workspace.secrets
        if secret or reference.path[0] == "secretGenerator":
            secrets.values.append(decode(data))
        else:
            secrets.manifests.append(data)
        if not (reference.key or {"env", "envs"}.intersection(reference.path)):
            data = decode(data).encode()  # In UTF-8 with plain line ends, as Admit reads every other file.
        name = self._workspace.put(
            visit.folder, data, visit.bounds.source(reference.target or visit.kustomization.file)
        )
        return f"{reference.key}={name}" if reference.key else name

    def _content(self, reference: Reference, bounds: Bounds) -> bytes:
        if reference.target:
            return bounds.read(reference.target, reference.place)
        return fetch_file(reference, self._workspace.options)

    def _base(self, folder: str, place: Place, bounds: Bounds, visit: _Visit) -> str:
        bounds.check(folder, place)
        real = bounds.real[folder]
        if real in visit.trail:
            raise mistake(place, f"{folder} includes itself", "kustomizations may not form a cycle")
        if any(is_within(each, real) for each in visit.trail):
            raise mistake(place, f"{folder} holds a kustomization that includes it", "kustomize takes that for a cycle")
        if len(visit.trail) >= MAX_DEPTH:
            raise mistake(place, f"kustomizations are nested more than {MAX_DEPTH} deep")
        if known := self._copies.get((real, visit.namespace)):
            self._inclusions += known[1]
        else:
            if not kustomization_file(folder):
                raise mistake(place, f"{folder} has no kustomization file", "add one, or list the folder's files")
            before, self._inclusions = self._inclusions, self._inclusions + 1
            with bounds.blaming():
                base = self.copy(bounds.kustomization(folder), bounds, visit)
            known = self._copies[real, visit.namespace] = base, self._inclusions - before
        if self._inclusions > MAX_INCLUSIONS:
            raise mistake(place, f"one build includes kustomizations more than {MAX_INCLUSIONS:,} times")
        return known[0]

    def _built_configurations(self, base: str, visit: _Visit) -> bytes:
        """What a folder of configurations gives. Its patches can change their paths, so it is built before the rest."""
        folder = self._new_folder(visit.kustomization.folder)
        keep = _annotator("config.kubernetes.io/local-config", "false")
        self.write(folder, {"resources": [os.path.relpath(base, folder)], "transformers": [keep]})
        return self.build(folder, visit.kustomization.file).encode()

    def _configurations(self, data: bytes | str, file: str, asked: Place, visit: _Visit) -> str:
        values = []
        for configuration in plugins.read_configurations(data, file, visit.kustomization):
            plugins.check_built_in(configuration, asked)
            value = copy.deepcopy(configuration.value)
            value.pop(MARK, None)
            if value["kind"] == plugins.INFLATOR:
                self._inflate(Inflation(configuration, ()), visit)
                continue
            self._workspace.secrets.values.append(value.get("literals"))
            for reference in plugins.files_of(configuration):
                _replace(value, reference.path, self._file(reference, visit, value["kind"] == "SecretGenerator"))
            values.append(as_yaml(value))
        return self._workspace.put(visit.folder, b"".join(b"---\n" + each + b"\n" for each in values), file)

    def _inflate(self, inflation: Inflation, visit: _Visit) -> None:
        with self._unrendered.noted(), visit.bounds.blaming():
            contents = [self._content(each, visit.bounds) for each in inflation.values_files]
            build = inflation.build(contents, visit.namespace or self._workspace.options.namespace)
            output = template(build, visit.bounds, self._workspace)
            self.inflated.setdefault(visit.kustomization.folder, []).append(output)
            folder = self.copy_chunks(output.chunks, visit.kustomization.file, transformers=[_annotator(FROM_HELM)])
            visit.inflated.append(folder)


def _annotator(key: str, value: str = "true") -> str:
    """An inline transformer that annotates objects, and unlike `commonAnnotations` not their pod templates."""
    fields = [{"path": "metadata/annotations", "create": True}]
    head = {"apiVersion": "builtin", "kind": "AnnotationsTransformer", "metadata": {"name": "admit"}}
    return as_yaml({**head, "annotations": {key: value}, "fieldSpecs": fields}).decode()


def _replace(value: JSON, path: Path, new: str) -> None:
    dig(value, path[:-1])[path[-1]] = new
