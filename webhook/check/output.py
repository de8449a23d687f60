"""The report of `admit check`, in the format that `-o` names."""

from collections.abc import Iterable

from webhook.engine.rule import Rule
from webhook.reports.model import Report
from webhook.reports.text import render_text


def render(report: Report, output: str, rules: Iterable[Rule], verbose: bool) -> str:
    # To start quickly, only the format that is asked for is imported.
    if output == "json":
        from webhook.reports.json import render_json

        return render_json(report)
    if output == "sarif":
        from webhook.reports.sarif import render_sarif

        return render_sarif(report, rules)
    if output == "junit":
        from webhook.reports.junit import render_junit

        return render_junit(report)
    if output == "github":
        from webhook.reports.github import render_github

        return render_github(report)
    return render_text(report, verbose)
