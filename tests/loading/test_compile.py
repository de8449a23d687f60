import pytest

from tests.kyverno import build as kyverno
from tests.support.objects import policy
from webhook.base.errors import InputError
from webhook.documents import Document
from webhook.loading import loader
from webhook.loading.compile import compile_documents, compile_each

KYVERNO = kyverno.policy(kyverno.rule({"pattern": {"spec": {"a": 1}}}), name="k")


def good(name, assertion="`false`"):
    return policy(name, ["Pod"], assertion)


def broken(name):
    return good(name, "no such (")


def by_origin(**values):
    return {origin: Document(value, origin) for origin, value in values.items()}


def files(**values):
    return list(by_origin(**values).values())


def names(loaded):
    return list(dict.fromkeys(rule.policy.name for rule in loaded.policies.rules))


def test_every_document_gets_a_status_however_many_are_broken():
    refused = kyverno.policy({"name": "m", "match": kyverno.rule({})["match"], "generate": {"a": 1}}, name="m")
    documents = files(a=good("a"), b=broken("b"), twin=good("a"), k=KYVERNO, k2=KYVERNO, m=refused)
    found = {
        status.document.file: [key for key in ("rules", "problems", "clashes", "unsupported") if getattr(status, key)]
        for status in compile_each(documents)
    }
    assert found == {
        "a": ["rules"],
        "b": ["problems"],
        "twin": ["rules", "clashes"],
        "k": ["rules"],
        "k2": ["rules", "clashes"],
        "m": ["unsupported"],
    }


def test_files_load_whole_or_not_at_all():
    with pytest.raises(InputError) as raised:
        compile_documents(files(a=broken("a"), b=good("b"), c=broken("c")), resources=by_origin(d=broken("d")))
    assert [problem.file for problem in raised.value.problems] == ["a", "c"]


def test_a_broken_resource_falls_back_to_its_last_good_version_or_is_left_out():
    last_good = by_origin(a=good("a"), c=broken("c"), d=good("d", "`true`"), deleted=good("deleted"))
    resources = by_origin(a=broken("a"), b=broken("b"), c=broken("c"), d=good("d"))
    loaded = compile_documents([], resources=resources, last_good=last_good)
    assert loaded.accepted == {"a": last_good["a"], "d": resources["d"]}
    assert (names(loaded), list(loaded.errors)) == (["a", "d"], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("file", "resource"), [(good("k"), good("k")), (good("k"), KYVERNO), (KYVERNO, good("k")), (KYVERNO, KYVERNO)]
)
def test_a_resource_cannot_take_the_name_of_a_file(file, resource):
    loaded = compile_documents(files(file=file), resources=by_origin(resource=resource))
    assert ({rule.policy.file for rule in loaded.policies.rules}, list(loaded.errors)) == ({"file"}, ["resource"])


def test_an_older_resource_keeps_its_name_through_its_last_good_version():
    resources = by_origin(older=broken("a"), newer=good("a"))
    loaded = compile_documents([], resources=resources, last_good=by_origin(older=good("a")))
    assert list(loaded.accepted) == ["older"]
    assert 'another policy is named "a"' in loaded.errors["newer"]


def test_a_broken_kyverno_exception_does_not_keep_out_the_policy_that_it_names():
    mistyped = {"all": [kyverno.condition("a", "Equalz", "b")]}
    resources = by_origin(sound=kyverno.exception("k"), broken=kyverno.exception("k", name="b", conditions=mistyped))
    loaded = compile_documents(files(file=KYVERNO), resources=resources)
    assert (names(loaded), [each.name for each in loaded.policies.embedded_exceptions]) == (["k"], ["kyverno/e"])
    assert 'unknown operator "Equalz"' in loaded.errors["broken"]


def test_each_version_is_compiled_once_and_a_crash_keeps_out_only_its_resource(monkeypatch):
    compiled, real = [], loader.compile_policies

    def counting(document, *rest):
        compiled.append(document.file)
        if document.file == "crash":
            raise ZeroDivisionError
        return real(document, *rest)

    monkeypatch.setattr(loader, "compile_policies", counting)
    resources = by_origin(a=broken("a"), crash=good("b"), c=good("c"))
    loaded = compile_documents([], resources=resources, last_good=by_origin(a=good("a")))
    assert (compiled, names(loaded)) == (["a", "a", "crash", "c"], ["a", "c"])
    assert "cannot compile: ZeroDivisionError()" in loaded.errors["crash"]
    compile_documents([], resources=loaded.accepted, cache=loaded.cache)
    assert len(compiled) == 4
