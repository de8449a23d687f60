"""What `kubectl apply` makes of a manifest when the cluster already holds its object.

A field of the manifest wins. One that the last apply set and the manifest no longer has is removed. The rest stay.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Final

import msgspec

from webhook.base.data import JSON, OTHER_KEYS, Object, dig, find_unknown
from webhook.kube.kinds import LAST_APPLIED
from webhook.kube.schema.merging import merge_field, type_of_kind
from webhook.manifests.simulate.filling import section

#: The field managers that also remove what a manifest drops, and keep their record of it in `managedFields`.
_DEPLOYERS: Final = ("kubectl", "helm", "helm-controller", "kustomize-controller", "argocd-controller")
#: The types whose keys exclude one another, so that a change keeps only the manifest's: the strategy `retainKeys`.
_UNIONS: Final = (".DeploymentStrategy", ".Volume", ".PodResourceClaim")


def applied(written: Object, stored: Object) -> Object:
    """The object that applying `written` would store. Changes no argument.

    The manifest's items come first in a merged list, so that a path in the result is one in the manifest too.
    """
    type_name = type_of_kind(written["apiVersion"], written["kind"])
    # kubectl always sends the namespace and an annotation of its own, so the others are never removed as a whole.
    metadata = section(written, "metadata")
    sent = {"annotations": metadata.get("annotations") or {}, "namespace": stored["metadata"].get("namespace")}
    written = written | {"metadata": metadata | sent}
    result: Object = _merged(written, stored, _last_applied(stored), type_name)
    if not result["metadata"].get("annotations"):
        result["metadata"].pop("annotations", None)
    return result


def _last_applied(stored: Object) -> JSON:
    """What was applied last. Only its keys count, and what identifies its lists' items."""
    try:
        if text := dig(stored, LAST_APPLIED):
            return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None
    managed = (each for each in stored["metadata"].get("managedFields", ()) if not each.get("subresource"))
    return next((_outline(each.get("fieldsV1", {})) for each in managed if each.get("manager") in _DEPLOYERS), None)


def _outline(fields: Object) -> JSON:
    """A set of managed fields, in the shape of the object."""
    items = [
        (_outline(below) | msgspec.json.decode(key[2:])) if key[0] == "k" else msgspec.json.decode(key[2:])
        for key, below in fields.items()
        if key.startswith(("k:", "v:"))
    ]
    return items or {key[2:]: _outline(below) for key, below in fields.items() if key.startswith("f:")}


def _merged(written: JSON, stored: JSON, last: JSON, type_name: str) -> JSON:
    if type(written) is not dict or OTHER_KEYS in written:
        return written
    stored, last = section(stored), section(last)
    result = {key: value for key, value in stored.items() if key not in last and key not in written}
    for key, value in written.items():
        # A custom kind has no type, and its lists are replaced.
        field_type, merge_key = merge_field(type_name, key)
        if merge_key is not None and type(value) is list:
            result[key] = _merged_list(value, stored.get(key), last.get(key), merge_key, field_type)
        elif key == "selector" and type_name.endswith(".PodDisruptionBudgetSpec"):
            result[key] = value
        elif value is not None:
            result[key] = _merged(value, stored.get(key), last.get(key), field_type)
    if type_name.endswith(_UNIONS) and result != stored:
        return {key: value for key, value in result.items() if key in written}
    return result


def _merged_list(written: list[JSON], stored: JSON, last: JSON, merge_key: str, item_type: str) -> list[JSON]:
    def keyed(items: JSON) -> Iterator[tuple[tuple[str, int], JSON]]:
        """Items with the same key, such as a port for both TCP and UDP, are paired in order."""
        seen = Counter[str]()
        for item in items if type(items) is list else ():
            key = repr(dig(item, (merge_key,)) if merge_key else item)
            seen[key] += 1
            yield (key, seen[key]), item

    if find_unknown([dig(item, (merge_key,)) if merge_key and type(item) is dict else item for item in written]):
        return written
    kept, before = dict(keyed(stored)), dict(keyed(last))
    merged = [_merged(item, kept.pop(key, None), before.get(key), item_type) for key, item in keyed(written)]
    return merged + [item for key, item in kept.items() if key not in before]
