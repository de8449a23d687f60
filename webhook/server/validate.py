"""POST /validate: an answer to every review, in time, however large or costly it is.

Most reviews arrive whole and are decided at once, on the event loop. So only a step that has to wait sets a timer,
and counts the review's body against the limit on memory.
"""

import asyncio
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter
from typing import Final, TypeAlias, TypeVar

from prometheus_client import CollectorRegistry
from starlette.types import Receive, Scope, Send

from webhook.base.text import printable
from webhook.cluster.lookups.fetching import decide_with_answers
from webhook.daemon.log import Log
from webhook.engine.decide import Decision, decide
from webhook.engine.lookups import Lookups, Pending
from webhook.engine.mode import SOFTENED, Mode
from webhook.engine.plan import Plan
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.review import AdmissionRequest, AdmissionResponse, LiveRequest, MalformedReview, read_review
from webhook.expr.budget import FULL_BUDGET
from webhook.server import limits
from webhook.server.answer import answer, refuse
from webhook.server.limits import QUICK_BODY_BYTES, QUICK_BUDGET, QUICK_OBJECT_BYTES, Body, Capacity, Lane, Refused
from webhook.server.metrics import ReviewMetrics
from webhook.server.router import Router

_T = TypeVar("_T")
#: The HTTP status, the body, and the outcome for metrics.
Reply: TypeAlias = tuple[int, bytes, str]

_JSON: Final = (b"content-type", b"application/json")
_TEXT: Final = (b"content-type", b"text/plain; charset=utf-8")
EVENTS: Final = {"Deny": "denied", "Warn": "warned", "Audit": "audited"}
_DEFAULT_TIMEOUT: Final = 10
#: The shares of a review's timeout after which its rules are stopped, and after which it is refused.
_STOP_AFTER: Final = 0.7
_REFUSE_AFTER: Final = 0.9
#: The share after which a registry counts as unreachable, which leaves the rules time to say so.
_UNREACHABLE_AFTER: Final = 0.6


