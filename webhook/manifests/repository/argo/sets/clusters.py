"""The `clusters` generator, from the cluster Secrets in the repository."""

import base64
import itertools
import math
from typing import Final

from msgspec import Struct

from webhook.base.data import JSON, Object, dig
from webhook.kube.selectors import LabelSelector, Requirement, compile_selector
from webhook.manifests.manifest import Manifest
from webhook.manifests.repository.argo.field import AppField
from webhook.manifests.repository.argo.sets.rows import LIVE, Row, check_count, normalized
from webhook.manifests.repository.argo.source import OWN_CLUSTER, OWN_SERVER
from webhook.manifests.repository.model import Deployed

_TYPE_LABEL: Final = "argocd.argoproj.io/secret-type"
_LOCAL: Final = {"name": OWN_CLUSTER, "nameNormalized": OWN_CLUSTER, "server": OWN_SERVER, "project": ""}


class _Clusters(Struct):
    selector: LabelSelector | None = None


def cluster_rows(generator: AppField, deployed: Deployed) -> list[Row]:
    """A nested row for each cluster that is selected. With no Secrets, rows that stand for any such cluster."""
    requirements = (generator.convert(_Clusters).selector or LabelSelector()).requirements()
    secrets = deployed.of_kind("", "Secret")
    rows = [_row(each) for each in secrets if dig(each.value, ("metadata", "labels", _TYPE_LABEL)) == "cluster"]
    if not rows:
        return _stand_ins(requirements, generator)
    rows = [row for row in rows if _may_select(requirements, row["metadata"]["labels"])]
    if not requirements and all(row["server"] != OWN_SERVER for row in rows):
        rows.append(dict(_LOCAL))
    return rows


def _may_select(requirements: list[Requirement], labels: Object) -> bool:
    """Whether a selector takes these labels, going by those whose values are known."""
    return compile_selector(each for each in requirements if LIVE not in labels.get(each[0], ""))(labels)


def _stand_ins(requirements: list[Requirement], generator: AppField) -> list[Row]:
    """All that is known of a selected cluster is its labels: there is a row for each set that the selector lists."""
    choices = {key: list(values) for key, operator, values in requirements if operator == "In"}
    check_count(math.prod(map(len, choices.values())), generator)
    return [
        dict.fromkeys(_LOCAL, LIVE)
        | {"metadata": {"labels": dict(zip(choices, values, strict=True)) | {LIVE: LIVE}, "annotations": {LIVE: LIVE}}}
        for values in itertools.product(*choices.values())
    ]


def _row(secret: Manifest) -> Row:
    name, server, project = (_data(secret.value, key) for key in ("name", "server", "project"))
    metadata = {}
    for part in ("labels", "annotations"):
        written = dig(secret.value, ("metadata", part))
        metadata[part] = {key: _text(value) for key, value in written.items()} if type(written) is dict else {}
    row = {"name": name, "nameNormalized": LIVE if LIVE in name else normalized(name), "server": server}
    return row | {"project": project, "metadata": metadata}


def _data(secret: Object, key: str) -> str:
    plain, encoded = dig(secret, ("stringData", key)), dig(secret, ("data", key))
    if plain is not None or encoded is None:
        return _text(plain or "")
    try:
        return base64.b64decode(_text(encoded), validate=True).decode()
    except ValueError:
        return LIVE


def _text(value: JSON) -> str:
    """A Secret's value, unless it is encrypted or otherwise unknown."""
    return value if type(value) is str and not value.startswith("ENC[") else LIVE
