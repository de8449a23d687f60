"""Values that are put in on the way to a cluster, as unknowns: `${NAME}` variables, and what SOPS has encrypted."""

import re
from collections.abc import Iterator
from typing import Final

from msgspec import structs

from webhook.base.data import JSON, Object, Path, Unknown, children, dig
from webhook.base.errors import InputError
from webhook.kube.schema.decode import SchemaProblem, conform
from webhook.manifests.forms.other_tools import CIPHERTEXT
from webhook.manifests.forms.sops import without_sops
from webhook.manifests.forms.substitution import substituted
from webhook.manifests.manifest import Manifest
from webhook.manifests.objects import identified
from webhook.manifests.repository.model import NotRenderedError

#: A variable, with any of the shell's operators, as in `${NAME:=default}`. A second `$` escapes it.
_VARIABLE = re.compile(r"(?<!\$)\$\{#?([A-Za-z_]\w*)(?:[-:=+?#%/^,][^{}]*)?[{}]", re.ASCII)
_DECRYPT: Final = "check what `sops decrypt` prints"
FLUX_SWITCH: Final = "kustomize.toolkit.fluxcd.io/substitute"
#: What lies below these keys is text for another program, which may have variables of its own.
_FREE_TEXT: Final = frozenset(
    {"annotations", "args", "command", "data", "description", "env", "expression", "message", "parameters", "script"}
    | {"stringData", "value", "mountPath", "path", "subPath", "subPathExpr", "terminationMessagePath", "workingDir"}
)
#: The keys whose values have a syntax without `$`, and the maps of which that holds for every value.
_NAME_KEYS = re.compile(r"(?:name|namespace|image|reference|host|hosts|hostname|cidr)$|Names?$|IPs?$").search
_LABEL_MAPS: Final = frozenset({"labels", "matchLabels", "nodeSelector", "selector"})


def with_placeholders(manifest: Manifest, everywhere: bool = False) -> Manifest | InputError:
    """The manifest with an unknown for each placeholder. Its `document` stays as it is written.

    `everywhere` says that Flux substitutes variables in all of it. Otherwise a variable is a placeholder only if the
    object has it somewhere that it cannot be meant literally.
    """
    value = manifest.value
    # What comes from a cluster has had all its values put in.
    if manifest.is_review or manifest.form == "describe" or (dig(value, ("metadata", "uid")) and not everywhere):
        return manifest
    if value["kind"].startswith(CIPHERTEXT):
        return _wholly_encrypted(manifest)
    value = without_sops(value)
    encrypted = value is not manifest.value
    if everywhere and is_exempt(value):
        everywhere, names = False, set()
    else:
        names = set() if everywhere else _sure_variables(value)
    if not (encrypted or everywhere or names):
        return manifest
    unknowns: list[Unknown] = []

    def convert(text: str, path: Path) -> str | Unknown:
        if encrypted and text.startswith(CIPHERTEXT):
            unknowns.append(Unknown(path, f"it is encrypted; {_DECRYPT}"))
        elif name := next((name for name in _VARIABLE.findall(text) if everywhere or name in names), None):
            unknowns.append(Unknown(path, f"${{{name}}} has no known value; fill it in and check the result"))
        else:
            return text.replace("$${", "${") if everywhere else text
        return unknowns[-1]

    value = substituted(value, (), convert, convert)
    form = "placeholders" if unknowns and not manifest.partial else manifest.form
    return identified(structs.replace(manifest, value=value, form=form))


def is_exempt(value: Object) -> bool:
    """Whether the object tells Flux to leave its variables alone."""
    return any(dig(value, ("metadata", key, FLUX_SWITCH)) == "disabled" for key in ("labels", "annotations"))


def _wholly_encrypted(manifest: Manifest) -> InputError:
    help = f"encrypt only its data (encrypted_regex: ^(data|stringData)$), {_DECRYPT}, or --exclude the file"
    problem = manifest.problem(("kind",), "this object is encrypted as a whole", help)
    return NotRenderedError(problem.unquoted())


def _sure_variables(value: Object) -> set[str]:
    """The variables that stand where they cannot be meant literally, such as in an image or in place of a number."""
    found = [*_with_variables(value, ())]
    problems: list[SchemaProblem] = []
    # Decoding is the costly step, and would refuse no string inside free text.
    if any(_FREE_TEXT.isdisjoint(path[:-1]) for path, _ in found):
        conform(value, problems)
    refused = {problem.path for problem in problems}
    sure = (text for path, text in found if path in refused or not _can_be_literal(value["kind"], path, text))
    return {name for text in sure for name in _VARIABLE.findall(text)}


def _with_variables(value: JSON, path: Path) -> Iterator[tuple[Path, str]]:
    """Each string or key that has a variable, and its path."""
    for key, child in children(value):
        for text in (key, child):
            if type(text) is str and "${" in text:
                yield (*path, key), text
        if type(child) in (dict, list):
            yield from _with_variables(child, (*path, key))


def _can_be_literal(kind: str, path: Path, text: str) -> bool:
    keys = [step for step in path if type(step) is str]
    if (kind, keys[0]) == ("Secret", "data") or not _LABEL_MAPS.isdisjoint(keys[-2:-1]):
        return False
    if "valueFrom" not in keys and not _FREE_TEXT.isdisjoint(keys):
        return True
    is_whole = text.startswith("${") and text.endswith("}")
    return not (is_whole or _NAME_KEYS(keys[-1]))
