"""Keeping the cluster's policy reports equal to an audit, with as few writes as that takes.

A report is ours if it has our labels. Every write names the version that was read, and a create never replaces
anything, so another tool's report cannot be touched even if it has the same name.
"""

from collections import Counter
from collections.abc import Collection
from typing import Final

from webhook.audit.model import Audit
from webhook.audit.output.policy_reports import DIGEST, FLAVOURS, Flavour, labels_of, policy_report
from webhook.base.data import JSON, Object, dig
from webhook.base.errors import ClusterError
from webhook.cluster.client import Client
from webhook.cluster.discovery import Discovery, Resource

#: So many failures in a row mean that the rest would fail too.
_GIVE_UP: Final = 20


class ReportSync:
    """Creates, updates and deletes one installation's reports: in `namespaces`, or everywhere if there are none."""

    def __init__(self, client: Client, discovery: Discovery, instance: str, namespaces: Collection[str]) -> None:
        self._client = client
        self._discovery = discovery
        self._instance = instance
        self._namespaces = namespaces
        #: How many writes were made, by verb, and how many `failed`.
        self.writes: Counter[str] = Counter()
        self.error = ""
        self._failures = 0

    async def run(self, audit: Audit, wanted: str, unlisted: Collection[tuple[str, str]]) -> str:
        """Writes the reports in the `wanted` flavour or, for `auto`, the first that is served. Raises `ClusterError`.

        Returns the flavour's name, or "" if the cluster has none. The reports of `unlisted` kinds stay as they are.
        """
        served = [name for name, flavour in FLAVOURS.items() if self._resource(flavour, "any")]
        chosen = next((name for name in served if wanted in ("auto", name)), "")
        if not chosen and wanted != "auto":
            raise ClusterError(f"the cluster has no {FLAVOURS[wanted].group} CRDs")
        for name in served:
            flavour = FLAVOURS[name]
            existing = await self._existing(flavour)
            for workload in audit.workloads if name == chosen else ():
                resource = self._resource(flavour, workload.resource.namespace)
                if resource and workload.uid and (workload.resource.namespace or not self._namespaces):
                    report = policy_report(workload, flavour, self._instance, audit.time)
                    place = workload.resource.namespace, report["metadata"]["name"]
                    await self._write(resource, place, report, existing.pop(place, None))
            for place, metadata in existing.items():
                owner = dig(metadata, ("ownerReferences", 0)) or {}
                group = owner.get("apiVersion", "").rpartition("/")[0]
                resource = self._resource(flavour, place[0])
                if resource and (group, owner.get("kind")) not in unlisted and (group, "*") not in unlisted:
                    options = {"preconditions": {key: metadata[key] for key in ("uid", "resourceVersion")}}
                    await self._send("delete", "DELETE", resource.path(*place), options)
        return chosen

    def _resource(self, flavour: Flavour, namespace: str) -> Resource | None:
        return self._discovery.find(flavour.group, flavour.kind_in(namespace), flavour.version)

    async def _existing(self, flavour: Flavour) -> dict[tuple[str, str], Object]:
        """The metadata of our reports in the cluster, by namespace and name."""
        ours = {"labelSelector": ",".join(f"{key}={value}" for key, value in labels_of(self._instance).items())}
        lists = [(self._resource(flavour, "any"), namespace) for namespace in self._namespaces or [""]]
        lists += [] if self._namespaces else [(self._resource(flavour, ""), "")]
        found = {}
        for resource, namespace in lists:
            if resource:
                async for page in self._client.pages(resource, namespace, params=ours, metadata_only=True):
                    for metadata in (item["metadata"] for item in page.items):
                        kept = {key: metadata.get(key) for key in ("uid", "resourceVersion", "ownerReferences")}
                        kept[DIGEST] = dig(metadata, ("annotations", DIGEST))
                        found[metadata.get("namespace", ""), metadata["name"]] = kept
        return found

    async def _write(self, resource: Resource, place: tuple[str, str], report: Object, old: Object | None) -> None:
        if old is None:
            await self._send("create", "POST", resource.path(place[0]), report)
        elif old[DIGEST] != report["metadata"]["annotations"][DIGEST]:
            report["metadata"]["resourceVersion"] = old["resourceVersion"]
            await self._send("update", "PUT", resource.path(*place), report)

    async def _send(self, verb: str, method: str, path: str, body: JSON) -> None:
        try:
            await self._client.request(method, path, body)
        except ClusterError as error:
            # The report is gone, has changed or is another tool's, or its namespace is going. The next scan will see.
            going = dig(error.body, ("details", "causes", 0, "reason")) == "NamespaceTerminating"
            if error.status in (404, 409) or going:
                return
            self.writes["failed"] += 1
            self.error = f"cannot {verb} {path}: {error}"
            self._failures += 1
            if self._failures >= _GIVE_UP:
                raise ClusterError(self.error, error.status) from None
        else:
            self.writes[verb] += 1
            self._failures = 0
