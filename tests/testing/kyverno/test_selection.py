"""Which resources an expectation of a Kyverno test is about."""

import pytest
from msgspec import convert

from tests.kyverno.build import thing
from webhook.testing.kyverno.formats import Expectation
from webhook.testing.kyverno.selection import Selection

RESOURCES = [thing({}, "a"), thing({}, "b"), thing({}, "a", namespace="shop")]
SPEC = {"group": "example.com", "version": "v1", "namespace": "shop", "name": "a"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"resources": ["b", "a"]}, [1, 0, 2]),
        ({"resources": ["shop/a"]}, [2]),
        ({"resources": ["b"], "resourceSpecs": [SPEC]}, [1, 2]),
        ({"resources": ["b"], "resourceSpecs": [SPEC | {"version": "v2"}]}, [1]),
        ({"resourceSpecs": [SPEC]}, [0, 1, 2]),
        ({"resources": ["nobody"]}, [0, 1, 2]),
    ],
)
def test_selection(fields, expected):
    expectation = convert({"policy": "p", "rule": "r", "result": "pass", **fields}, Expectation)
    assert Selection(RESOURCES).of(expectation) == [RESOURCES[index] for index in expected]
