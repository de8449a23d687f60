"""POST /validate: an answer to every review, in time, however large or costly it is."""

import asyncio
import re
import sys
from time import perf_counter
from typing import TYPE_CHECKING, Final, TypeAlias

from prometheus_client import CollectorRegistry
from starlette.types import Message, Receive, Scope, Send

from webhook.base.text import printable
from webhook.daemon.log import Log
from webhook.engine.decide import Decision, decide
from webhook.engine.lookups import Lookups, Pending
from webhook.engine.policy_set import PolicySet
from webhook.engine.review import AdmissionRequest, LiveRequest, MalformedReview, read_review
from webhook.expr.budget import FULL_BUDGET
from webhook.server import limits
from webhook.server.answer import SOFTENED, Mode, allow, answer, refuse
from webhook.server.limits import QUICK_BODY_BYTES, QUICK_BUDGET, QUICK_OBJECT_BYTES, Refused
from webhook.server.metrics import ReviewMetrics
from webhook.server.router import Router, find_uid

if TYPE_CHECKING:
    from webhook.cluster.served import ServedKinds

#: The HTTP status, the body, and the outcome for metrics.
Reply: TypeAlias = tuple[int, bytes, str]

_JSON: Final = (b"content-type", b"application/json")
_TEXT: Final = (b"content-type", b"text/plain; charset=utf-8")
_EVENTS: Final = {"Deny": "denied", "Warn": "warned", "Audit": "audited"}
_DEFAULT_TIMEOUT: Final = 10


