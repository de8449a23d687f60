import pytest

from tests.manifests.holes import show
from webhook.data import Unknown
from webhook.engine.world import ApiCall, CallFailed, Source, Undecided
from webhook.manifests import OfflineWorld, load_objects

MAPS = Source("", "ConfigMap")


def settings(name, namespace="a", **labels):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def names(objects):
    return [value["metadata"]["name"] for value in objects]


def beside(*objects):
    return lambda kind: [value for value in objects if value["kind"] == kind]


def test_the_input_answers_by_name_but_does_not_list_the_cluster():
    world = OfflineWorld(alongside=beside(settings("new")))
    assert names([world.get(MAPS, "a", "new")]) == ["new"]
    for question in (lambda: world.get(MAPS, "a", "other"), lambda: world.objects(MAPS), lambda: world.namespace("a")):
        with pytest.raises(Undecided):
            question()


def test_the_cluster_is_the_whole_truth_for_its_kinds():
    world = OfflineWorld([settings("old"), settings("far", "b")], alongside=beside(settings("new"), settings("me")))
    world.subject = ("", "ConfigMap", "a", "me")
    assert names(world.objects(MAPS)) == ["new", "old", "far"]
    assert names(world.objects(Source("", "ConfigMap", "b"))) == ["far"]
    assert world.get(MAPS, "a", "other") is world.get(MAPS, "a", "me") is None
    with pytest.raises(Undecided, match="list of secrets"):
        world.objects(Source("", "Secret"))


def test_an_empty_list_says_that_there_are_none(tmp_path):
    (tmp_path / "none.yaml").write_text("{apiVersion: v1, kind: ConfigMapList, items: []}")
    assert OfflineWorld(m.value for m in load_objects([tmp_path], empty_lists=True)).objects(MAPS) == []


def test_a_complete_world_has_no_doubts():
    world = OfflineWorld(complete=True)
    assert world.objects(MAPS) == []
    assert show(world.namespace("a"))["metadata"]["labels"] == {"kubernetes.io/metadata.name": "a"}


@pytest.mark.parametrize("tier", [Unknown(("metadata",), ""), 1], ids=["hole", "wrong-type"])
def test_an_object_that_is_not_whole_is_no_answer(tier):
    with pytest.raises(Undecided):
        OfflineWorld([settings("x", tier=tier)]).get(MAPS, "a", "x")


WORLD = OfflineWorld([settings("one", tier="web"), settings("two", tier="db"), settings("three", "b")])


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
        ("/api/v1/configmaps?fieldSelector=a=b", Undecided),
        ("/api/v1/namespaces/a", Undecided),
        ("/apis/example.com/v1/widgets", Undecided),
        ("/version", Undecided),
    ],
)
def test_api_calls(path, expected):
    if isinstance(expected, list):
        answer = WORLD.call(ApiCall(path))
        assert names(answer.get("items", [answer])) == expected
    else:
        with pytest.raises(expected):
            WORLD.call(ApiCall(path))
