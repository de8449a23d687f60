"""The admission request that an API server would send for a subresource of an object."""

from msgspec import structs

from webhook.base.data import JSON, Object, dig
from webhook.kube.kinds import split_api_version
from webhook.kube.subresources import REVIEW_BODIES
from webhook.manifests.simulate.requests import fields_of
from webhook.manifests.simulate.versions import DryRequest


def for_subresource(parent: DryRequest, subresource: str, operation: str, given: Object) -> DryRequest:
    """Turns the request for an object into that for its subresource, whose own body has the fields `given`."""
    target = structs.replace(parent.target, operation=operation, subresource=subresource)
    new, old = parent.given
    sent = None
    if review_body := REVIEW_BODIES.get(target.subresource):
        body: Object = {"apiVersion": review_body.api_version, "kind": review_body.kind_for(target.kind)}
        group, version = split_api_version(review_body.api_version)
        sent = {"group": group, "version": version, "kind": body["kind"]}
        if operation != "CONNECT":
            body["metadata"] = {"name": parent.name, "namespace": parent.namespace}
        if target.subresource == "scale":
            body, old = body | {"spec": _replicas(new)}, body | {"spec": _replicas(old)}
        new = body | given
    fields = {key: value for key, value in parent.fields.items() if key != "options"} | fields_of(target, sent)
    return DryRequest(target, (new, old), parent.namespace, parent.name, parent.lookups, fields, parent.partial)


def _replicas(controller: JSON) -> Object:
    """The `spec` of a controller's Scale, which leaves out a count of zero."""
    replicas = dig(controller, ("spec", "replicas"))
    return {"replicas": replicas} if replicas else {}
