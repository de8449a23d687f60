"""SARIF 2.1.0, within the limits of GitHub's code scanning."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from importlib.metadata import version
from itertools import starmap
from pathlib import Path
from typing import Final
from urllib.parse import quote

from webhook.base.data import Object
from webhook.base.errors import Problem
from webhook.base.text import count, some_of
from webhook.engine.rule import Rule
from webhook.reports.json import to_json
from webhook.reports.model import Report
from webhook.reports.record import VERDICTS, Record, SuggestedFix

_SCHEMA: Final = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS: Final = {"Deny": "error", "Warn": "warning", "Audit": "note"}
# GitHub turns these scores back into the same words.
_SCORES: Final = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
# GitHub refuses a file with more results, and takes no longer names or descriptions.
MOST_RESULTS: Final = 25_000
_LONGEST_NAME: Final = 255
_LONGEST_DESCRIPTION: Final = 1024
_MOST_PATHS: Final = 20
_REGION: Final = ("startLine", "startColumn", "endLine", "endColumn")
_INDEX: Final = re.compile(r"\[\d+\]")


def render_sarif(report: Report, rules: Iterable[Rule]) -> str:
    described = {rule.full_name: rule for rule in rules}
    indexes = {name: index for index, name in enumerate(described)}
    # Code scanning opens an alert for every result, suppressed or not, so what was skipped is left out.
    records = [record for record in report.records if record.finding.result != "skip"]
    notifications = _notifications(report)
    if len(records) > MOST_RESULTS:
        message = f"only the worst {MOST_RESULTS:,} of {len(records):,} results are here"
        notifications.append(_notification("warning", Problem(message, "use -o json for all")))
        records = sorted(records, key=lambda each: VERDICTS.index(each.finding.verdict))[:MOST_RESULTS]
    found = zip(records, _fingerprints(records), strict=True)
    driver = {"name": "admit", "version": version("admit"), "rules": [*starmap(_rule, described.items())]}
    succeeded = not (report.problems or report.flaws)
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": succeeded, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(record, fingerprint, indexes) for record, fingerprint in found],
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
        "id": _rule_id(name),
        "shortDescription": _description(description.partition("\n")[0]),
        "fullDescription": _description(description),
        "help": _message(rule.fix or description),
        **({"helpUri": rule.policy.link} if rule.policy.link else {}),
        "defaultConfiguration": {"level": _LEVELS[rule.action]},
        "properties": properties,
    }


def _rule_id(name: str) -> str:
    """The rule's name, in which a digest stands for an end that is too long."""
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 33]}-{_digest(name)}"


def _result(record: Record, fingerprint: str, indexes: dict[str, int]) -> Object:
    finding, resource = record.finding, record.resource
    # Code scanning drops a result that has no file, so an object of a cluster gets a path that is made up.
    stand_in = "/".join(filter(None, ("cluster", resource.namespace, resource.kind, resource.name)))
    location = _location(record.file or stand_in, record.line)
    location["logicalLocations"] = [{"name": resource.name, "fullyQualifiedName": str(resource), "kind": "resource"}]
    prefix = "" if finding.result == "fail" else f"{finding.result}: "
    properties = {"result": finding.result, "action": finding.action, "field": finding.field}
    return {
        "ruleId": _rule_id(finding.rule_id),
        "ruleIndex": indexes.get(finding.rule_id, -1),
        "level": "warning" if finding.verdict == "undecided" else _LEVELS[finding.action],
        "message": _message(f"{prefix}{resource}: {record.message}", *record.details),
        "locations": [location],
        **({"relatedLocations": [{"id": 1, **_location(*record.values)}]} if record.values else {}),
        **({"fixes": [_fix(record.suggested)]} if record.suggested else {}),
        # Code scanning reads only this key. It need not be the hash of a line.
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": properties | ({"entry": record.entry} if record.entry else {}),
    }


def _fix(suggested: SuggestedFix) -> Object:
    changes = [
        {
            "artifactLocation": _artifact(file),
            "replacements": [
                {"deletedRegion": dict(zip(_REGION, region, strict=True)), "insertedContent": {"text": text}}
                for *region, text in replacements
            ],
        }
        for file, replacements in suggested.replacements.items()
    ]
    return {"description": _message(suggested.description), "artifactChanges": changes}


def _fingerprints(records: Iterable[Record]) -> Iterator[str]:
    """For each record, what tells it from the others and stays when lines move or containers are reordered."""
    seen: Counter[tuple[str, ...]] = Counter()
    for record in records:
        finding, resource = record.finding, record.resource
        field = record.stable_field or _INDEX.sub("[]", finding.field)
        subject = (record.entry, resource.group, str(resource), finding.container, field)
        key = (record.file, digest := _digest("\0".join((finding.rule_id, *subject))))
        seen[key] += 1
        yield f"{digest}:{seen[key]}"


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]


def _notifications(report: Report) -> list[Object]:
    left_out = [
        Problem(f"{count(len(paths), 'path')} {words}: {some_of(paths, _MOST_PATHS)}")
        for words, paths in report.left_out
    ]
    sorts = (
        ("error", "", report.problems + report.flaws),
        ("warning", "not rendered: ", report.not_rendered),
        ("warning", "not read: ", report.unread),
        ("warning", "not checked: ", report.unchanged),
        ("note", "not covered: ", report.uncovered),
        ("note", "changed at admission: ", report.mutations),
        ("note", "", left_out),
    )
    return [_notification(level, each, prefix) for level, prefix, problems in sorts for each in problems]


def _notification(level: str, problem: Problem, prefix: str = "") -> Object:
    locations = [_location(problem.file, problem.line)] if problem.file else []
    return {"level": level, "message": _message(prefix + problem.message, problem.help), "locations": locations}


def _message(*lines: str) -> Object:
    """In SARIF's plain text `[text](target)` is a link and `{0}` a placeholder. Nobody's text must become either."""
    return {"text": "\n".join(filter(None, lines)).replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _description(text: str) -> Object:
    escaped = _message(text)["text"]
    if len(escaped) > _LONGEST_DESCRIPTION:
        # The cut must not halve a doubled brace.
        escaped = escaped[: _LONGEST_DESCRIPTION - 3].rstrip("{}") + "..."
    return {"text": escaped}


def _location(file: str, line: int) -> Object:
    return {"physicalLocation": {"artifactLocation": _artifact(file), "region": {"startLine": line or 1}}}


def _artifact(file: str) -> Object:
    return {"uri": _uri("stdin" if file == "<stdin>" else file, os.getcwd())}


@lru_cache(maxsize=64)
def _uri(file: str, folder: str) -> str:
    """Relative to the folder, if the file lies below that."""
    path = Path(os.path.normpath(os.path.join(folder, file)))
    return quote(path.relative_to(folder).as_posix()) if path.is_relative_to(folder) else path.as_uri()
