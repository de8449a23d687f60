"""What the API server's validation refuses in an object that it could decode, as far as Admit predicts that."""

from webhook.base.data import dig, find_unknown
from webhook.base.errors import Problem
from webhook.base.text import shorten
from webhook.engine.request import Request
from webhook.kube.selectors import unselected_labels
from webhook.kube.workloads import POD_PATHS
from webhook.manifests.manifest import Manifest


def refusals(manifest: Manifest, request: Request) -> list[Problem]:
    """The problems of the object as validation gets it, which is after any merge and mutation."""
    value, pod_path = request.object, POD_PATHS.get((request.target.group, request.target.kind))
    if not pod_path or manifest.is_review:
        return []
    problems = []
    for key in unselected_labels(value, pod_path):
        selector, label = (*pod_path[:-1], "selector"), (*pod_path, "metadata", "labels", key)
        if not find_unknown([dig(value, selector), dig(value, label)]):
            message = f'the selector does not match its template\'s label "{shorten(key, 80)}"'
            problems.append(manifest.problem(selector, message, "a controller must select the pods that it makes"))
    return problems
