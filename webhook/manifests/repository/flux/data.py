"""The data of the ConfigMaps and Secrets that `substituteFrom` and `valuesFrom` name."""

import base64
from typing import Final

from webhook.base.data import JSON, dig
from webhook.base.text import as_text
from webhook.documents import decode
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.flux.objects import field_of, find_beside, is_encrypted, metadata_of
from webhook.manifests.repository.flux.specs import DataReference
from webhook.manifests.repository.model import Deployed

_SWITCHES: Final = frozenset({"", "true", "false", *"0123456789"})
_SECRET_MAKERS: Final = (
    ("bitnami.com", "SealedSecret"),
    ("external-secrets.io", "ExternalSecret"),
    ("onepassword.com", "OnePasswordItem"),
)


def find_data(
    reference: DataReference, owner: Manifest, deployed: Deployed
) -> tuple[Manifest, dict[str, str | None]] | None:
    """The object, and the text under each key or None where it cannot be read. None if even the keys are unknown."""
    if found := find_beside(owner, deployed, "", reference.kind, reference.name):
        data, plain = (field_of(found, key) or {} for key in ("data", "stringData"))
        if type(data) is not dict or type(plain) is not dict:
            return None
        read = _decoded if reference.kind == "Secret" else _plain
        return found, {key: read(item) for key, item in data.items()} | {key: _plain(plain[key]) for key in plain}
    if reference.kind == "Secret" and (
        sealed := find_beside(owner, deployed, "bitnami.com", "SealedSecret", reference.name)
    ):
        spec = field_of(sealed, "spec")
        keys = dig(spec, ("encryptedData",))
        if type(keys) is dict and not dig(spec, ("template", "data")):
            return sealed, dict.fromkeys(keys)
    return None


def is_made(reference: DataReference, owner: Manifest, deployed: Deployed) -> bool:
    """Whether the repository gives the cluster an object whose data `find_data` does not find."""
    kinds = ("", reference.kind), *(_SECRET_MAKERS if reference.kind == "Secret" else ())
    return any(deployed.has(group, kind, metadata_of(owner, "namespace"), reference.name) for group, kind in kinds)


def holds_no_secret(value: JSON) -> bool:
    """Whether a Secret's scalar is only a switch or one digit.

    Nothing else in a Secret is ever put into an object, so no report or program's error can quote it.
    """
    return as_text(value).strip("\n") in _SWITCHES


def _plain(value: JSON) -> str | None:
    return None if type(value) in (dict, list) or is_encrypted(value) else as_text(value)


def _decoded(value: JSON) -> str | None:
    try:
        return _plain(decode(base64.b64decode("".join(as_text(value).split()), validate=True)))
    except ValueError:
        return None
