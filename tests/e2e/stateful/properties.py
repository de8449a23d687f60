"""What must hold after each write, and the known gaps: the only ways in which a write may break a policy."""

import re
from typing import NamedTuple

from tests.e2e.stateful.objects import pod_of
from tests.e2e.stateful.policies import Policy
from tests.e2e.stateful.product import Checked, Finding
from tests.e2e.stateful.roads import Write
from tests.e2e.stateful.rules import POD_RULES


class Step(NamedTuple):
    """One write, and all that was seen of it."""

    policies: dict[str, Policy]
    write: Write
    #: The object as the write stored it, or would have.
    new: dict
    namespace: dict
    #: The API server's refusal. Empty if the write was admitted.
    denial: str
    checked: Checked
    #: What audit denies, before and after.
    before: set[Finding]
    after: set[Finding]

    @property
    def deniers(self):
        """The policies that the denial names."""
        return set(re.findall(r"^- ([\w-]+): ", self.denial, re.MULTILINE))


def known_gap(step, policy, finding=None):
    """The name of the gap, if any, by which this write can break the policy although it was admitted."""
    if finding and step.new["kind"] == "Namespace" and finding.namespace == step.new["metadata"]["name"]:
        # Only the Namespace is reviewed, not the objects in it.
        reads_namespace = policy.mentions("namespaceSelector") or policy.mentions("namespaceObject")
        return "a Namespace changes under its objects" if reads_namespace else None
    return None


def store_gains_no_finding(step, gaps):
    for finding in step.after - step.before:
        gap = known_gap(step, step.policies[finding.policy], finding)
        assert gap, f"admitted, and audit now denies {finding}"
        gaps.add(gap)


def changes_follow_the_model(step, gaps):
    """Rules on `oldObject` deny what the model says they must, and nothing else."""
    for policy in step.policies.values():
        if not policy.rule.forbids:
            continue
        if not policy.forbids(step.write.old, step.new, step.namespace):
            assert policy.name not in step.deniers, f"denied by {policy.name}, which the model says allows it"
        elif not step.denial:
            gap = known_gap(step, policy)
            assert gap, f"admitted, though the model says that {policy.name} forbids it"
            gaps.add(gap)


def _images(obj):
    spec = pod_of(obj)["spec"]
    return {(each["name"], each["image"]) for each in spec["containers"] + spec.get("ephemeralContainers", [])}


def new_code_is_not_excused(step, gaps):
    """A new image or container ends the excuse for itself and for the pod, and a new template for all of it."""
    old, new = step.write.old, step.new
    if not old or new["kind"] not in ("Pod", "Deployment"):
        return
    started = {name for name, _ in _images(new) - _images(old)}
    standing = set() if step.denial else {finding for finding in step.after if finding.is_on(new)}
    for finding in step.checked.excused | standing:
        if new["kind"] == "Pod" and started:
            assert finding.container not in {"", *started}, f"new code keeps the excuse for {finding}"
        elif new["kind"] == "Deployment" and step.policies[finding.policy].rule.name in POD_RULES:
            assert pod_of(new) == pod_of(old), f"a new template keeps the excuse for {finding}"


def _needs_conversion_webhook(step, policy):
    """Whether the policy reads a Widget in another version than the one written, which only the cluster can give."""
    read = "example.com/v1beta1" if policy.mentions(".v1beta1.") else "example.com/v1"
    return step.new["kind"] == "Widget" and step.new["apiVersion"] != read


def check_agrees_with_the_server(step, gaps):
    """`admit check --old` is given the whole object, whichever road the write took."""
    checked = step.checked
    for finding in checked.undecided:
        assert _needs_conversion_webhook(step, step.policies[finding.policy]), f"check cannot decide {finding}"
    if step.denial:
        unexplained = step.deniers - {finding.policy for finding in checked.denied | checked.undecided}
        assert not unexplained, f"the server denies by {unexplained}, and check does not"
        return
    for finding in checked.denied:
        # Some rules deny every update of an old violator. A write that they are not asked about leaves it as it was.
        if finding in step.before and step.write.road in ("scale", "status", "finalize"):
            continue
        gap = known_gap(step, step.policies[finding.policy])
        assert gap, f"the server admits, and check denies {finding}"
        gaps.add(gap)


def only_old_findings_are_excused(step, gaps):
    """This sees a false excuse even when another policy denies the write, and an audit that overlooks an object."""
    for finding in step.checked.excused:
        assert finding in step.before, f"check excuses {finding}, which audit did not report before"
        assert finding in step.after, f"check excuses {finding}, which audit no longer reports"


#: Each takes a `Step`, and a set to which it adds the known gaps that the step went through.
PROPERTIES = (
    store_gains_no_finding,
    changes_follow_the_model,
    new_code_is_not_excused,
    check_agrees_with_the_server,
    only_old_findings_are_excused,
)
