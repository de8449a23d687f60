"""Scanning a cluster: which resources to list, and judging one page while the next is on its way."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from typing import Final

from webhook.audit import owners
from webhook.audit.live_world import ScanWorld
from webhook.audit.scan import Kind, Scan, plain_kinds, rule_gap
from webhook.cluster.client import Client, Page
from webhook.cluster.discovery import Discovery, Resource
from webhook.cluster.errors import ClusterError
from webhook.data import Path
from webhook.engine.pruning import pruned_decoder
from webhook.engine.request import Target
from webhook.engine.rule import Rule
from webhook.engine.world import Pending
from webhook.kube.glob import glob_match, has_wildcard
from webhook.kube.kinds import GROUP_OF
from webhook.kube.workloads import POD_PATHS
from webhook.reports.audit_result import Gap

# A ConfigMap or a custom resource can be a megabyte; pods and their controllers seldom are.
_WORKLOAD_PAGE: Final = 500
_OTHER_PAGE: Final = 100
_IDENTITY: Final = frozenset(("metadata", key) for key in ("name", "generateName", "namespace", "uid"))
_LINEAGE: Final = frozenset({("metadata", "labels"), ("spec", "selector"), ("spec", "manualSelector")})


async def scan_cluster(
    client: Client, discovery: Discovery, scan: Scan, world: ScanWorld, progress: Callable[[str, int, int], object]
) -> None:
    """Only reads. What cannot be listed becomes a gap. `progress` takes what is listed, how many are done, and of."""
    for resource, kind in _plan(discovery, scan):
        for namespace in scan.namespaces.only if resource.namespaced and scan.namespaces.only else [""]:
            name = f"{resource} in {namespace}" if namespace else str(resource)
            done = 0
            try:
                async with contextlib.aclosing(_ahead(_pages(client, resource, namespace, kind, scan))) as pages:
                    async for page in pages:
                        await _judge(page, kind, world)
                        done += len(page.items)
                        progress(name, done, done + (page.remaining or 0))
                        page.items.clear()
            except ClusterError as error:
                scan.unlisted.add(kind.group_kind)
                hint = "; -n audits single namespaces" * (error.status == 403 and resource.namespaced and not namespace)
                scan.gaps.append(Gap("kind", name, f"{f'after {done:,} objects: ' * bool(done)}{error}{hint}"))


def _target(resource: Resource) -> Target:
    return Target("CREATE", resource.group, resource.version, resource.kind, resource.name)


def _plan(discovery: Discovery, scan: Scan) -> Iterator[tuple[Resource, Kind]]:
    """Each kind in its preferred version, and in another only for the rules that name that one."""
    taken: dict[tuple[str, str], set[Rule]] = {}
    unstored: dict[Rule, Resource] = {}
    planned = []
    for resource in discovery.versions:
        kind = Kind(scan, _target(resource), taken.setdefault((resource.group, resource.kind), set()))
        rules = [rule for plan in kind.plans for rule in plan.rules]
        if not {"create", "list"} <= set(resource.verbs):
            unstored |= dict.fromkeys(rules, resource)
        elif rules:
            taken[kind.group_kind].update(rules)
            planned.append((resource, kind))
    listed = set().union(*taken.values())
    scan.gaps += [rule_gap(rule, f"{each} are not stored") for rule, each in unstored.items() if rule not in listed]
    scan.gaps += _unavailable(discovery, scan)
    # Only these can tell whose a pod is, and exceptions need the selector of what is above them.
    links = POD_PATHS if scan.observe else (("apps", "ReplicaSet"), ("batch", "Job"))
    if taken.get(("", "Pod")) or (scan.observe and any(map(taken.get, POD_PATHS))):
        resources = (discovery.find(*each) for each in links if not taken.get(each))
        planned += [(resource, Kind(scan, _target(resource))) for resource in resources if resource]
    for resource, kind in planned:
        if resource.namespaced or not scan.namespaces.only or (resource.kind == "Namespace" and not resource.group):
            yield resource, kind


def _unavailable(discovery: Discovery, scan: Scan) -> Iterator[Gap]:
    kinds = {kind for rule in scan.rules for kind in plain_kinds(rule)}
    for name in discovery.unavailable:
        group = name.partition("/")[0]
        # Kyverno's `Pod` is that kind in any group, which is no reason to miss a metrics server that is down.
        if any(glob_match(k.group, group) and not (has_wildcard(k.group) and k.kind in GROUP_OF) for k in kinds):
            scan.unlisted.add((group, "*"))
            yield Gap("kind", f"*.{name}", "the server of this API does not answer")


def _pages(client: Client, resource: Resource, namespace: str, kind: Kind, scan: Scan) -> AsyncIterator[Page]:
    reads: set[Path] = set().union(_IDENTITY, *(plan.reads() for plan in kind.plans))
    if scan.observe:
        reads |= _LINEAGE
    if kind.group_kind in owners.DEPENDENTS:
        reads |= owners.READS if kind.plans else {("metadata", "ownerReferences")}
    decoder = pruned_decoder([("metadata",), *(("items", 0, *path) for path in reads)])
    return client.pages(
        resource,
        namespace,
        size=_WORKLOAD_PAGE if kind.group_kind in POD_PATHS else _OTHER_PAGE,
        # So a rule on labels does not fetch the data of every Secret and ConfigMap.
        metadata_only=all(path[:1] in (("metadata",), ("kind",), ("apiVersion",)) for path in reads),
        decode=decoder.decode,
    )


async def _ahead(pages: AsyncIterator[Page]) -> AsyncGenerator[Page]:
    """The same pages, with the request for each sent before the one in front of it is used."""
    coming = asyncio.ensure_future(anext(pages, None))
    try:
        while (page := await coming) is not None:
            coming = asyncio.ensure_future(anext(pages, None))
            yield page
    finally:
        coming.cancel()


async def _judge(page: Page, kind: Kind, world: ScanWorld) -> None:
    for number, obj in enumerate(page.items):
        if number % 16 == 0:
            await asyncio.sleep(0)  # Lets the next request out, and probes in.
        if key := kind.key(obj):
            world.turn_to(obj)
            while True:
                try:
                    kind.judge(key, obj, world)
                    break
                except Pending as pending:
                    await pending.fetch()
