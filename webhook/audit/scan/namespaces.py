"""The part of a cluster to audit: what the user chose, less what the webhook is never sent."""

from collections.abc import Collection, Mapping
from typing import Final

from msgspec import convert

from webhook.base.data import Object, dig
from webhook.engine.target import Target
from webhook.kube.glob import compile_globs, has_wildcard
from webhook.kube.selectors import NAME_LABEL, LabelSelector, compile_selector

_RELEASE_OBJECTS: Final = "admit.dev/release-objects"


class WebhookScope:
    """Which namespaces and objects the API server sends to a webhook. With no arguments, all of them."""

    def __init__(self, webhook: Object | None = None, annotations: Object | None = None) -> None:
        requirements = convert(dig(webhook, ("namespaceSelector",)) or {}, LabelSelector).requirements()
        self._by_name = compile_selector(each for each in requirements if each[0] == NAME_LABEL)
        self._by_labels = compile_selector(requirements)
        self.needs_labels = any(key != NAME_LABEL for key, _, _ in requirements)
        #: Each namespace's labels, which the caller fills in if `needs_labels`. Without them only its name is tested.
        self.labels: Mapping[str, Object] = {}
        #: The cluster-scoped objects of Admit's own release, which the webhook is not sent, as GROUP/RESOURCE/NAME.
        self.release_objects = set((annotations or {}).get(_RELEASE_OBJECTS, "").split(","))

    def sends(self, namespace: str) -> bool:
        labels = self.labels.get(namespace)
        return self._by_name({NAME_LABEL: namespace}) if labels is None else self._by_labels(labels)


class Namespaces:
    """The namespaces to audit: `only` those, if any are given, and none that match a glob of `excluded`."""

    def __init__(self, only: Collection[str], excluded: Collection[str], webhook: WebhookScope) -> None:
        self.only = sorted(set(only))
        self._globs = sorted(set(excluded))
        self._excluded = compile_globs(excluded)
        self._webhook = webhook
        #: What was met and left out because the webhook is not sent it.
        self.left_out: set[str] = set()

    def describe(self, source: str) -> str:
        """The name of the cluster or the dumps, followed by the namespaces that the user chose."""
        parts = (("namespaces", self.only), ("without", self._globs))
        return "; ".join([source, *(f"{word} {', '.join(names)}" for word, names in parts if names)])

    def __contains__(self, name: str) -> bool:
        """Whether to audit a namespace. An empty name stands for the cluster-scoped objects."""
        if self._is_skipped(name):
            return False
        if name and not self._webhook.sends(name):
            self.left_out.add(f"namespace {name}")
            return False
        return True

    def is_release_object(self, target: Target, name: str) -> bool:
        found = f"{target.group}/{target.resource}/{name}" in self._webhook.release_objects
        if found:
            self.left_out.add(f"{target.kind} {name}")
        return found

    def covers(self, names: Collection[str]) -> bool:
        """Whether the audit takes in all that the webhook is sent from these namespaces or, with none, from any."""
        if not names:
            return not self.only and not any(has_wildcard(each) or self._webhook.sends(each) for each in self._globs)
        return not any(self._is_skipped(name) and self._webhook.sends(name) for name in names)

    def _is_skipped(self, name: str) -> bool:
        return bool(self.only and name not in self.only) or bool(name and self._excluded(name))
