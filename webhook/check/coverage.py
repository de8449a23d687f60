"""The pod templates in custom resources, which policies may miss, though they will see the pods."""

from collections.abc import Callable, Iterator, Sequence
from typing import Final

from msgspec import structs

from webhook.base.data import JSON, Path, children, dig, format_path, overlaps
from webhook.base.errors import InputError, Problem
from webhook.base.memo import memoize
from webhook.base.text import shorten
from webhook.engine.decide import Decision
from webhook.engine.lookups import UnknownError
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Finding
from webhook.engine.target import Target
from webhook.kube.kinds import NAMESPACED, split_api_version
from webhook.manifests.manifest import Manifest
from webhook.manifests.simulate.filling import section, text_of
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.manifests.simulate.requests import Scenario
from webhook.manifests.simulate.versions import DryRequest

#: What looks like a pod in these groups is a pattern, or is checked as an object of its own.
_NO_WORKLOADS: Final = ("admit.dev", "gatekeeper.sh", "kyverno.io", "template.openshift.io")
#: What lies below a key with one of these words is a patch, a schema or a chart's values.
_NO_TEMPLATES: Final = ("overlay", "override", "patch", "postrender", "schema", "status", "values")
#: The API groups whose controllers are known to make pods from templates. Any other may do with one as it likes.
_POD_MAKERS: Final = (
    *("agones.dev", "apps.kruise.io", "apps.openshift.io", "argoproj.io", "batch.volcano.sh", "jobset.x-k8s.io"),
    *("keda.sh", "kubeflow.org", "leaderworkerset.x-k8s.io", "ray.io", "serving.knative.dev"),
)


def templates_of(manifest: Manifest, target: Target) -> list[Path]:
    """The paths of the pod templates that a request writes in a custom resource."""
    group = target.group
    if (group, target.kind) in NAMESPACED or "." not in group or group.endswith(_NO_WORKLOADS):
        return []
    return [] if manifest.is_review or target.operation == "DELETE" else [*_templates(manifest.value, ())]


def uncovered(manifest: Manifest, templates: Sequence[Path], target: Target, policies: PolicySet) -> list[Problem]:
    """A warning for each of the templates that all the rules about pods miss."""
    group, kind, plan = target.group, target.kind, policies.plan(target)
    missed = [path for path in templates if not _is_covered(path, plan)]
    if not (missed and _has_rules_about_pods(policies)):
        return []
    name = dig(manifest.value, ("metadata", "name"))
    subject = f'{kind} "{shorten(name, 253)}"' if type(name) is str else f"this {kind}"
    problems = []
    for path in missed:
        message = f"no policy covers {format_path(path)} of {subject}"
        # `workloads` takes one plain path for a kind.
        if path == missed[0] and plan.pod_path is None and all(str(step).isidentifier() for step in path):
            line = f"workloads: [{{kind: {kind}.{group}, template: {'.'.join(map(str, path))}}}]"
            help = f"in your Policy, or in one with `extends: builtin:core`, add to spec: {line}"
        else:
            help = f"write a policy for {kind}.{group} with a rule on object.{format_path(path)}.spec.containers"
        at = manifest.locate(path)
        problems.append(Problem(message, help, at.file, at.line, level="warning"))
    return problems


def pod_findings(
    manifest: Manifest, path: Path, lookups: OfflineLookups, decide: Callable[[DryRequest], Decision]
) -> Iterator[Finding]:
    """What the rules would say of a pod from the template at `path`, as findings of the object that holds it.

    The webhook admits that object, and its controller may change the pods, so each objection is an `unknown`.
    """
    owner, template = manifest.value, dig(manifest.value, path)
    if split_api_version(owner["apiVersion"])[0] not in _POD_MAKERS:
        return
    metadata = {key: value for key, value in section(template, "metadata").items() if key != "name"}
    metadata["generateName"] = f"{text_of(dig(owner, ('metadata', 'name')))}-"
    metadata["namespace"] = dig(owner, ("metadata", "namespace"))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    subject = lookups.subject
    try:
        # A scenario of its own, since it is the controller that creates a pod.
        findings = decide(Scenario(lookups).request(structs.replace(manifest, value=pod))).findings
    except InputError:
        return  # Its controller has more to fill in.
    finally:
        lookups.subject = subject
    for finding in (each for each in findings if each.result != "skip"):
        # The path of an unknown value is one in the whole object already.
        if finding.path[: len(path)] != path:
            finding.path = (*path, *finding.path)
        yield finding.doubted(UnknownError(f"what the {owner['kind']}'s controller changes in its pods", finding.fix))


@memoize
def _has_no_templates(key: str | int) -> bool:
    return any(word in str(key).lower() for word in _NO_TEMPLATES)


def _templates(value: JSON, path: Path) -> Iterator[Path]:
    """The paths of the maps below `value` that have a pod's `spec`."""
    for key, child in children(value):
        if type(child) not in (dict, list) or _has_no_templates(key):
            continue
        below = (*path, key)
        containers = dig(child, ("spec", "containers"))
        if type(containers) is not list:
            yield from _templates(child, below)
        # Elsewhere, containers with no image are an operator's way to take changes to its own.
        elif below == ("spec", "template") or any(dig(each, ("image",)) for each in containers):
            yield below


def _is_covered(path: Path, plan: Plan) -> bool:
    """Whether a policy takes the template for the pod, or has a rule for this very kind that reads its containers."""
    containers = (*path, "spec", "containers")
    own = (rule for rule in plan.rules if any(each.kind == plan.target.kind for each in rule.scope.kinds))
    return path == plan.pod_path or any(overlaps(read, containers) for rule in own for read in plan.reads_of(rule))


def _has_rules_about_pods(policies: PolicySet) -> bool:
    return any(
        rule.about_pods or any((each.group, each.kind) == ("", "Pod") for each in rule.scope.kinds)
        for rule in policies.rules
    )
