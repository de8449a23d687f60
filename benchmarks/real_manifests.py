"""A folder of small manifests as people write them, made from the public repositories of the conformance suites."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from tests.support import shared
from webhook.base.data import dig
from webhook.base.errors import InputError
from webhook.documents import decode, find_files, read_bytes
from webhook.kube.workloads import POD_PATHS
from webhook.manifests import Manifest, OfflineLookups, Scenario
from webhook.manifests.pieces import cut
from webhook.manifests.repository.graph.survey import mentions_deployer

#: The few that are longer are CustomResourceDefinitions.
LONGEST = 2**14


def is_usable(manifest: Manifest) -> bool:
    """Whether an object can be applied as it is, unlike a patch or a template, and both tools judge it."""
    flaws: list = []
    try:
        request = Scenario(OfflineLookups([])).request(manifest, flaws)
    except InputError:
        return False
    containers = dig(manifest.value, ("spec", "template", "spec", "containers")) or ()
    if containers and (request.target.group, request.target.kind) not in POD_PATHS:
        return False  # The peer's policy would look into this custom resource, and Admit's would not.
    return bool(request.name) and not (flaws or manifest.partial) and all("image" in each for each in containers)


def originals() -> Iterator[tuple[str, str]]:
    """The name and text of each object. Deployers are left out, since Admit would build what they ask for."""
    for file in find_files([shared("conformance", "repositories")], suffixes=(".yaml",)):
        for piece in cut(decode(read_bytes(file)), file) if "/templates/" not in file else ():
            text = piece.chunk.text
            if piece.form == "manifest" and len(text) <= LONGEST and not mentions_deployer(text):
                match piece.read():
                    case [Manifest() as manifest] if is_usable(manifest):
                        yield manifest.value["metadata"]["name"], text


def write_real(folder: Path, count: int) -> None:
    """Writes a file for each object, over and over. Each copy has its own name, also in its labels and selectors."""
    folder.mkdir()
    for number, (name, text) in zip(range(count), itertools.cycle(originals())):
        renamed = re.sub(rf"(?m)(?<=: ){re.escape(name)}$", f"{name}-{number}", text)
        (folder / f"real-{number}.yaml").write_text(renamed)
