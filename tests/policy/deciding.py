"""Policies from YAML text, and requests from plain objects."""

import textwrap

from webhook.documents import read_documents
from webhook.engine.decide import decide
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.loading.compile import compile_documents
from webhook.loading.load import read_policies
from webhook.manifests.simulate.lookups import OfflineLookups


def document(spec, name="p", kind="Policy"):
    body = textwrap.indent(textwrap.dedent(spec).strip(), "  ")
    return f"apiVersion: admit.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n{body}\n"


def compiled(*texts, builtin=()):
    documents = read_documents("---\n".join(texts), "p.yaml", strict=True)
    return compile_documents([*read_policies(builtin), *documents])


def decide_on(loaded, new, old=None, *, operation=None, user=None, groups=(), subresource="", cluster=(), now=0.0):
    subject = new or old
    operation = operation or ("UPDATE" if old else "CREATE")
    metadata = subject.get("metadata", {})
    fields = {"userInfo": {"username": user, "groups": list(groups)}} if user else {}
    target = Target.of(subject["apiVersion"], subject["kind"], operation, subresource)
    lookups = OfflineLookups(list(cluster), complete=bool(cluster), now=now)
    request = Request(target, new, old, metadata.get("namespace", ""), metadata.get("name", ""), lookups, fields)
    return decide(loaded.policies, request)


def deployment(pod, **metadata):
    template = {"metadata": {"labels": pod["metadata"].get("labels", {})}, "spec": pod["spec"]}
    metadata = {"name": "app", "namespace": "shop", **metadata}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": template}}
