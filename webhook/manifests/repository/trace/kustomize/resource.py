"""An object on its way through kustomizations, and the targets that select it."""

import re
from typing import Final

from webhook.expr.functions.regex import searcher
from webhook.kube.kinds import NAMESPACED, split_api_version
from webhook.kube.selectors import compile_selector, parse_selector
from webhook.manifests.repository.trace.placed import Placed

#: Most names have at most dots, and so need no regular expression.
_IS_PATTERN: Final = re.compile(r"[^\w./:@-]").search


class Replayed:
    """An object with the names that it has had, by any of which a patch can find it."""

    def __init__(self, node: Placed) -> None:
        self.node = node
        #: Each is a kind, a namespace and a name. The first is as written.
        self._earlier: list[tuple[str, str, str]] = []

    @property
    def kind(self) -> str:
        return self.node["kind"].text

    @property
    def name(self) -> str:
        return self.node["metadata"]["name"].text

    @property
    def is_namespaced(self) -> bool:
        return NAMESPACED.get((split_api_version(self.node["apiVersion"].text)[0], self.kind), True)

    @property
    def id(self) -> tuple[str, str, str]:
        """Its kind, namespace and name, as kustomize compares them."""
        return self.kind, self.node["metadata"]["namespace"].text or "default", self.name

    @property
    def ids(self) -> list[tuple[str, str, str]]:
        return [*self._earlier, self.id]

    def remember(self) -> None:
        """Call before anything that may rename it."""
        self._earlier.append(self.id)

    def is_named_by(self, patch: Placed) -> bool:
        """Whether a strategic merge patch that has no target is for this object."""
        wanted = Replayed(patch).id
        return patch["apiVersion"].text in ("", self.node["apiVersion"].text) and any(
            each == wanted or (each[::2] == wanted[::2] and not self.is_namespaced) for each in self.ids
        )

    def is_target(self, target: Placed) -> bool:
        """Whether a patch's target, whose fields are regular expressions, selects this object."""
        first, last = self.ids[0], self.id
        group, version = split_api_version(self.node["apiVersion"].text)
        options = {"group": [group], "version": [version], "kind": [self.kind]}
        options |= {"namespace": [first[1], last[1]], "name": [first[2], last[2]]}
        return self._has_labels(target) and all(
            any(fits(target[key].text, text) for text in texts) for key, texts in options.items()
        )

    def is_selected(self, selector: Placed) -> bool:
        """Whether a replacement's `select` or `reject`, whose fields are plain text, takes in this object."""
        group, version = split_api_version(self.node["apiVersion"].text)
        keys = ("group", "version", "kind", "namespace", "name")
        return self._has_labels(selector) and any(
            all(selector[key].text in ("", text) for key, text in zip(keys, (group, version, *each), strict=True))
            for each in self.ids
        )

    def _has_labels(self, target: Placed) -> bool:
        try:
            return all(
                compile_selector(parse_selector(target[selector].text))(self.node["metadata"][key].texts())
                for selector, key in (("labelSelector", "labels"), ("annotationSelector", "annotations"))
            )
        except ValueError:  # Such as `replicas>1`. A field that this leaves unexplained gets no line.
            return False


def fits(pattern: str, text: str) -> bool:
    """Whether a name or a regular expression takes in all of a text. An empty one takes in any."""
    if not _IS_PATTERN(pattern):
        return pattern in ("", text)
    try:
        return searcher(f"^(?:{pattern})$")(text)
    except ValueError:
        return False
