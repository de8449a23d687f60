"""Reads Flux's objects, and finds those that they name.

What is unknown is read as it is written, a variable or ciphertext in a string, so that it can be handed to a build.
"""

import re
from typing import Final, TypeVar

from webhook.base.data import JSON, OTHER_KEYS, Unknown, dig
from webhook.base.errors import InputError
from webhook.documents.place import Place
from webhook.manifests.forms.other_tools import CIPHERTEXT
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.files.reading import mistake
from webhook.manifests.repository.model import Deployed, NotRenderedError

_T = TypeVar("_T")

SOURCES: Final = "source.toolkit.fluxcd.io"
_HIDDEN: Final = re.compile(r"\$\{[^{}\n]+\}|ENC\[AES256_GCM,[^\[\]\n]*\]")


def has_unknown(text: str) -> bool:
    return _HIDDEN.search(text) is not None


def is_unknown(value: JSON) -> bool:
    """Whether a value is nothing but variables or ciphertext, so that even its type is unknown."""
    return type(value) is str and value != "" and not _HIDDEN.sub("", value)


def is_encrypted(value: JSON) -> bool:
    return type(value) is str and value.startswith(CIPHERTEXT)


def field_of(manifest: Manifest, *path: str) -> JSON:
    """A field of an object, with the text that stands for each unknown."""
    value = dig(manifest.value, path)
    return _as_written(value, dig(manifest.document.value, path)) if manifest.partial else value


def _as_written(value: JSON, written: JSON) -> JSON:
    if type(value) is Unknown:
        return written.replace("$${", "${") if type(written) is str else written
    if type(value) is list:
        return [_as_written(item, dig(written, (index,))) for index, item in enumerate(value)]
    if type(value) is not dict:
        return value
    if OTHER_KEYS in value:
        return written
    return {key: _as_written(item, dig(written, (key,))) for key, item in value.items()}


def metadata_of(manifest: Manifest, key: str) -> str:
    value = field_of(manifest, "metadata", key)
    return value if type(value) is str else ""


def title_of(manifest: Manifest) -> str:
    """Such as `HelmRelease shop/web`."""
    kind, namespace, name = manifest.value["kind"], metadata_of(manifest, "namespace"), metadata_of(manifest, "name")
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def destination_of(manifest: Manifest) -> str:
    """The other cluster that a Kustomization or a HelmRelease applies to, as its `kubeConfig` names it, if any."""
    config = field_of(manifest, "spec", "kubeConfig")
    name = dig(config, ("secretRef", "name")) or dig(config, ("configMapRef", "name"))
    return f"{metadata_of(manifest, 'namespace')}/{name}" if name else ""


def spec_place(manifest: Manifest) -> Place:
    return Place(manifest.document, ("spec",))


def read_spec(manifest: Manifest, model: type[_T]) -> _T:
    """Raises `InputError` if the `spec` is malformed, and `NotRenderedError` if unknown values make it seem so."""
    place, spec = spec_place(manifest), field_of(manifest, "spec")
    try:
        return place.convert({} if spec is None else spec, model)
    except InputError:
        if not is_unknown(spec):
            place.convert(_without_unknown_settings(spec), model)
    raise unknown_setting(place, f"a setting of {title_of(manifest)}")


def _without_unknown_settings(value: JSON) -> JSON:
    """A copy in which each unknown has a value of the right type, or is left out."""
    if type(value) is list:
        return [_without_unknown_settings(item) for item in value if not is_unknown(item)]
    if type(value) is not dict:
        return value
    stand_ins = {"name": "", "alias": "", "from": "", "to": "", "kind": "Secret", "sourceRef": {"name": ""}}
    if "sourceRef" in value:
        stand_ins["chart"] = ""
    return {k: stand_ins.get(k) if is_unknown(v) else _without_unknown_settings(v) for k, v in value.items()}


def known(text: str, place: Place, what: str) -> str:
    """`text`, or `NotRenderedError` if a part of it is unknown."""
    if has_unknown(text):
        raise unknown_setting(place, what)
    return text


def unknown_setting(place: Place, what: str) -> InputError:
    help = "write it in plain text or set its variable in postBuild"
    return mistake(place, f"{what} is encrypted, or has a variable whose value is unknown", help, NotRenderedError)


def find_beside(
    owner: Manifest, deployed: Deployed, group: str, kind: str, name: str, namespace: str = ""
) -> Manifest | None:
    """An object that `owner` names, which by default is in its namespace."""
    return deployed.find(group, kind, namespace or metadata_of(owner, "namespace"), name)
