import pytest

from tests.chart.test_render import render

DEVELOPERS = "developers.subjects[0].kind=Group,developers.subjects[0].name=developers"


@pytest.mark.parametrize(("action", "verbs"), [("Warn", [["get", "list"]]), ("Disabled", [])])
def test_developers_may_read_the_data_of_the_bundled_policies_that_are_on(action, verbs):
    rules = render(DEVELOPERS, f"policies.builtin.platform={action}")["ClusterRole", "admit-developers"]["rules"]
    assert [each["verbs"] for each in rules if each["resources"] == ["poddisruptionbudgets"]] == verbs
