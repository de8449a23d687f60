"""What mutation changes, in which order, and what it leaves alone."""

import copy

import jsonpatch
import pytest

from tests.support.mutation import RESTRICTED, bare, labelled, mutating
from tests.support.objects import config_map
from webhook.base.changes import Change, applied, json_patch
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.mutation.run import mutate
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.loading.compile import compile_documents
from webhook.manifests.simulate.lookups import OfflineLookups

SIDECAR = mutating("sidecar", ["Pod"], {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}]}})
TOLERATE = mutating("tolerate", ["Pod"], [{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "spot"}}])
TEMPLATE = ("spec", "template")


def compiled(*documents):
    return compile_documents([Document(each, "policies.yaml") for each in documents]).policies


@pytest.fixture(scope="module")
def restricted():
    return compiled(RESTRICTED)


def request(new, old=None, subresource=""):
    target = Target.of(new["apiVersion"], new["kind"], "UPDATE" if old else "CREATE", subresource)
    return Request(target, new, old, "team", new["metadata"]["name"], OfflineLookups())


def run(policies, new, old=None, subresource=""):
    """The mutation, once its patch is seen to lead to its object and its input to be as it was."""
    sent = copy.deepcopy(new)
    mutation = mutate(policies, request(new, old, subresource))
    assert new == sent
    assert jsonpatch.apply_patch(sent, json_patch(mutation.changes)) == mutation.object
    assert bool(mutation.made) == bool(mutation.changes)
    return mutation


def edited(value, *path_and_value):
    return applied(value, [Change("set", path_and_value[:-1], path_and_value[-1])])


def relabelled(value):
    return edited(value, "metadata", "labels", "edited", "yes")


@pytest.mark.parametrize("kind", ["Pod", "Job", "ReplicaSet", "Deployment"])
def test_a_new_object_is_remedied_once(restricted, kind):
    assert not decide(restricted, request(bare(kind))).allowed
    remedied = run(restricted, bare(kind)).object
    assert decide(restricted, request(remedied)).allowed
    assert not run(restricted, remedied).changes


@pytest.mark.parametrize("kind", ["Pod", "Job", "Deployment"])
def test_an_unrelated_update_changes_no_pod(kind):
    assert not run(compiled(RESTRICTED, SIDECAR), relabelled(bare(kind)), bare(kind)).changes


def test_a_new_template_is_remedied_but_a_pod_with_a_new_image_is_not(restricted):
    assert run(restricted, bare("Deployment", image="app:2"), bare("Deployment")).changes
    assert not run(restricted, bare("Pod", image="app:2"), bare("Pod")).changes
    steered = edited(bare("Job"), *TEMPLATE, "spec", "nodeSelector", {"pool": "a"})
    assert not run(restricted, steered, bare("Job")).changes


@pytest.mark.parametrize("kind", ["Job", "Deployment"])
def test_replacing_an_object_keeps_its_stored_template_though_policies_have_grown(restricted, kind):
    stored = run(restricted, bare(kind)).object
    annotate = mutating("note", ["Pod"], {"metadata": {"annotations": {"note": "new"}}})
    assert run(compiled(RESTRICTED, annotate), relabelled(bare(kind)), stored).object["spec"] == stored["spec"]


def test_a_pods_image_is_rewritten_only_when_the_update_sets_it():
    mirror = mutating(
        "mirror", ["Pod"], {"spec": {"containers": [{"name": "app", "image": "mirror/app:2", "tty": True}]}}
    )
    policies = compiled(mirror)
    assert run(policies, bare("Pod", image="app:2"), bare("Pod")).object == bare("Pod", image="mirror/app:2")
    assert not run(policies, relabelled(bare("Pod")), bare("Pod")).changes


def test_only_an_ephemeral_container_that_is_being_added_changes(restricted):
    old = edited(bare("Pod"), "spec", "ephemeralContainers", [{"name": "first", "image": "sh"}])
    new = applied(old, [Change("insert", ("spec", "ephemeralContainers", 1), {"name": "debug", "image": "sh"})])
    changes = run(restricted, new, old, "ephemeralcontainers").changes
    assert {change.path[:3] for change in changes} == {("spec", "ephemeralContainers", 1)}


