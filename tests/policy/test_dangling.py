"""Names in exceptions that nothing loaded has."""

import difflib
from unittest.mock import Mock

from webhook.documents import Document
from webhook.documents.place import Place
from webhook.policy.dangling import dangling_names


def test_a_name_is_spell_checked_once_for_each_set_of_known_names(monkeypatch):
    def advice(known):
        (problem,) = dangling_names("e", Place(Document(["known-teem"], "e.yaml")), "policy", ["known-teem"], known)
        return problem.level, problem.help

    monkeypatch.setattr(difflib, "get_close_matches", searches := Mock(wraps=difflib.get_close_matches))
    for _ in range(50):
        assert advice(["known-team", "limits"]) == ("error", 'did you mean "known-team"?')
        assert advice(["limits"]) == ("warning", "expected one of: limits")
    assert searches.call_count <= 4
