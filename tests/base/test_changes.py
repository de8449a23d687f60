import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webhook.base.changes import Change, ChangeError, applied, difference

VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "a", "b"]),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from(["name", "a", "b"]), inner),
    max_leaves=12,
)


@pytest.mark.parametrize(
    ("old", "changes", "new"),
    [
        ({"a": None}, [Change("set", ("a", "b", "c"), 1)], {"a": {"b": {"c": 1}}}),
        ({}, [Change("insert", ("a", "b", 0), 1), Change("insert", ("a", "b", 0), 2)], {"a": {"b": [2, 1]}}),
        ({"a": [1, 2, 3]}, [Change("remove", ("a", 0)), Change("set", ("a", 0), 9)], {"a": [9, 3]}),
        ({"a": None}, [Change("remove", ("a", "b")), Change("remove", ("c", 0))], {"a": None}),
        ({}, [Change("set", ("a",), {}), Change("set", ("a", "b"), 1)], {"a": {"b": 1}}),
    ],
)
def test_changes_apply_in_order_and_leave_their_inputs_alone(old, changes, new):
    before = copy.deepcopy((old, changes))
    assert applied(old, changes) == new
    assert (old, changes) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Change("set", ("a", "b"), 1), "cannot set a.b: a is of type string, not object"),
        (Change("set", ("l", 1), 1), "cannot set l[1]: l has no item 1"),
        (Change("insert", ("l", 2), 1), "cannot insert l[2]: l has no item 2"),
        (Change("insert", ("l",), 1), "cannot insert l: the document takes an item at an index, not at a key"),
        (Change("remove", ()), "cannot remove a whole document"),
    ],
)
def test_a_path_that_does_not_fit_is_an_error(change, message):
    with pytest.raises(ChangeError) as caught:
        applied({"a": "text", "l": [0]}, [change])
    assert str(caught.value) == message


def test_items_are_followed_by_name():
    old = [{"name": "a"}, {"name": "b"}]
    new = [{"name": "first"}, {"name": "a", "x": 1}, {"name": "b", "x": 1}]
    assert difference(old, new) == [Change("insert", (0,), new[0]), *(Change("set", (n, "x"), 1) for n in (1, 2))]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(VALUES, VALUES)
def test_the_difference_leads_from_one_value_to_the_other(old, new):
    assert json.dumps(applied(old, difference(old, new)), sort_keys=True) == json.dumps(new, sort_keys=True)
    assert difference(new, copy.deepcopy(new)) == []
