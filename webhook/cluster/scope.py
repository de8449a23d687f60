"""What the API server sends to an installation's webhook, and what it keeps from it."""

from collections.abc import Mapping
from typing import Final

from msgspec import convert

from webhook.base.data import Object, dig
from webhook.engine.target import Target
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
        self._release_objects = set((annotations or {}).get(_RELEASE_OBJECTS, "").split(","))

    def is_release_object(self, target: Target, name: str) -> bool:
        return f"{target.group}/{target.resource}/{name}" in self._release_objects

    def sends(self, namespace: str, labels: Object | None = None) -> bool:
        """Whether a namespace's objects are sent. `labels` stand in for those that it has now."""
        labels = self.labels.get(namespace) if labels is None else labels
        return self._by_name({NAME_LABEL: namespace}) if labels is None else self._by_labels(labels)
