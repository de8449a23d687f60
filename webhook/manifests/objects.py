"""Finds the Kubernetes objects in a document, and says what anything else in it is.

The lines of anything else are not quoted, since a file that is no manifest may hold secrets.
"""

from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, Object, Unknown, find_unknown
from webhook.base.errors import InputError
from webhook.documents import Document
from webhook.kube.kinds import GROUP_OF, join_api_version
from webhook.manifests.forms.other_tools import CIPHERTEXT, is_nearly_an_object, looks_like_settings, tool_of
from webhook.manifests.manifest import Form, Manifest, NotAnObjectError, OtherToolError

_EXPECTED: Final = "a Kubernetes object has apiVersion and kind"
_SETTINGS: Final = "not a Kubernetes object, but a tool's settings"
_OPENSHIFT: Final = "template.openshift.io/v1"


def find_objects(document: Document, form: Form = "manifest") -> Iterator[Manifest | InputError]:
    """The objects that kubectl would send for a document, and an error for each that it would refuse."""
    value = document.value
    if type(value) is not dict:
        if type(value) is list and any(type(item) is dict and {"apiVersion", "kind"} <= item.keys() for item in value):
            help = 'put the objects under "items" in a kind: List, or separate them with "---"'
            yield InputError(document.problem((), "kubectl does not take a bare list of objects", help))
        else:
            yield NotAnObjectError(document.problem((), "not a Kubernetes object", _EXPECTED).unquoted())
        return
    whole = Manifest(value, document, form)
    items = value.get("items")
    # kubectl takes an object of any kind for a list if it has items, and then sends only those.
    is_list = "items" in value or value.get("kind") == "List"
    if not is_list or type(value.get("kind")) is not str:
        yield from _with_contents(identified(whole))
    elif items is not None and type(items) is not list:
        yield InputError(whole.problem(("items",), "items must be a list"))
    else:
        implied = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
        for part in document.items() if items else ():
            yield from _with_contents(_item(Manifest(part.value, part, form), implied, value.get("sops")))


def _with_contents(found: Manifest | InputError) -> list[Manifest | InputError]:
    """What was found, and if it is an OpenShift Template, the objects that it makes."""
    if isinstance(found, InputError) or found.value["kind"] != "Template":
        return [found]
    if found.value["apiVersion"] not in (_OPENSHIFT, "v1"):
        return [found]
    from webhook.manifests.forms.openshift import process  # Few runs have a Template.

    found.value = found.value | {"apiVersion": _OPENSHIFT}
    try:
        made = process(found.document)
    except InputError as error:
        return [error]
    items = (Manifest(value, part, "placeholders" if find_unknown(value) else "manifest") for value, part in made)
    return [found, *(_item(item, {}) for item in items)]


def _item(item: Manifest, implied: Object, sops: JSON = None) -> Manifest | InputError:
    """Checks an item of a List. One with no type of its own gets that which the List implies, as in a PodList.

    `sops` is the List's record of its encryption, which holds for each item.
    """
    value: JSON = item.value
    if type(value) is Unknown:
        return InputError(item.problem((), "the template decides what this item is", value.hint))
    if type(value) is not dict:
        return InputError(item.problem((), "this item is not a Kubernetes object", _EXPECTED))
    if type(value.get("items")) is list:
        return InputError(item.problem(("items",), "kubectl does not take a list inside a list"))
    if not (value.get("apiVersion") or value.get("kind")):
        item.value = value | implied
    if type(sops) is dict and CIPHERTEXT in str(sops.get("mac")):
        item.value = item.value | {"sops": sops}
    return identified(item, in_list=True)


def identified(manifest: Manifest, in_list: bool = False) -> Manifest | InputError:
    """The manifest if it has an apiVersion and a kind, or else the error that says what it is."""
    value = manifest.value
    api_version, kind = value.get("apiVersion"), value.get("kind")
    if type(api_version) is str and type(kind) is str and api_version and kind:
        if tool := tool_of(value, manifest.file):
            return OtherToolError.of(manifest, tool)
        if looks_like_settings(value):
            return NotAnObjectError(manifest.problem(("kind",), _SETTINGS).unquoted())
        return manifest
    built_in = type(kind) is str and kind in GROUP_OF
    if type(api_version) is Unknown and built_in:
        value["apiVersion"] = join_api_version(GROUP_OF[str(kind)], "v1")
        return manifest
    missing = "apiVersion" if type(kind) is str and kind else "kind"
    if type(unknown := value.get(missing)) is Unknown:
        return InputError(manifest.problem((missing,), f"the template decides this object's {missing}", unknown.hint))
    if in_list or is_nearly_an_object(value):
        return InputError(manifest.problem((missing,), f"this object has no {missing}", _EXPECTED))
    if built_in:
        return NotAnObjectError(manifest.problem((missing,), f"this object has no {missing}", _EXPECTED).unquoted())
    return NotAnObjectError(manifest.problem((), "not a Kubernetes object", _EXPECTED).unquoted())
