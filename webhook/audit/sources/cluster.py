"""Scanning a cluster: which resources to list, and deciding one page while the next is on its way."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from functools import partial
from typing import Final

from webhook.audit.scan import images, next_pods, owners
from webhook.audit.scan.kind_scan import KindScan, Visit
from webhook.audit.scan.scan import OnProgress, Scan, stored_kinds
from webhook.base.data import Object, Path
from webhook.base.errors import ClusterError
from webhook.base.text import count
from webhook.cluster.client import Client, Page
from webhook.cluster.discovery import Discovery, Resource
from webhook.cluster.lookups.fetching import decide_with_answers
from webhook.cluster.lookups.listed import ListedLookups
from webhook.engine.lookups import Source
from webhook.engine.pruning import pruned_decoder
from webhook.engine.rule import Rule
from webhook.engine.target import Target
from webhook.kube.glob import glob_match, has_wildcard
from webhook.kube.kinds import GROUP_OF
from webhook.kube.workloads import POD_PATHS
from webhook.reports.model import Gap

# A ConfigMap or a custom resource can be a megabyte; pods and their controllers seldom are.
_WORKLOAD_PAGE: Final = 500
_OTHER_PAGE: Final = 100
#: The verbs of a resource whose objects are stored.
_STORED: Final = frozenset({"create", "list"})
#: What the scan reads of every object, and what it also reads to write exceptions.
_IDENTITY: Final = frozenset(("metadata", key) for key in ("name", "generateName", "namespace", "uid"))


async def scan_cluster(
    client: Client, discovery: Discovery, scan: Scan, lookups: ListedLookups, progress: OnProgress
) -> None:
    """Lists and decides every kind that a rule is about. A kind that cannot be listed becomes a gap of the scan."""
    unstored = {resource.kind for resource in discovery.versions if not _STORED.issubset(resource.verbs)}
    lookups.images = scan.registries or lookups.images
    scan.begin(lambda kind: kind.kind not in unstored, partial(_objects, lookups, discovery, scan.namespaces.only))
    lookups.others = scan.next_pods.others
    for resource, kind in _plan(discovery, scan):
        for namespace in scan.namespaces.only if resource.namespaced and scan.namespaces.only else [""]:
            name = f"{resource} in {namespace}" if namespace else str(resource)
            done = 0
            try:
                async with contextlib.aclosing(_ahead(_pages(client, resource, namespace, kind, scan))) as pages:
                    async for page in pages:
                        if scan.registries:
                            await _visit_page(page, kind, kind.rehearse, lookups)
                            await asyncio.to_thread(scan.registries.wait)
                        await _visit_page(page, kind, kind.decide, lookups)
                        done += len(page.items)
                        progress(name, done, done + (page.remaining or 0))
                        page.items.clear()
            except ClusterError as error:
                scan.unlisted.add(kind.group_kind)
                reason = f"after {count(done, 'object')}: {error}" if done else str(error)
                if error.status == 403 and resource.namespaced and not namespace:
                    reason += "; -n audits single namespaces"
                scan.gaps.append(Gap("kind", name, reason))


def _objects(lookups: ListedLookups, discovery: Discovery, namespaces: list[str], source: Source) -> list[Object]:
    resource = discovery.find(source.group, source.kind)
    if resource is None:
        return []
    places = namespaces if resource.namespaced and namespaces else [""]
    return [obj for place in places for obj in lookups.objects(Source(source.group, source.kind, place))]


def _target(resource: Resource, discovery: Discovery) -> Target:
    preferred = discovery.find(resource.group, resource.kind) or resource
    return Target("CREATE", resource.group, resource.version, resource.kind, resource.name, "", preferred.version)


def _plan(discovery: Discovery, scan: Scan) -> Iterator[tuple[Resource, KindScan]]:
    """The lists to read: each kind in its preferred version, and in any other version that a rule reads."""
    taken: dict[tuple[str, str], set[Rule]] = {}
    unstored: dict[Rule, Resource] = {}
    unserved: dict[tuple[Rule, tuple[str, str]], str] = {}
    planned = []
    for resource in discovery.versions:
        kind = KindScan(scan, _target(resource, discovery), taken.setdefault((resource.group, resource.kind), set()))
        rules = [rule for plan in kind.plans for rule in plan.rules]
        if not _STORED.issubset(resource.verbs):
            unstored |= dict.fromkeys(rules, resource)
            continue
        unserved |= {(rule, kind.group_kind): version for rule, version in kind.left.items()}
        # A controller is listed for what it would make, and because only it can tell whose a pod is.
        if rules or kind.template_path:
            taken[kind.group_kind].update(rules)
            planned.append((resource, kind))
    listed = set().union(*taken.values())
    scan.gaps += [
        Gap("rule", rule.full_name, f"{each} are not stored") for rule, each in unstored.items() if rule not in listed
    ]
    scan.gaps += [
        Gap("rule", rule.full_name, f"reads {group_kind[1]} in version {version}, which the cluster does not serve")
        for (rule, group_kind), version in unserved.items()
        if rule not in taken[group_kind]
    ]
    scan.gaps += _unavailable(discovery, scan)
    # Exceptions need the selector of every workload, and the names of its pods.
    if scan.lineage and any(map(taken.get, POD_PATHS)):
        resources = (discovery.find(*each) for each in POD_PATHS.keys() - {kind.group_kind for _, kind in planned})
        planned += [(resource, KindScan(scan, _target(resource, discovery))) for resource in resources if resource]
    # Dependents first: the next pod of a controller whose pods have been seen needs no predicting.
    planned.sort(key=lambda each: (each[1].group_kind != ("", "Pod"), each[1].group_kind not in owners.BETWEEN))
    for resource, kind in planned:
        if resource.namespaced or not scan.namespaces.only or kind.target.is_namespace:
            yield resource, kind


def _unavailable(discovery: Discovery, scan: Scan) -> Iterator[Gap]:
    """A gap for each API group that a rule is about and whose server does not answer."""
    kinds = {kind for rule in scan.rules for kind in stored_kinds(rule)}
    for name in discovery.unavailable:
        group = name.partition("/")[0]
        # Kyverno's `Pod` is that kind in any group, which is no reason to miss a metrics server that is down.
        if any(glob_match(k.group, group) and not (has_wildcard(k.group) and k.kind in GROUP_OF) for k in kinds):
            scan.unlisted.add((group, "*"))
            yield Gap("kind", f"*.{name}", "the server of this API does not answer")


def _pages(client: Client, resource: Resource, namespace: str, kind: KindScan, scan: Scan) -> AsyncIterator[Page]:
    """The pages of a list, with only the fields that the scan reads decoded."""
    reads: set[Path] = set().union(_IDENTITY, *(plan.reads() for plan in kind.plans))
    if kind.is_mutated or scan.lineage:
        reads.add(())
    if kind.group_kind in owners.DEPENDENTS:
        reads |= owners.READS
    if kind.template_path:
        reads |= {*next_pods.READS, kind.template_path}
    if kind.images_path is not None:
        reads |= {(*kind.images_path, *path) for path in images.READS}
    decoder = pruned_decoder([("metadata",), *(("items", 0, *path) for path in reads)])
    return client.pages(
        resource,
        namespace,
        size=_WORKLOAD_PAGE if kind.group_kind in POD_PATHS else _OTHER_PAGE,
        # With this, a rule on labels does not fetch the data of every Secret and ConfigMap.
        metadata_only=all(path[:1] in (("metadata",), ("kind",), ("apiVersion",)) for path in reads),
        decode=decoder.decode,
    )


async def _ahead(pages: AsyncIterator[Page]) -> AsyncGenerator[Page]:
    """Yields `pages`, and requests each next page while the caller works on the current one."""
    coming = asyncio.ensure_future(anext(pages, None))
    try:
        while (page := await coming) is not None:
            coming = asyncio.ensure_future(anext(pages, None))
            yield page
    finally:
        coming.cancel()


async def _visit_page(page: Page, kind: KindScan, visit: Visit, lookups: ListedLookups) -> None:
    for number, obj in enumerate(page.items):
        if number % 16 == 0:
            await asyncio.sleep(0)  # Lets the next request out, and probes in.
        if key := kind.key(obj):
            lookups.turn_to(obj)
            await decide_with_answers(partial(visit, key, obj), lookups)
