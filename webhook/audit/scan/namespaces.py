"""The part of a cluster to audit: what the user chose, less what the webhook is never sent."""

from collections.abc import Collection

from webhook.cluster.scope import WebhookScope
from webhook.engine.target import Target
from webhook.kube.glob import compile_globs, has_wildcard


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
        found = self._webhook.is_release_object(target, name)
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
