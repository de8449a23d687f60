"""Small kustomizations and charts, and what Admit and the real programs make of them."""

import os
import subprocess
from pathlib import Path

from webhook.documents import Document, dump_yaml, read_documents
from webhook.documents.place import Place
from webhook.manifests.repository.files.tree import Repository
from webhook.manifests.repository.model import KustomizeBuild, RenderOptions
from webhook.manifests.repository.render import render

#: Stands for a deployer's field.
WRITTEN = Place(read_documents("spec:\n  chart: x\n", "release.yaml")[0], ("spec", "chart"))
#: A template that shows what helm was given.
SHOW = """apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name | lower }}
data:
  namespace: {{ .Release.Namespace }}
  values: {{ omit .Values "global" | toJson | quote }}
"""


def write(files, folder="."):
    """Writes text, bytes and values, and makes a link of each `Path`."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(content if isinstance(content, str) else dump_yaml(content))


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def chart(folder, files=None, **metadata):
    """The files of a chart that is named after its folder."""
    metadata = {"apiVersion": "v2", "name": os.path.basename(folder), "version": "1.0.0", **metadata}
    files = {"Chart.yaml": metadata, "values.yaml": "a: 1\n", "templates/show.yaml": SHOW, **(files or {})}
    return {f"{folder}/{name}": content for name, content in files.items()}


def rendered(build, root=".", **options):
    """Each object of a build or a kustomization's folder, as a document of the file that it is named after."""
    build = KustomizeBuild(folder=build) if isinstance(build, str) else build
    chunks = render(build, Repository(root), RenderOptions(**options)).chunks
    return [Document(each.value, chunk.file) for chunk in chunks for each in chunk.documents()]


def objects(build, root=".", **options):
    return [document.value for document in rendered(build, root, **options)]


def printed_by(*command):
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return [document.value for document in read_documents(output, command[0])]
