"""Finds the pod templates in custom resources that no policy looks at, so that a clean result misleads nobody."""

from collections.abc import Iterator
from typing import Final

from webhook.base.data import JSON, Path, children, dig, format_path, overlaps
from webhook.base.errors import Problem
from webhook.base.text import shorten
from webhook.engine.policy_set import Plan, PolicySet
from webhook.kube.kinds import NAMESPACED
from webhook.manifests.manifest import Manifest

#: What looks like a pod in these groups is a pattern, or is checked as an object of its own.
_NO_WORKLOADS: Final = ("admit.dev", "gatekeeper.sh", "kyverno.io", "template.openshift.io")
#: What lies below a key with one of these words is a patch, a schema or a chart's values.
_NO_TEMPLATES: Final = ("overlay", "override", "patch", "postrender", "schema", "status", "values")


def uncovered(manifest: Manifest, plan: Plan, policies: PolicySet) -> list[Problem]:
    """A warning for each pod template of the object that the rules about pods miss. `plan` has the object's rules."""
    group, kind = plan.target.group, plan.target.kind
    if (group, kind) in NAMESPACED or "." not in group or group.endswith(_NO_WORKLOADS) or manifest.is_review:
        return []
    missed = [path for path in _templates(manifest.value, ()) if not _is_covered(path, plan)]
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


def _templates(value: JSON, path: Path) -> Iterator[Path]:
    """The paths of the maps below `value` that have a pod's `spec`."""
    for key, child in children(value):
        if type(child) not in (dict, list) or any(word in str(key).lower() for word in _NO_TEMPLATES):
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
