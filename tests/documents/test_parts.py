"""A part of a document, such as an item of a List, keeps its lines and carets."""

import pytest
from msgspec import Struct

from webhook.base.errors import InputError
from webhook.documents import read_documents
from webhook.documents.place import Place

LIST = """\
kind: List
items:
- kind: A
  size: 1
- kind: B
  size: large
"""


class Item(Struct):
    size: int


@pytest.mark.parametrize("strict", [False, True], ids=["by-line", "by-libyaml"])
def test_an_item_of_a_list_keeps_its_place(strict: bool) -> None:
    first, second = read_documents(LIST, "list.yaml", strict=strict)[0].items()
    assert (first.value, first.line, second.line, second.line_of(("size",))) == ({"kind": "A", "size": 1}, 3, 5, 6)
    problem = second.problem(("size",), "too large")
    assert (problem.file, problem.line, problem.column, problem.source) == ("list.yaml", 6, 9, "  size: large")


def test_any_other_document_is_its_own_item() -> None:
    (document,) = read_documents("kind: A\n", "a.yaml")
    assert document.items() == [document]


def test_converting_a_part_points_into_the_whole() -> None:
    (document,) = read_documents(LIST, "list.yaml")
    with pytest.raises(InputError) as caught:
        Place(document).at("items", 1).convert(document.value["items"][1], Item)
    assert [(each.line, each.message) for each in caught.value.problems] == [
        (6, '"size" must be a number, not a string')
    ]
