"""The value parsers, against written answers, plain reference implementations and seeded noise."""

import contextlib
import re
from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.base.memo import memoize
from webhook.kube.duration import format_duration, parse_duration
from webhook.kube.glob import compile_glob, compile_globs, glob_match
from webhook.kube.image import Image, parse_image
from webhook.kube.quantity import NANO, OutOfRange, canonical_quantity, parse_quantity
from webhook.kube.semver import compile_range, parse_version

fuzz = settings(derandomize=True, deadline=None, max_examples=500, database=None)
DIGEST = "sha256:" + "a" * 64


def joined(*pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@fuzz
@given(st.lists(joined(*"ab*?.[\n"), max_size=3), joined(*"ab.[\n"))
@pytest.mark.slow
def test_globs_agree_with_a_regular_expression(patterns, text):
    regexes = ["".join({"*": ".*", "?": "."}.get(char, re.escape(char)) for char in each) for each in patterns]
    expected = [re.fullmatch(regex, text, re.DOTALL) is not None for regex in regexes]
    assert [compile_glob(each)(text) for each in patterns] == [glob_match(each, text) for each in patterns] == expected
    assert compile_globs(patterns)(text) == any(expected)


@pytest.mark.parametrize(
    "pattern", ["*a" * 1000 + "*b*", "*a?" * 1000 + "*b*", "*" + "a" * 100_000 + "b*", "?" * 100_000]
)
def test_a_hostile_glob_ends(pattern):
    assert not compile_glob(pattern)("a" * 1_000_000)


def test_a_long_loose_piece_is_refused():
    with pytest.raises(ValueError, match="at most 256"):
        compile_glob("*" + "a?" * 200 + "*")


SCALES = {
    "": 1,
    "n": Fraction(1, NANO),
    "m": Fraction(1, 1000),
    "k": 1000,
    "G": 10**9,
    "Ki": 1024,
    "Gi": 2**30,
    "e3": 1000,
}


@fuzz
@given(st.integers(0, 10**6), joined(*"0159", most=12), st.sampled_from(list(SCALES)))
@pytest.mark.slow
def test_a_quantity_is_exact_and_rounds_up_to_a_billionth(whole, fraction, suffix):
    text = f"{whole}.{fraction}{suffix}"
    exact = Fraction(f"{whole}.{fraction}0") * SCALES[suffix] * NANO
    nanos = parse_quantity(text).nanos
    assert 0 <= nanos - exact < 1
    assert parse_quantity("-" + text).nanos == -nanos
    assert parse_quantity(canonical_quantity(text)).nanos == nanos


@fuzz
@given(joined(*"019.+-eEimKG ", "\u0661", "999") | st.text(max_size=6))
def test_any_text_is_a_quantity_or_a_value_error(text):
    with contextlib.suppress(ValueError):
        assert parse_quantity(str(parse_quantity(text))).nanos == parse_quantity(text).nanos


@pytest.mark.parametrize("text", ["1e999999999999", "1e-999999999999", "9" * 10**6, "1e" + "9" * 10**6], ids=len)
def test_a_huge_quantity_is_refused(text):
    with pytest.raises(OutOfRange):
        parse_quantity(text)


def test_quantities_are_read_and_written_as_the_api_server_does(cluster):
    numbers = ["", "0", "1", "+1", "01", "1.", ".5", "0.1", "1.5", "1.500", "8", "1000", "1024", "1536", "0.0000000001"]
    suffixes = ["", "n", "u", "m", "k", "K", "M", "E", "Ki", "Mi", "Ei", "e3", "E2", "e-1", "e-12", "i", "mi", "e"]
    for suffix in suffixes:
        for text in filter(None, (number + suffix for number in numbers)):
            volumes = [{"name": "v", "emptyDir": {"sizeLimit": text}}]
            template = {"spec": {"containers": [{"name": "a", "image": "a"}], "volumes": volumes}}
            holder = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "a"}, "template": template}
            response = cluster.try_create(holder, dry_run=True)
            if response.ok:
                assert (
                    canonical_quantity(text) == response.json["template"]["spec"]["volumes"][0]["emptyDir"]["sizeLimit"]
                ), text
            else:
                with pytest.raises(ValueError):
                    canonical_quantity(text)


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("nginx", Image("docker.io", "library/nginx", None, None)),
        ("index.docker.io/nginx:1", Image("docker.io", "library/nginx", "1", None)),
        ("team/app", Image("docker.io", "team/app", None, None)),
        ("localhost/app", Image("localhost", "app", None, None)),
        ("localhost:5000", Image("docker.io", "library/localhost", "5000", None)),
        (f"[::1]:5000/a/b__c:v1@{DIGEST}", Image("[::1]:5000", "a/b__c", "v1", DIGEST)),
        ("ghcr.io.example.com/app", Image("ghcr.io.example.com", "app", None, None)),
        *((text, None) for text in ("", "Nginx", "a:", "a/", "a//b", "a\n", " a", "a@sha256:abc", "a_-b", "a" * 256)),
        (f"a@{DIGEST.upper()}", None),
        ("user@ghcr.io/app", None),
    ],
)
def test_images(reference, expected):
    if expected:
        assert parse_image(reference).normalized() == expected
    else:
        with pytest.raises(ValueError, match="not an image"):
            parse_image(reference)


@fuzz
@given(joined(*"aA1./:@_-", "localhost", "ghcr.io/", "@" + DIGEST, ":v1") | st.text(max_size=6))
def test_an_image_that_parses_is_exactly_its_parts(text):
    with contextlib.suppress(ValueError):
        image = parse_image(text)
        parts = (
            image.registry and image.registry + "/",
            image.repository,
            image.tag and ":" + image.tag,
            image.digest and "@" + image.digest,
        )
        assert "".join(filter(None, parts)) == text


@pytest.mark.parametrize("text", ["a" * 10**6 + "!", "a-" * 10**6 + "/b", "a." * 10**6 + "!/b"], ids=len)
def test_a_hostile_image_ends(text):
    with pytest.raises(ValueError):
        parse_image(text)


@fuzz
@given(st.integers(-(2**63), 2**63 - 1))
def test_a_duration_survives_being_written(nanos):
    assert parse_duration(format_duration(nanos)) == nanos


@pytest.mark.parametrize(
    "text", ["", "1", "-", ".s", "1d", "1h 1m", "1h-1m", "300y", "9999999999h", "9" * 5000 + "s"], ids=len
)
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


def test_versions_are_in_the_order_of_the_specification():
    pre = ["alpha", "alpha.1", "alpha.beta", "beta", "beta.2", "beta.11", "rc.1"]
    ordered = [*(f"1.0.0-{each}" for each in pre), "1.0.0+build", "1.2.0", "1.10.0", "2.0.0"]
    assert all(parse_version(a) < parse_version(b) for a, b in pairwise(ordered))


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        ("1.x", "1.2.3 1.3.0"),
        ("1.x.x", "1.2.3 1.3.0"),
        (">1.2.x", "1.3.0 2.0.0"),
        ("!= 1.x", "2.0.0"),
        ("<=1.2.3 || 2.0.0", "1.2.3 2.0.0"),
    ],
)
def test_ranges(text, inside):
    assert [each for each in ("1.2.3", "1.3.0", "2.0.0") if compile_range(text)(parse_version(each))] == inside.split()


def test_a_memo_is_bounded_and_keeps_no_long_text():
    calls = []
    remembered = memoize(calls.append, size=2)
    for key in ("a", "a", "b" * 1000, "b" * 1000, "c", "d", "a"):
        remembered(key)
    assert [key[0] for key in calls] == list("abbcda")
