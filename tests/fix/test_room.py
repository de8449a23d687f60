"""Fixes are worked out for the results that SARIF has room for, and no others."""

import json

from tests.fix.examples import NON_ROOT, WEB, needs_label, policy
from webhook.check import run
from webhook.fix import advice
from webhook.reports import sarif


def test_results_past_the_limit_get_no_work(check, write, monkeypatch):
    remedied, names = advice.remedied, []
    monkeypatch.setattr(sarif, "MOST_RESULTS", 3)
    monkeypatch.setattr(run, "_SHARE_CHARACTERS", 1)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0}, raising=False)
    monkeypatch.setattr(
        advice, "remedied", lambda *given, **more: names.append(given[1].name) or remedied(*given, **more)
    )
    write("p.yaml", policy(needs_label("team"), "ConfigMap", more="  action: Warn\n"))
    maps = [f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: map-{number}}}\n" for number in range(5)]
    webs = [WEB.replace("name: web", f"name: web-{number}") for number in range(2)]
    write("m/all.yaml", "---\n".join([*maps, *webs]))
    results = json.loads(check("-p", "p.yaml", *NON_ROOT, "m", output="sarif").stdout)["runs"][0]["results"]
    shown = [each["locations"][0]["logicalLocations"][0]["name"] for each in results if each["fixes"]]
    # The denials that take the warnings' room come later.
    assert (shown, names) == (["web-0", "web-1", "map-0"], ["map-0", "map-1", "map-2", "web-0", "web-1"])
