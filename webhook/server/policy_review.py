"""`POST /validate-policy`: refusing at `kubectl apply` a Policy or PolicyException that lint would refuse.

What the cluster lacks for a policy, such as RBAC, is a warning, since it can be mended with the policy left as it is.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Final

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from webhook.base.data import Object, dig
from webhook.base.errors import ClusterError
from webhook.base.text import printable, shorten
from webhook.cluster.policy_resources import as_written
from webhook.documents.limits import decoded_size
from webhook.engine.review import MalformedReview
from webhook.policy.blanks import LAST_APPLIED
from webhook.server.controllers.policy_needs import Needs, PolicyNeeds, needs_of
from webhook.server.policy_store import PolicyStore
from webhook.server.settings import Lint

#: etcd stores 1.5 MiB, and an update carries two versions.
MAX_BYTES: Final = 4 * 2**20
MAX_DECODED_BYTES: Final = 32 * 2**20
#: Of a policy's rules, variables and `when`, as JSON. Compiled, they take hundreds of times as much.
MAX_RULE_BYTES: Final = 128 * 1024
_BODY_SECONDS: Final = 10
_CHECK_SECONDS: Final = 3
_MAX_WAITING: Final = 16
#: The parts of a resource that hold what its author wrote.
_WRITTEN: Final = (("spec",), LAST_APPLIED)


class _Metadata(msgspec.Struct):
    name: str


class _Resource(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: _Metadata


class _Request(msgspec.Struct, rename="camel"):
    uid: str
    object: Object
    old_object: Object | None = None


class _Review(msgspec.Struct):
    request: _Request


def policy_review(store: PolicyStore, lint: Lint, needs: PolicyNeeds) -> Callable[[Request], Awaitable[Response]]:
    room, compiling = asyncio.Semaphore(_MAX_WAITING), asyncio.Lock()

    async def endpoint(http: Request) -> Response:
        if room.locked():
            return PlainTextResponse("too many policies are being checked\n", 429, {"Retry-After": "1"})
        async with room:
            try:
                body = await _body(http)
                # One at a time, so that compiling takes no more than its share of the memory and the CPU.
                async with compiling:
                    verdict, needed = await asyncio.to_thread(lambda: _judge(store, lint, _decode(body)))
            except (MalformedReview, TimeoutError, ClientDisconnect) as error:
                return PlainTextResponse(
                    f"not the review of a policy: {str(error) or 'the body did not arrive'}\n", 400
                )
            verdict["warnings"] = list(map(printable, await _remarks(needs, needed) + verdict["warnings"]))
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict}
        return Response(msgspec.json.encode(review), media_type="application/json")

    return endpoint


async def _body(http: Request) -> bytearray:
    body = bytearray()
    async with asyncio.timeout(_BODY_SECONDS):
        async for chunk in http.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                raise MalformedReview(f"the body is larger than {MAX_BYTES >> 20} MiB")
    return body


def _decode(body: bytearray) -> _Request:
    if decoded_size(bytes(body)) > MAX_DECODED_BYTES:
        raise MalformedReview(f"it would take more than {MAX_DECODED_BYTES >> 20} MiB once decoded")
    try:
        request = msgspec.json.decode(body, type=_Review).request
        msgspec.convert(request.object, _Resource)
    except (ValueError, RecursionError) as error:
        raise MalformedReview(str(error)) from None
    return request


async def _remarks(needs: PolicyNeeds, needed: dict[str, Needs]) -> list[str]:
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            remarks = await needs.check(needed)
    except (ClusterError, TimeoutError) as error:
        return [f"cannot tell whether Admit may read what the policy needs: {str(error) or 'timed out'}"]
    return [text for each in remarks.values() for text in (*each.missing, *each.notes)]


def _judge(store: PolicyStore, lint: Lint, request: _Request) -> tuple[Object, dict[str, Needs]]:
    """The response, and what the policy needs of the cluster."""
    verdict: Object = {"uid": request.uid, "allowed": True, "warnings": []}
    # A broken one that got in while Admit was away must still be able to lose its finalizers.
    if request.old_object and all(dig(request.old_object, at) == dig(request.object, at) for at in _WRITTEN):
        return verdict, {}
    code = [dig(request.object, ("spec", key)) for key in ("rules", "variables", "when")]
    if len(msgspec.json.encode(code)) > MAX_RULE_BYTES:
        message = f"its rules and variables are longer than {MAX_RULE_BYTES >> 10} KiB; split it into several policies"
        return verdict | {"allowed": False, "status": {"code": 413, "message": message}}, {}
    document, assembly = store.try_out(as_written(request.object))
    problems = [problem for problem in assembly.warnings if problem.file == document.file]
    if document in assembly.cache:
        problems += lint(assembly.cache[document])
    warnings = [problem for problem in problems if problem.level != "error"]
    mistakes = "\n".join(str(problem) for problem in problems if problem.level == "error")
    if error := assembly.errors.get(document.file, mistakes):
        status = {"code": 403, "reason": "Forbidden", "message": "\n" + shorten(error, 8000)}
        verdict |= {"allowed": False, "status": status}
    verdict["warnings"] = ["; ".join(filter(None, (w.message, w.help))) for w in warnings]
    return verdict, needs_of(rule for policy in assembly.cache.get(document, ()) for rule, _ in policy.rules)