def test_what_is_left_alone():
    policies = compiled(mutating("label", ["*"], labelled(team="a")))
    assert run(policies, config_map(a="2"), config_map(a="1")).changes
    assert not run(policies, config_map(a="1"), config_map(a="1")).changes
    leaving = edited(config_map(), "metadata", "deletionTimestamp", "2030-01-01T00:00:00Z")
    assert not run(policies, relabelled(leaving), leaving).changes
    assert run(policies, bare("ReplicaSet")).changes
    assert not run(policies, edited(bare("ReplicaSet"), "metadata", "ownerReferences", [{"controller": True}])).changes
    assert not run(compiled(mutating("label", ["admit.dev/v1/Policy"], labelled(team="a"))), RESTRICTED).changes


def test_an_immutable_config_map_keeps_its_data_and_only_the_rest_is_reported():
    policies = compiled(mutating("both", ["ConfigMap"], {"data": {"b": "2"}}, labelled(team="a")))
    sealed = config_map(a="1") | {"immutable": True}
    (made,) = run(policies, relabelled(sealed), sealed).made
    assert made.describe() == 'set metadata.labels.team to "a"'


def test_policies_run_by_name_and_remedies_last():
    last, first = (mutating(name, ["Pod"], labelled(by=name)) for name in "ba")
    policies = compiled(RESTRICTED, last, SIDECAR, first)
    result = run(policies, bare("Pod")).object
    assert result["metadata"]["labels"] == {"by": "b"}
    assert [each["name"] for each in result["spec"]["containers"]] == ["proxy", "app"]
    assert decide(policies, request(result)).allowed


def test_a_second_call_appends_nothing_again():
    once = run(compiled(TOLERATE), bare("Pod")).object
    assert once["spec"]["tolerations"] == [{"key": "spot"}]
    assert not run(compiled(TOLERATE), edited(once, "spec", "tolerations", 0, "operator", "Equal")).changes


def test_a_rule_that_never_settles_changes_only_what_an_update_writes():
    policies = compiled(mutating("prefix", ["ConfigMap"], {"data": {"a": "x-{{ request.object.data.a }}"}}))
    stored = run(policies, config_map(a="1")).object
    assert not run(policies, relabelled(stored), stored).changes
    assert run(policies, config_map(a="2"), stored).object["data"] == {"a": "x-2"}


@pytest.mark.parametrize(
    "broken",
    [
        [{"op": "replace", "path": "/spec/missing", "value": 1}],
        [{"op": "add", "path": "/spec/hostNetwork", "value": "yes"}],
        [{"op": "replace", "path": "/kind", "value": "Service"}],
    ],
)
@pytest.mark.parametrize("failure_policy", ["Fail", "Ignore"])
def test_an_error_drops_all_of_its_policys_changes_and_no_others(broken, failure_policy):
    policy = mutating("a", ["Pod"], labelled(a="1"), broken, failurePolicy=failure_policy)
    mutation = run(compiled(policy, mutating("b", ["Pod"], labelled(b="1"))), bare("Pod"))
    assert mutation.object == edited(bare("Pod"), "metadata", "labels", {"b": "1"})
    assert [each.result for each in mutation.findings] == ["error"]
    assert mutation.allowed == (failure_policy == "Ignore")


def test_an_exception_stops_a_mutator():
    spec = {"policies": ["sidecar"], "match": {"names": ["app"]}, "reason": "it has its own"}
    exception = {"apiVersion": "admit.dev/v1", "kind": "PolicyException", "metadata": {"name": "own"}, "spec": spec}
    policies = compiled(SIDECAR, exception)
    assert [each.exception for each in run(policies, bare("Pod")).findings] == ["own"]
    assert run(policies, bare("Pod", "other")).changes


def test_an_override_turns_remedies_on_for_some_namespaces():
    def policies(namespace):
        overrides = [{"match": {"namespaces": [namespace]}, "mutate": True}]
        return compiled(RESTRICTED | {"spec": {"extends": RESTRICTED["spec"]["extends"], "overrides": overrides}})

    assert run(policies("team"), bare("Pod")).changes
    assert not run(policies("other"), bare("Pod")).changes


def test_no_key_or_value_of_a_secret_is_described():
    copying = mutating("copy", ["Secret"], {"data": {"{{ request.object.data.a }}": "{{ request.object.data.a }}"}})
    (made,) = run(compiled(copying), config_map(a="c2VjcmV0") | {"kind": "Secret"}).made
    assert made.describe() == "changed data"
