import pytest

from webhook.reports.json import stream_json, to_json


@pytest.mark.parametrize("items", [[], [1], [{"text": 'a\n  "items": [\u202e', "list": [[], {}]}, None]], ids=len)
def test_streamed_json_is_the_same_text_as_whole_json(items):
    document = {"before": {"a": [1]}, "items": items, "after": []}
    assert "".join(stream_json(document | {"items": iter(items)})) == to_json(document)
