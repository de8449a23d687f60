"""The advice of `--pin-images`."""

from collections.abc import Iterator, Mapping
from typing import Final, TypeAlias

from webhook.base.changes import Change
from webhook.base.data import Object, Path, dig
from webhook.engine.remedies.run import Remedied
from webhook.fix.model import Advice, Proposal
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.reports.record import stable_field

#: Stands in for the rule of a pinned image.
PINNING: Final = "--pin-images"
_IMAGE_FIELDS: Final = {**dict.fromkeys(CONTAINER_LISTS, ("image",)), "volumes": ("image", "reference")}

#: By reference, the same with its digest or why there is none.
Pins: TypeAlias = Mapping[str, str | Exception]


def unpinned(value: Object, pod_path: Path | None) -> Iterator[tuple[Path, str]]:
    """The images of a workload that have no digest, by path."""
    for key, field in _IMAGE_FIELDS.items() if pod_path is not None else ():
        items = dig(value, at := (*(pod_path or ()), "spec", key))
        for index, item in enumerate(items if type(items) is list else ()):
            if type(image := dig(item, field)) is str and "@" not in image:
                yield (*at, index, *field), image


def pin(advice: Advice, result: Remedied, images: Mapping[Path, str], pins: Pins, only_new: bool) -> None:
    """Adds to the advice for a remedied object. With `only_new`, only images that have a new finding are pinned."""
    findings = result.decision.findings
    excepted = {each.path for each in findings if each.exceptions}
    objected = {each.path for each in findings if each.result == "fail" and not each.existing}
    for path, image in images.items():
        # An image that a remedy changes is pinned in the next round.
        if path in excepted or dig(result.object, path) != image or (only_new and path not in objected):
            continue
        pinned = pins.get(image)
        if pinned is None:
            advice.images.append(image)
        elif isinstance(pinned, Exception):
            advice.left.append((PINNING, f"{image} is not pinned: {pinned}"))
        else:
            key = PINNING, stable_field(result.object, path)
            advice.proposals.append(Proposal([key], [Change("set", path, pinned)], f"pinned {pinned}"))
