"""`POST /validate-policy`: refusing at `kubectl apply` a Policy or PolicyException that lint would refuse.

What the cluster lacks for a policy, such as RBAC, is a warning, since it can be mended with the policy left as it is.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Final

from msgspec import json
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from webhook.base.data import JSON, Object, dig
from webhook.base.errors import ClusterError, Problem
from webhook.base.text import printable, shorten
from webhook.cluster.client import Client
from webhook.cluster.mirror import only_named
from webhook.cluster.policy_resources import POLICIES, as_document, origin
from webhook.engine.review import AdmissionResponse, MalformedReview, Status, read_review
from webhook.kube.kinds import LAST_APPLIED
from webhook.policy.dangling import Dangling
from webhook.server.controllers.policy_needs import Needs, PolicyNeeds, needs_of
from webhook.server.limits import MIB, Body, BodyPool, Refused, weigh_body
from webhook.server.policy_store import PolicyStore

#: etcd stores 1.5 MiB, and an update carries two versions.
MAX_BYTES: Final = 4 * MIB
MAX_DECODED_BYTES: Final = 32 * MIB
#: The most JSON that a policy's rules, variables and `when` may come to. Compiled, they take hundreds of times as much.
MAX_RULE_BYTES: Final = 128 * 1024
_BODY_SECONDS: Final = 10
_CHECK_SECONDS: Final = 3
_MAX_WAITING: Final = 16
#: How many of the policies that an exception names, and that are not loaded, are looked for in the cluster.
_MAX_ASKED: Final = 16
#: The parts of a resource that hold what its author wrote.
_WRITTEN: Final = (("spec",), LAST_APPLIED)
_IDENTITY: Final = (("apiVersion",), ("kind",), ("metadata", "name"))


def policy_endpoint(store: PolicyStore, needs: PolicyNeeds, client: Client) -> Callable[[Request], Awaitable[Response]]:
    room, compiling = asyncio.Semaphore(_MAX_WAITING), asyncio.Lock()

    async def endpoint(http: Request) -> Response:
        if room.locked():
            return PlainTextResponse("too many policies are being checked\n", 429, {"Retry-After": "1"})
        async with room:
            try:
                async with asyncio.timeout(_BODY_SECONDS):
                    data = await Body(BodyPool(MAX_BYTES), {"more_body": True}).read(http.scope, http.receive)
                # One at a time, so that compiling takes no more than its share of the memory and the CPU.
                async with compiling:
                    response, needed, dangling = await asyncio.to_thread(lambda: _review(store, *_decode(data)))
            except (MalformedReview, Refused, TimeoutError) as error:
                reason = str(error) or "the body did not arrive"
                return PlainTextResponse(f"not the review of a policy: {reason}\n", 400)
            warnings = [*await _remarks(needs, needed), *(response.warnings or ())]
            warnings += await _not_loaded(store, client, dangling)
            response.warnings = list(map(printable, warnings))
        return Response(response.encode(), media_type="application/json")

    return endpoint


def _decode(data: bytes) -> tuple[str, Object, JSON]:
    """The uid of a review, and its new and old resource."""
    weigh_body(data, MAX_DECODED_BYTES)
    try:
        review = read_review(data)
        new, old = review.objects()
    except (ValueError, RecursionError) as error:
        raise MalformedReview(str(error)) from None
    if not all(type(dig(new, path)) is str for path in _IDENTITY):
        raise MalformedReview("its object needs an apiVersion, a kind and a name")
    return review.uid, new, old


async def _remarks(needs: PolicyNeeds, needed: dict[str, Needs]) -> list[str]:
    """Warnings about what the policy needs and the cluster does not give Admit."""
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            remarks = await needs.check(needed)
    except (ClusterError, TimeoutError) as error:
        return [f"cannot tell whether Admit may read what the policy needs: {str(error) or 'timed out'}"]
    return [text for each in remarks.values() for text in (*each.missing, *each.notes)]


async def _not_loaded(store: PolicyStore, client: Client, dangling: list[Dangling]) -> list[str]:
    """Warnings about an exception's dangling names, but for policies that are too new for this replica to know."""
    names = {each.name for each in dangling if each.noun == "policy"}
    coming = set()
    with contextlib.suppress(ClusterError, TimeoutError):
        async with asyncio.timeout(_CHECK_SECONDS):
            for name in sorted(names)[:_MAX_ASKED]:
                resource, _, member = name.partition("/")
                found = dig(await client.request("GET", POLICIES.path(), params=only_named(resource)), ("items", 0))
                if found and origin(found) not in store.current.errors:
                    loaded = store.current.policies.by_policy
                    coming |= set() if member and resource in loaded and name not in loaded else {name}
    left = (each for each in dangling if each.noun != "policy" or each.name not in coming)
    return list(dict.fromkeys(_as_warning(each.anonymous()) for each in left))


def _as_warning(problem: Problem) -> str:
    return "; ".join(filter(None, (problem.message, problem.help)))


def _review(
    store: PolicyStore, uid: str, new: Object, old: JSON
) -> tuple[AdmissionResponse, dict[str, Needs], list[Dangling]]:
    """The response, what a policy needs of the cluster, and the names in an exception that nothing loaded has."""
    # A broken resource that got in while Admit was away must still be able to lose its finalizers.
    if old and all(dig(old, at) == dig(new, at) for at in _WRITTEN):
        return AdmissionResponse(uid, True), {}, []
    code = [dig(new, ("spec", key)) for key in ("rules", "variables", "when")]
    if len(json.encode(code)) > MAX_RULE_BYTES:
        message = f"its rules and variables are longer than {MAX_RULE_BYTES >> 10} KiB; split it into several policies"
        return AdmissionResponse(uid, False, Status(code=413, message=message)), {}, []
    document = as_document(new)
    loaded = store.try_out(document)
    compiled = loaded.cache.get(document)
    problems = [each for each in loaded.warnings if each.file == document.file and not isinstance(each, Dangling)]
    dangling = [each for status in loaded.statuses if status.document is document for each in status.dangling]
    if compiled is not None:
        from webhook.lint.policies import lint  # A server with no policy resources saves the memory of its schemas.

        problems += lint(compiled)
    warnings = [_as_warning(each) for each in problems if each.level != "error"]
    mistakes = "\n".join(str(problem) for problem in problems if problem.level == "error")
    error = loaded.errors.get(document.file, mistakes)
    if document.file in loaded.orphans:
        # Its base may come later in the same `kubectl apply`, or have come too lately for this replica to know.
        warnings.append(f"it is not in force as written until its base exists: {' '.join(error.split())}")
        error = ""
    elif not error:
        for other in sorted(loaded.errors.keys() - store.current.errors.keys()):
            warnings.append(f"{other} stays as it was, since it would not load: {loaded.errors[other].splitlines()[0]}")
    status = Status(code=403, reason="Forbidden", message="\n" + shorten(error, 8000)) if error else None
    needed = needs_of(rule for policy in compiled or () for rule, _ in policy.rules)
    return AdmissionResponse(uid, not error, status, warnings), needed, dangling
