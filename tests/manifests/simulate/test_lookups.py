import pytest

from tests.manifests.forms.unknowns import show
from webhook.base.data import Unknown
from webhook.engine.lookups import ApiCall, CallFailed, Source, UnknownError
from webhook.manifests import OfflineLookups, load_objects

MAPS = Source("", "ConfigMap")


def settings(name, namespace="a", **labels):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def names(objects):
    return [value["metadata"]["name"] for value in objects]


def beside(*objects):
    return lambda kind: [value for value in objects if value["kind"] == kind]


def test_the_input_answers_by_name_but_does_not_list_the_cluster():
    lookups = OfflineLookups(alongside=beside(settings("new")))
    assert names([lookups.get(MAPS, "a", "new")]) == ["new"]
    for question in (
        lambda: lookups.get(MAPS, "a", "other"),
        lambda: lookups.objects(MAPS),
        lambda: lookups.namespace("a"),
    ):
        with pytest.raises(UnknownError):
            question()


def test_the_cluster_is_the_whole_truth_for_its_kinds():
    lookups = OfflineLookups([settings("old"), settings("far", "b")], alongside=beside(settings("new"), settings("me")))
    lookups.subject = ("", "ConfigMap", "a", "me")
    assert names(lookups.objects(MAPS)) == ["new", "old", "far"]
    assert names(lookups.objects(Source("", "ConfigMap", "b"))) == ["far"]
    assert lookups.get(MAPS, "a", "other") is lookups.get(MAPS, "a", "me") is None
    with pytest.raises(UnknownError, match="list of secrets"):
        lookups.objects(Source("", "Secret"))


def test_an_empty_list_says_that_there_are_none(tmp_path):
    (tmp_path / "none.yaml").write_text("{apiVersion: v1, kind: ConfigMapList, items: []}")
    assert OfflineLookups(m.value for m in load_objects([tmp_path], empty_lists=True)).objects(MAPS).all() == []


def test_a_complete_lookups_has_no_doubts():
    lookups = OfflineLookups(complete=True)
    assert lookups.objects(MAPS).all() == []
    assert show(lookups.namespace("a"))["metadata"]["labels"] == {"kubernetes.io/metadata.name": "a"}


@pytest.mark.parametrize("tier", [Unknown(("metadata",), ""), 1], ids=["hole", "wrong-type"])
def test_an_object_that_is_not_whole_is_no_answer(tier):
    with pytest.raises(UnknownError):
        OfflineLookups([settings("x", tier=tier)]).get(MAPS, "a", "x")


WORLD = OfflineLookups([settings("one", tier="web"), settings("two", tier="db"), settings("three", "b")])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/api/v1/configmaps", ["one", "two", "three"]),
        ("/api/v1/namespaces/b/configmaps", ["three"]),
        ("/api/v1/configmaps?labelSelector=tier%3Dweb", ["one"]),
        ("/api/v1/configmaps?labelSelector=tier!=web", ["two", "three"]),
        ("/api/v1/configmaps?labelSelector=tier,tier+notin+(web,x)", ["two"]),
        ("/api/v1/configmaps?labelSelector=!tier", ["three"]),
        ("/api/v1/namespaces/a/configmaps/two", ["two"]),
        ("/api/v1/namespaces/a/configmaps/absent", CallFailed),
        ("/api/v1/configmaps?fieldSelector=a=b", UnknownError),
        ("/api/v1/namespaces/a", UnknownError),
        ("/apis/example.com/v1/widgets", UnknownError),
        ("/version", UnknownError),
    ],
)
def test_api_calls(path, expected):
    if isinstance(expected, list):
        answer = WORLD.call(ApiCall(path))
        assert names(answer.get("items", [answer])) == expected
    else:
        with pytest.raises(expected):
            WORLD.call(ApiCall(path))


def test_lookups_beside_others_share_only_what_those_cannot_change():
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "a"}, "spec": {}}
    marked = {"name": "fast", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    fast = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": marked}
    plain = OfflineLookups([account, claim])
    other = plain.beside(lambda kind: [fast] if kind == "StorageClass" else [])
    assert plain.known("", "ServiceAccount")[0] is other.known("", "ServiceAccount")[0]
    claims = [each.known("", "PersistentVolumeClaim")[0]["spec"] for each in (plain, other)]
    assert [each.get("storageClassName") for each in claims] == [None, "fast"]
    in_shop = plain.beside(lambda kind: [], "shop")
    # Only the object under review goes to that namespace.
    assert in_shop.identity(account)[2] == "shop" and in_shop.find("", "ServiceAccount", "default", "a")


def test_calls_share_the_items_of_a_list_and_each_leaves_out_its_own_subject():
    lookups, answers = OfflineLookups([settings("old")], alongside=beside(settings("x"), settings("y"))), []
    for name in "xy":
        lookups.subject = ("", "ConfigMap", "a", name)
        answers.append(lookups.call(ApiCall("/api/v1/configmaps"))["items"])
    assert [*map(names, answers)] == [["old", "y"], ["old", "x"]]
    assert answers[0][0] is answers[1][0] and "kind" not in answers[0][0]
