"""Counts of reviews and decisions, kept as plain numbers and turned into metrics only when scraped."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Final

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.daemon.log import Log
from webhook.engine.decide import Decision, worst
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Rule

_BUCKETS: Final = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
_MAX_PLANS: Final = 1024


class ReviewMetrics(Collector):
    """The metrics about reviews. Use it only from the event loop's thread.

    Their names start with `prefix`. With `log`, they include its lost lines.
    """

    def __init__(self, log: Log | None, prefix: str = "admit") -> None:
        self._log, self._prefix = log, prefix
        self._outcomes = defaultdict(int, dict.fromkeys(("allowed", "denied", "malformed", "refused"), 0))
        self._buckets = [0] * (len(_BUCKETS) + 1)
        self._seconds = 0.0
        # A pass is not counted as it happens: it is a run of a plan in which the rule had no other result.
        self._runs: dict[Plan, int] = {}
        self._others: dict[tuple[Rule, str], int] = {}
        self._totals: Counter[tuple[str, str, str]] = Counter()

    def answered(self, outcome: str, seconds: float) -> None:
        self._outcomes[outcome] += 1
        self._buckets[bisect_left(_BUCKETS, seconds)] += 1
        self._seconds += seconds

    def decided(self, decision: Decision) -> None:
        runs = self._runs.get(decision.plan)
        if runs is None and len(self._runs) >= _MAX_PLANS:
            self._settle()
        self._runs[decision.plan] = (runs or 0) + 1
        for rule, findings in decision.by_rule.items():
            key = (rule, worst(findings) if findings else "")
            self._others[key] = self._others.get(key, 0) + 1

    def keep_only(self, policies: PolicySet) -> None:
        """Forget the series of rules that are gone."""
        self._settle()
        loaded = {(rule.policy.name, rule.name) for rule in policies.every_rule}
        self._totals = Counter({key: total for key, total in self._totals.items() if key[:2] in loaded})

    def _settle(self) -> None:
        """Move the counts by plan and rule into the totals by name, and so let go of those plans."""
        for plan, runs in self._runs.items():
            for rule in plan.rules:
                self._totals[rule.policy.name, rule.name, "pass"] += runs
        for (rule, result), times in self._others.items():
            self._totals[rule.policy.name, rule.name, "pass"] -= times
            if result:
                self._totals[rule.policy.name, rule.name, result] += times
        self._runs, self._others = {}, {}

    def collect(self) -> Iterator[Metric]:
        self._settle()
        decisions = CounterMetricFamily(
            f"{self._prefix}_decisions", "Reviews by rule and that rule's result.", labels=["policy", "rule", "result"]
        )
        for labels, total in sorted(self._totals.items()):
            decisions.add_metric(labels, total)
        yield decisions
        requests = CounterMetricFamily(f"{self._prefix}_requests", "Reviews by outcome.", labels=["outcome"])
        for outcome, total in self._outcomes.items():
            requests.add_metric([outcome], total)
        yield requests
        buckets = list(zip([*map(str, _BUCKETS), "+Inf"], accumulate(self._buckets), strict=True))
        yield HistogramMetricFamily(
            f"{self._prefix}_request_duration_seconds", "Time to answer a review.", buckets, self._seconds
        )
        if log := self._log:
            yield CounterMetricFamily("admit_log_lines_dropped", "Log lines lost to a blocked output.", log.dropped)
