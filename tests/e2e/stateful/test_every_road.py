"""No sequence of writes gets around a policy, and the server, `admit check` and `admit audit` give one verdict.

Each seed draws policies and writes, and runs them behind a real API server with which Admit has registered itself.
`properties.py` says what must hold after each write. ADMIT_STATEFUL_SEEDS=1-100 makes a long run, and
ADMIT_STATEFUL_SEEDS=17 repeats one seed. With `-s`, pytest shows how often each road was admitted and denied.
"""

import os
from collections import Counter

import pytest

from tests.e2e.stateful.roads import REQUIRED
from tests.e2e.stateful.rules import TEAMS
from tests.e2e.stateful.scenario import Scenario
from tests.e2e.stateful.widgets import serving_widgets

# Without these two, a Namespace can take pods as soon as it exists, even if one of its name has just been deleted.
CLUSTER_OPTIONS = {"audit": False, "flags": ["--disable-admission-plugins=ServiceAccount,NamespaceLifecycle"]}
#: Together these take every road.
USUAL_SEEDS = range(1, 11)


def _seeds():
    first, _, last = os.environ.get("ADMIT_STATEFUL_SEEDS", "").partition("-")
    return range(int(first), int(last or first) + 1) if first else USUAL_SEEDS


@pytest.fixture(scope="module")
def scenarios(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stateful")
    cluster.create(TEAMS)
    with serving_widgets(cluster) as definition:
        return [Scenario(seed, cluster, folder, [TEAMS, definition]).run() for seed in _seeds()]


def test_every_property_holds_after_every_write(scenarios):
    if failed := [scenario for scenario in scenarios if scenario.failure]:
        summary = "\n".join(f"Seed {scenario.seed}: {scenario.failure}" for scenario in failed)
        pytest.fail("\n\n".join([*(scenario.story() for scenario in failed), summary]), pytrace=False)


def test_every_road_was_both_admitted_and_denied(scenarios):
    seen = sum((scenario.seen for scenario in scenarios), Counter())
    print(f"\n{'':60} admitted   denied")
    for what in sorted({what for what, _ in seen}):
        print(f"{what:60} {seen[what, 'admitted']:8} {seen[what, 'denied']:8}")
    if not set(USUAL_SEEDS) <= set(_seeds()):
        pytest.skip("other seeds than the usual ones may miss a road by chance")
    wanted = [(what, verdict) for what in [*REQUIRED, "with an old violation"] for verdict in ("admitted", "denied")]
    assert [each for each in wanted if not seen[each]] == []