class Validator:
    """The ASGI application that answers reviews. `server/mutate.py` extends it for those of the mutating webhook."""

    #: What a request that is refused was not.
    _not_done = "checked"

    def __init__(
        self, lookups: Lookups, mode: Mode, registry: CollectorRegistry, log: Log, shared: Capacity | None = None
    ) -> None:
        self._lookups, self._mode, self._log = lookups, mode, log
        self._router = Router(PolicySet(()))
        #: A server with a cluster replaces it, to see first that the watches are current.
        self.decide: Callable[[PolicySet, Request, Plan | None], Decision] = decide
        self._metrics = self._new_metrics()
        registry.register(self._metrics)
        self.capacity = capacity = shared or Capacity()
        self._bodies, self._large, self._costly = capacity.bodies, capacity.large, capacity.costly
        # The event loop waits this long for its turn, after each system call, while a lane is busy.
        sys.setswitchinterval(0.001)

    def _new_metrics(self) -> ReviewMetrics:
        return ReviewMetrics(self._log)

    def use(self, router: Router) -> None:
        """Decide later reviews by this router's policies."""
        router.keep_routes(self._router)
        self._router = router
        self._metrics.keep_only(router.policies)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = Body(self._bodies, await receive())
        start = perf_counter()
        if scope["method"] == "POST":
            status, reply, outcome = await self._reply(scope, receive, body, start)
        else:
            status, reply, outcome = 405, b"send an AdmissionReview with POST\n", "malformed"
        del body  # A client that is slow to read must not keep it in memory.
        self._metrics.answered(outcome, perf_counter() - start)
        headers = [_JSON if status == 200 else _TEXT, (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reply})

    async def _reply(self, scope: Scope, receive: Receive, body: Body, start: float) -> Reply:
        review = None
        try:
            data = body.whole or await _in_time(scope, start, body.read(scope, receive))
            if len(data) <= QUICK_BODY_BYTES:
                review = read_review(data)
                lane = None if len(review.object) <= QUICK_OBJECT_BYTES else self._large
            else:
                body.hold()
                review, lane = await _in_time(scope, start, self._large.run(lambda: self._read_large(data)))
            if len(review.name) + len(review.namespace) > limits.MAX_NAME_LENGTH:
                raise Refused(413, f"its name is longer than {limits.MAX_NAME_LENGTH:,} characters")
            decision = None if lane else self._decide_now(review, scope["path"])
            if decision is None or decision.over_budget:
                body.hold()
                lane, decision = self._costly if decision else lane, None
                decision = await _in_time(scope, start, self._decide_waiting(review, scope, start, lane))
            return self._conclude(review, decision)
        except MalformedReview as error:
            self._log.event("malformed", reason=str(error))
            return 400, f"not an admission.k8s.io/v1 AdmissionReview: {printable(str(error))}\n".encode(), "malformed"
        except Refused as error:
            code, reason = error.code, str(error)
        except RecursionError:
            code, reason = 400, "it is nested too deeply"
        except TimeoutError:
            code, reason = 504, f"it could not be judged within its timeout of {_timeout(scope)} s"
        except Exception as error:
            code, reason = 500, f"Admit failed on it with {type(error).__name__}"
        finally:
            body.release()
        return self._refuse(review.uid if review else body.find_uid(), code, reason)

    def _read_large(self, data: bytes) -> tuple[AdmissionRequest, Lane]:
        """The request in a large body, and the lane in which to decode and decide it."""
        lane = self._large if limits.weigh_body(data) <= limits.QUICK_DECODED_BYTES else self._costly
        return read_review(data), lane

    def _decide_now(self, review: AdmissionRequest, path: str) -> Decision | None:
        """Decide on the event loop, with the quick budget. None if something has to be fetched first."""
        router = self._router
        route = router.route(review, path)
        if router.needs_discovery(route):
            return None
        try:
            return self.decide(router.policies, route.request(review, self._lookups, QUICK_BUDGET), route.plan)
        except Pending:
            return None

    async def _decide_waiting(
        self, review: AdmissionRequest, scope: Scope, start: float, lane: Lane | None
    ) -> Decision:
        """Decide a review that waits for a lane or a look-up. When its time runs short, its rules lose their budget.

        Only a running attempt holds decoded objects. While the review waits it is only bytes.
        """
        router, lookups = self._router, self._lookups
        route = await router.discover(review, scope["path"])
        running: LiveRequest | None = None
        stopped = False

        def attempt(lookups: Lookups) -> Decision | None:
            """None if it takes the full budget and has not had it."""
            nonlocal running
            costly = lane is self._costly
            try:
                running = route.request(review, lookups, FULL_BUDGET if costly else QUICK_BUDGET)
                if stopped:
                    running.stop()
                decision = self.decide(router.policies, running, route.plan)
            finally:
                running = None
            return None if decision.over_budget and not costly else decision

        def stop() -> None:
            nonlocal stopped
            stopped = True
            if request := running:
                request.stop()

        timer = asyncio.get_running_loop().call_later(_seconds_left(scope, start, _STOP_AFTER), stop)
        try:
            while True:
                patience = _seconds_left(scope, start, _UNREACHABLE_AFTER)
                decision, lookups = await decide_with_answers(attempt, lookups, lane.run if lane else None, patience)
                if decision:
                    return decision
                lane = self._costly
        finally:
            timer.cancel()
            stop()

    def _conclude(self, review: AdmissionRequest, decision: Decision) -> Reply:
        self._metrics.decided(decision)
        if not decision.by_rule or not (findings := decision.findings):
            return 200, AdmissionResponse(review.uid, True).encode(), "allowed"
        response, action, logged = answer(review.uid, findings, self._mode)
        if action:
            self._log_review(EVENTS[action], review, logged)
        return 200, response.encode(), "denied" if action == "Deny" else "allowed"

    def _log_review(self, event: str, review: AdmissionRequest, findings: Sequence[object]) -> None:
        self._log.event(
            event,
            uid=review.uid,
            operation=review.operation,
            kind=review.kind.kind,
            subresource=review.sub_resource,
            namespace=review.namespace,
            name=review.name,
            user=review.username(),
            dryRun=bool(review.dry_run),
            findings=findings,
        )

    def _refuse(self, uid: str | None, code: int, reason: str) -> Reply:
        self._log.event("refused", uid=uid, reason=reason)
        if uid is None:
            return code, f"the request was not {self._not_done}: {reason}\n".encode(), "refused"
        action = SOFTENED[self._mode]["Deny" if self._router.can_deny else "Warn"]
        return 200, refuse(uid, reason, code, action, self._not_done), "refused"


def _timeout(scope: Scope) -> int:
    """The seconds after which the API server gives up on the call."""
    given = re.search(rb"timeout=(\d{1,2})s", scope["query_string"])
    return min(max(int(given[1]), 1), 30) if given else _DEFAULT_TIMEOUT


def _seconds_left(scope: Scope, start: float, share: float) -> float:
    return start + share * _timeout(scope) - perf_counter()


async def _in_time(scope: Scope, start: float, step: Awaitable[_T]) -> _T:
    """Raises `TimeoutError` before the API server gives up, since a call that fails can admit the request."""
    async with asyncio.timeout(_seconds_left(scope, start, _REFUSE_AFTER)):
        return await step