class Validator:
    def __init__(
        self, lookups: Lookups, mode: Mode, registry: CollectorRegistry, log: Log, served: "ServedKinds | None" = None
    ) -> None:
        self._lookups, self._mode, self._log, self._served = lookups, mode, log, served
        self._router = Router(PolicySet(()))
        self._metrics = ReviewMetrics(log)
        registry.register(self._metrics)
        self._bodies = limits.Bodies()
        # Apart, so that a review that is only large does not wait behind those that use up their budget.
        self._large, self._costly = limits.Lane("large"), limits.Lane("costly")
        # The event loop waits this long for its turn, after each system call, while a lane is busy.
        sys.setswitchinterval(0.001)

    @property
    def policies(self) -> PolicySet:
        return self._router.policies

    @policies.setter
    def policies(self, policies: PolicySet) -> None:
        self._router = Router(policies, self._served)
        self._metrics.keep_only(policies)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        message = await receive()
        start = perf_counter()
        if scope["method"] == "POST":
            status, body, outcome = await self._reply(scope, [message.pop("body", b"")], message, receive)
        else:
            status, body, outcome = 405, b"send an AdmissionReview with POST\n", "malformed"
        self._metrics.answered(outcome, perf_counter() - start)
        headers = [_JSON if status == 200 else _TEXT, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def answer_at_once(self, body: bytes) -> bytes | None:
        """The answer to an ordinary review. For any other it is None, and nothing has been logged or counted."""
        start, router = perf_counter(), self._router
        try:
            envelope = read_review(body)
            if not _is_small(body, envelope) or _has_long_name(envelope):
                return None
            route = router.route(envelope)
            decision = decide(router.policies, route.request(envelope, self._lookups, QUICK_BUDGET), route.plan)
            if decision.over_budget:
                return None
            _, body, outcome = self._conclude(envelope, decision)
        except (Exception, Pending):
            return None
        self._metrics.answered(outcome, perf_counter() - start)
        return body

    async def _reply(self, scope: Scope, chunks: list[bytes], message: Message, receive: Receive) -> Reply:
        # The API server gives up at `timeout`, and a call that fails can admit the request, so answer before then.
        given = re.search(rb"timeout=(\d{1,2})s", scope["query_string"])
        seconds = min(max(int(given[1]), 1), 30) if given else _DEFAULT_TIMEOUT
        more, envelope = message.get("more_body", False), None
        try:
            async with asyncio.timeout(0.9 * seconds):
                stop_at = asyncio.get_running_loop().time() + 0.7 * seconds
                declared = int(dict(scope["headers"]).get(b"content-length", 0))
                body = await self._bodies.read(chunks, more, declared, receive)
                weight = 0
                if len(body) > QUICK_BODY_BYTES:
                    weight, envelope = await self._large.run(lambda: (limits.weigh_body(body), read_review(body)))
                else:
                    envelope = read_review(body)
                if _has_long_name(envelope):
                    raise Refused(413, f"its name is longer than {limits.MAX_NAME_LENGTH:,} characters")
                lane = None if _is_small(body, envelope) else self._large
                if weight > limits.QUICK_DECODED_BYTES:
                    lane = self._costly
                return self._conclude(envelope, await self._decide(envelope, scope["path"], lane, stop_at))
        except MalformedReview as error:
            self._log.event("malformed", reason=str(error))
            return 400, f"not an admission.k8s.io/v1 AdmissionReview: {printable(str(error))}\n".encode(), "malformed"
        except Refused as error:
            # A copy, as the traceback would tie this frame, and with it the body, into a cycle.
            refusal = Refused(error.code, str(error))
        except RecursionError:
            refusal = Refused(400, "it is nested too deeply")
        except TimeoutError:
            refusal = Refused(504, f"it could not be judged within its timeout of {seconds} s")
        except Exception as error:
            refusal = Refused(500, f"Admit failed on it with {type(error).__name__}")
        finally:
            self._bodies.release(chunks)
        uid = envelope.uid if envelope else find_uid(b"".join(chunk[:1024] for chunk in chunks[:8]))
        self._log.event("refused", uid=uid, reason=str(refusal))
        if uid is None:
            return refusal.code, f"the request was not checked: {refusal}\n".encode(), "refused"
        action = SOFTENED[self._mode]["Deny" if self._router.can_deny else "Warn"]
        return 200, refuse(uid, str(refusal), refusal.code, action), "refused"

    async def _decide(
        self, envelope: AdmissionRequest, path: str, lane: limits.Lane | None, stop_at: float
    ) -> Decision:
        """From `stop_at` on, each rule that still needs budget gives an `error`.

        Only a running attempt holds decoded objects. While a review waits, for a lane or a look-up, it is only bytes.
        """
        router, lookups = self._router, self._lookups
        route = await router.find(envelope, path)
        review: LiveRequest | None = None
        stopped = False

        def attempt() -> Decision | Pending | None:
            """None if it takes the full budget and has not had it."""
            nonlocal review
            costly = lane is self._costly
            try:
                review = route.request(envelope, lookups, FULL_BUDGET if costly else QUICK_BUDGET)
                if stopped:
                    review.stop()
                decision = decide(router.policies, review, route.plan)
            except Pending as pending:
                return Pending(pending.fetch)  # Without the traceback, which holds the objects.
            finally:
                review = None
            return None if decision.over_budget and not costly else decision

        def stop() -> None:
            nonlocal stopped
            stopped = True
            if running := review:
                running.stop()

        timer = asyncio.get_running_loop().call_at(stop_at, stop)
        try:
            while True:
                outcome = await lane.run(attempt) if lane else attempt()
                if isinstance(outcome, Decision):
                    return outcome
                if outcome is None:
                    lane = self._costly
                else:
                    lookups = await outcome.fetch()
                    await asyncio.sleep(0)
        finally:
            timer.cancel()
            stop()

    def _conclude(self, envelope: AdmissionRequest, decision: Decision) -> Reply:
        self._metrics.decided(decision)
        if not decision.by_rule or not (findings := decision.findings):
            return 200, allow(envelope.uid), "allowed"
        body, action, entries = answer(envelope.uid, findings, self._mode)
        if action:
            self._log.event(
                _EVENTS[action],
                uid=envelope.uid,
                operation=envelope.operation,
                kind=envelope.kind.kind,
                subresource=envelope.sub_resource,
                namespace=envelope.namespace,
                name=envelope.name,
                user=envelope.username(),
                dryRun=bool(envelope.dry_run),
                findings=entries,
            )
        return 200, body, "denied" if action == "Deny" else "allowed"


def _is_small(body: bytes, envelope: AdmissionRequest) -> bool:
    return len(body) <= QUICK_BODY_BYTES and len(envelope.object) <= QUICK_OBJECT_BYTES


def _has_long_name(envelope: AdmissionRequest) -> bool:
    return len(envelope.name) + len(envelope.namespace) > limits.MAX_NAME_LENGTH
