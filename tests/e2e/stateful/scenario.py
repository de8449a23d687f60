"""One seed's run: objects that predate the policies, then the policies, then a sequence of writes."""

import json
import random
from collections import Counter

from tests.e2e.stateful.objects import KINDS, NAMESPACE
from tests.e2e.stateful.policies import random_policies
from tests.e2e.stateful.product import Admit
from tests.e2e.stateful.properties import PROPERTIES, Step
from tests.e2e.stateful.roads import random_write
from tests.e2e.stateful.store import Store

_WRITES = 50


class Scenario:
    def __init__(self, seed, cluster, folder, known):
        self.seed = seed
        #: How many writes were `(road or API version, "admitted" or "denied")`, and the like.
        self.seen = Counter()
        #: The first property that did not hold. Empty if all did.
        self.failure = ""
        self._rng = random.Random(seed)
        # Two kinds at a time, so that writes keep coming back to the same objects and rules.
        first = KINDS[seed % len(KINDS)]
        self._kinds = [first, self._rng.choice([kind for kind in KINDS if kind is not first])]
        self._policies = random_policies(self._rng, self._kinds)
        self._store = Store(cluster)
        self._admit = Admit(cluster, folder / f"seed-{seed}", self._policies.values(), known)
        self._old_objects = []
        self._steps = []

    def run(self):
        try:
            self._old_objects = self._store.fill(self._rng, self._kinds)
            with self._admit.serving():
                findings = self._admit.audit()
                for _ in range(_WRITES):
                    step = self._take(random_write(self._rng, self._store, self._rng.choice(self._kinds)), findings)
                    self._verify(step)
                    findings = step.after
        except Exception as error:  # A crash needs the seed and the steps as much as a wrong verdict does.
            self.failure = f"{type(error).__name__}: {error}"
        finally:
            self._store.clear()
        return self

    def _take(self, write, before):
        store, admit = self._store, self._admit
        self._steps.append(str(write))
        new = store.preview(write)
        namespace = store.namespace_of(new)
        # A new object is checked as its author wrote it, with no defaults and perhaps no name.
        checked = admit.check(write.old, new if write.old else write.wanted, namespace)
        response = write.send(store.cluster)
        denial = "" if response.ok else response.json["message"]
        self._steps[-1] += f"\n      {denial or 'admitted'}"
        if response.ok and not write.old:
            new = response.json
            store.add(new)
        if response.ok and new["kind"] == NAMESPACE.name:
            admit.wait_to_see(response.json)
        after = admit.audit() if response.ok else before
        return Step(self._policies, write, new, namespace, denial, checked, before, after)

    def _verify(self, step):
        assert step.deniers or not step.denial, "the write failed, and no policy denied it"
        gaps = set()
        for holds in PROPERTIES:
            holds(step, gaps)
        verdict = "denied" if step.denial else "admitted"
        self.seen.update([("writes", verdict), (step.write.road, verdict), (step.new["apiVersion"], verdict)])
        self.seen.update((f"known gap: {gap}", verdict) for gap in gaps)
        self.seen["with an old violation", verdict] += bool(step.checked.excused)
        self.seen["undecided offline", verdict] += bool(step.checked.undecided)

    def story(self):
        """All that it takes to understand the failure."""
        documents = [each for policy in self._policies.values() for each in policy.documents()]
        return "\n".join(
            [
                f"Seed {self.seed}. To repeat it, set ADMIT_STATEFUL_SEEDS={self.seed}",
                "Objects that predate the policies:",
                *(f"  {json.dumps(each)}" for each in self._old_objects),
                "Policies:",
                *(f"  {json.dumps(each)}" for each in documents),
                "Steps:",
                *(f"  {number:>2}. {step}" for number, step in enumerate(self._steps, 1)),
                f"Seed {self.seed} failed at its last step: {self.failure}",
            ]
        )
