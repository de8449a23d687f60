"""Steady pod creates through the API server, half of which builtin:core must deny, with every answer checked."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.objects import PINNED, pod
from tests.support.processes import eventually


class Traffic:
    """Every third round starts on fresh connections to Admit. Hold `lock` for any other call that reaches it."""

    def __init__(self, release):
        self.lock = threading.Lock()
        self.rounds = 0
        #: Calls that got no verdict, and those that got the wrong one.
        self.failed, self.wrong = [], []
        self._release = release
        self._namespace = release.cluster.namespace()
        self._numbers = itertools.count()
        self._done = False
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        bad = pod(image="app")
        eventually(lambda: self._release.cluster.try_create(bad, self._namespace, dry_run=True).status == 403)
        self._thread.start()
        self.go_on()
        return self

    def __exit__(self, error, *_):
        try:
            if error is None:
                self.go_on()
        finally:
            self._done = True
            self._thread.join()

    def go_on(self, rounds=7):
        target = self.rounds + rounds
        eventually(lambda: self.rounds >= target, timeout=180)

    def _run(self):
        with ThreadPoolExecutor(4) as pool:
            while not self._done:
                with self.lock:
                    if self.rounds % 3 == 0:
                        self._release.balancer.hang_up()
                    list(pool.map(self._create, [True, False, True, False]))
                self.rounds += 1
                time.sleep(0.03)

    def _create(self, good):
        obj = pod(f"pod-{next(self._numbers)}", PINNED if good else "app:latest")
        try:
            response = self._release.cluster.try_create(obj, self._namespace)
        except OSError as error:
            return self.failed.append(str(error))
        denied = "denied the request" in response.text
        if not (response.ok or denied):
            self.failed.append(response.text)
        elif response.ok != good or (denied and "require-image-digest" not in response.text):
            self.wrong.append(response.text)
