"""Rule coverage: a rule is tested once one case has made it pass and another has made it fail."""

import os
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from webhook.engine.finding import Result
from webhook.engine.rule import Rule
from webhook.loading.compile import Loaded

_real = lru_cache(maxsize=1024)(os.path.realpath)


class RuleCoverage(Struct):
    policy: str
    rule: str
    file: str
    line: int
    #: Which of pass and fail the rule can give.
    possible: tuple[Result, ...]
    #: The possible results that no case has made it give.
    missing: list[Result]


class Coverage:
    """The coverage of the user's own rules, over a whole run."""

    def __init__(self) -> None:
        self._rules: dict[tuple[str, str, str], RuleCoverage] = {}

    def include(self, loaded: Loaded, files: Iterable[str]) -> None:
        """Count the rules that are written in `files`. Those that come through `extends` have tests of their own."""
        real = set(map(_real, files))
        inherited = {rule for policy in loaded.native if len(policy.definition.layers) > 1 for rule, _ in policy.rules}
        parsed = dict(pair for policy in loaded.native for pair in policy.rules)
        for rule in loaded.policies.rules:
            if rule not in inherited and _real(rule.policy.file) in real:
                # A rule that asserts `false` bans all that its `match` selects, so it never passes.
                ban = rule in parsed and parsed[rule].assertion.tree.type == "literal"
                possible: tuple[Result, ...] = ("fail",) if ban else ("pass", "fail")
                info = rule.policy
                entry = RuleCoverage(info.name, rule.name, info.file, info.line, possible, list(possible))
                self._rules.setdefault(_key(rule), entry)

    def record(self, results: Iterable[tuple[Rule, Result]]) -> None:
        for rule, result in results:
            if (entry := self._rules.get(_key(rule))) and result in entry.missing:
                entry.missing.remove(result)

    @property
    def rules(self) -> list[RuleCoverage]:
        return list(self._rules.values())

    @property
    def percent(self) -> float | None:
        """Rounded down, so that 100 means nothing is missing. None if there is no rule to count."""
        possible = sum(len(rule.possible) for rule in self.rules)
        missing = sum(len(rule.missing) for rule in self.rules)
        return 1000 * (possible - missing) // possible / 10 if possible else None


def _key(rule: Rule) -> tuple[str, str, str]:
    return _real(rule.policy.file), rule.policy.name, rule.name
