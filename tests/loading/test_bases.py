import pytest

from tests.loading.test_compile import broken, by_origin, files, good, names
from tests.policy.deciding import compiled, document
from tests.policy.test_overrides import CLUSTER, RULES, STAGED, said, sized
from webhook.base.errors import InputError
from webhook.documents import Document
from webhook.loading.compile import compile_documents


def extension(name, base, **spec):
    return good(name) | {"spec": {"extends": base, **spec}}


def assertions(loaded):
    return {policy.definition.name: policy.definition.spec.rules[0].assertion for policy in loaded.native}


def recorded(loaded):
    return {key: Document(each.value | loaded.bases[key], key) for key, each in loaded.accepted.items()}


def test_chains_load_in_any_order_and_keep_the_members_of_a_set():
    documents = files(
        c=extension("c", "b/require-image-digest"), b=extension("b", "a"), a=extension("a", "builtin:core")
    )
    assert {"c", "b/require-image-digest", "a/require-resource-limits"} <= set(names(compile_documents(documents)))


@pytest.mark.parametrize(
    ("spec", "size", "action"),
    [
        ("", 7, "Deny"),
        ("action: Warn", 7, "Warn"),
        ("params: {most: 8}", 7, None),
        ("overrides: [{match: {namespaces: [shop]}, action: Warn, params: {most: 1}}]", 2, "Warn"),
    ],
)
def test_what_an_extension_sets_holds_in_the_overrides_of_its_base(spec, size, action):
    loaded = compiled(document(RULES + STAGED + "exclude: {names: [other]}"), document(f"extends: p\n{spec}", "q"))
    base = [("fail", "Deny")] if size > 5 else []
    assert said(loaded, sized(size), cluster=CLUSTER) == base + ([("fail", action)] if action else [])


def test_the_action_of_an_extension_replaces_that_of_a_rule():
    base = document(RULES.replace("name: size", "name: size, action: Deny"))
    loaded = compiled(base, document("extends: p\naction: Audit", "q"))
    assert [rule.action for rule in loaded.policies.rules] == ["Deny", "Audit"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([extension("a", "a")], "a extends a"),
        ([extension("a", "b"), extension("b", "c"), extension("c", "b")], "b extends c extends b"),
        ([extension("a", "none")], 'is named "none"'),
        ([extension("a", "b"), broken("b")], '"b" does not load'),
        ([extension("a", "b/x"), good("b")], 'no policy is named "b/x"'),
        ([extension(f"p{n}", f"p{n + 1}") for n in range(1000)], "more than 16"),
    ],
)
def test_mistakes(values, message):
    with pytest.raises(InputError, match=message):
        compile_documents(Document(value, "p.yaml") for value in values)


def test_the_cache_lasts_as_long_as_the_base():
    resources = by_origin(b=extension("b", "a"), a=good("a"))
    first = compile_documents([], resources=resources)
    assert compile_documents([], resources=resources, cache=first.cache).policies.rules == first.policies.rules
    changed = compile_documents([], resources=resources | by_origin(a=good("a", "`true`")), cache=first.cache)
    assert assertions(changed) == {"a": "`true`", "b": "`true`"}


@pytest.mark.parametrize(
    ("change", "errors", "in_force"),
    [({"a": broken("a")}, {"a"}, "abc"), ({}, {"b"}, "bc"), ({"a": extension("a", "c")}, {"a"}, "abc")],
    ids=["broken", "deleted", "cycle"],
)
def test_extensions_outlive_their_base(change, errors, in_force):
    extensions = {"c": extension("c", "b"), "b": extension("b", "a")}
    last_good = recorded(compile_documents([], resources=by_origin(**extensions, a=good("a"))))
    loaded = compile_documents([], resources=by_origin(**extensions, **change), last_good=last_good)
    assert (loaded.errors.keys(), assertions(loaded)) == (errors, dict.fromkeys(in_force, "`false`"))
    assert loaded.orphans == (set() if change else {"b"})


def test_an_extension_that_a_new_base_does_not_fit_keeps_the_old_one():
    old = good("a")
    old["spec"]["params"] = {"x": 1}
    resources = by_origin(b=extension("b", "a", params={"x": 2}))
    last_good = recorded(compile_documents(files(a=old), resources=resources))
    loaded = compile_documents(files(a=good("a", "`true`")), resources=resources, last_good=last_good)
    assert assertions(loaded) == {"a": "`true`", "b": "`false`"}
    assert 'unknown param "x"' in loaded.errors["b"]


def test_the_files_of_a_server_cannot_extend_a_resource():
    documents, resources = files(b=extension("b", "a")), by_origin(a=good("a"))
    assert names(compile_documents(documents, resources=resources)) == ["a", "b"]
    with pytest.raises(InputError, match="cannot extend a resource"):
        compile_documents(documents, resources=resources, files_stand_alone=True)


def test_a_missing_base_says_how_to_supply_it():
    with pytest.raises(InputError, match="help: name its file too, with another -p or as a path to lint"):
        compile_documents(files(q=extension("q", "ceiling")))
    with pytest.raises(InputError, match=r'did you mean "ceilings"\? If not, name its file too'):
        compile_documents(files(p=good("ceilings"), q=extension("q", "ceiling")))
    errors = compile_documents([], resources={"q": Document(extension("q", "ceiling"), "q")}).errors
    assert "apply that policy too" in errors["q"]
