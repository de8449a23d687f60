"""SARIF 2.1.0, for code scanning."""

import os
from collections.abc import Iterable
from importlib.metadata import version
from itertools import starmap
from pathlib import Path
from typing import Final
from urllib.parse import quote

from webhook.base.data import Object
from webhook.base.errors import Problem
from webhook.engine.rule import Rule
from webhook.reports.json import to_json
from webhook.reports.model import Record, Report

_SCHEMA: Final = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS: Final = {"Deny": "error", "Warn": "warning", "Audit": "note"}
# GitHub turns these scores back into the same words.
_SCORES: Final = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}


def render_sarif(report: Report, rules: Iterable[Rule]) -> str:
    described = {rule.full_name: rule for rule in rules}
    indexes = {name: index for index, name in enumerate(described)}
    problems = report.problems + report.flaws
    driver = {"name": "admit", "version": version("admit"), "rules": [*starmap(_rule, described.items())]}
    run = {
        "tool": {"driver": driver},
        "invocations": [
            {"executionSuccessful": not problems, "toolExecutionNotifications": [*map(_notification, problems)]}
        ],
        # Code scanning opens an alert for every result, suppressed or not, so what was skipped is left out.
        "results": [_result(record, indexes) for record in report.records if record.finding.result != "skip"],
    }
    return to_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(name: str, rule: Rule) -> Object:
    description = rule.policy.description.strip() or name
    properties: Object = {"severity": rule.policy.severity}
    if score := _SCORES.get(rule.policy.severity):
        properties["security-severity"] = score
    if rule.policy.category:
        properties["tags"] = [rule.policy.category]
    return {
        "id": name,
        "shortDescription": {"text": description.partition("\n")[0]},
        "fullDescription": {"text": description},
        "help": {"text": rule.fix or description},
        "defaultConfiguration": {"level": _LEVELS[rule.action]},
        "properties": properties,
    }


def _result(record: Record, indexes: dict[str, int]) -> Object:
    finding, resource = record.finding, record.resource
    location = _location(record.file, record.line)
    location["logicalLocations"] = [{"name": resource.name, "fullyQualifiedName": str(resource), "kind": "resource"}]
    prefix = "" if finding.result == "fail" else f"{finding.result}: "
    return {
        "ruleId": finding.rule_id,
        "ruleIndex": indexes.get(finding.rule_id, -1),
        "level": "warning" if finding.verdict == "undecided" else _LEVELS[finding.action],
        "message": _message(f"{prefix}{resource}: {record.message}", *finding.details),
        "locations": [location],
        "properties": {"result": finding.result, "action": finding.action, "field": finding.field},
    }


def _notification(problem: Problem) -> Object:
    locations = [_location(problem.file, problem.line)] if problem.file else []
    return {"level": "error", "message": _message(problem.message, problem.help), "locations": locations}


def _message(*lines: str) -> Object:
    # `[text](target)` is a link in SARIF's plain text, and an object's own text must not become one.
    return {"text": "\n".join(filter(None, lines)).replace("](", "\\](")}


def _location(file: str, line: int) -> Object:
    if not file:
        return {}
    path = Path(os.path.abspath(file))
    uri = quote(path.relative_to(Path.cwd()).as_posix()) if path.is_relative_to(Path.cwd()) else path.as_uri()
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}}
