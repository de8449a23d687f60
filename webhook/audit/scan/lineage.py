"""What a scan keeps of each workload's pods, so that an exception can be written that matches its future ones."""

from array import array
from contextlib import suppress
from typing import Final

from msgspec import Struct, ValidationError, convert

from webhook.audit.scan.narrowing import VOLATILE, spelt_out
from webhook.audit.scan.owners import BETWEEN, Key, Owner, is_history
from webhook.base.data import Object, dig
from webhook.kube.selectors import LabelSelector
from webhook.manifests.simulate.defaults import MAX_PREFIX
from webhook.manifests.simulate.filling import text_of

_JOB_NAME: Final = "batch.kubernetes.io/job-name"
#: By controller: the kinds that it makes, and a label that it puts on them.
MAKES: Final = {
    ("apps", "Deployment"): (["ReplicaSet", "Pod"], "pod-template-hash"),
    ("apps", "StatefulSet"): (["Pod"], "statefulset.kubernetes.io/pod-name"),
    ("apps", "DaemonSet"): (["Pod"], "pod-template-generation"),
    ("apps", "ReplicaSet"): (["Pod"], ""),
    ("", "ReplicationController"): (["Pod"], ""),
    ("batch", "Job"): (["Pod"], ""),
    # Only `Workload` makes a selector test a Job's pod template, and a Job's own labels may be anything.
    ("batch", "CronJob"): (["Workload"], _JOB_NAME),
}


class Made(Struct):
    """What was seen of the objects that one owner controls."""

    #: The labels that all of them have, without those that change from one rollout to the next.
    labels: Object
    #: The kind and name of each one that is not history. A generated name is kept as its prefix and `*`.
    names: set[tuple[str, str]]


class Lineage:
    """Observes every object of a scan, and keeps what is needed to recognise each workload's future pods."""

    def __init__(self) -> None:
        self.selectors: dict[Key, Object] = {}
        self.made: dict[Key, Made] = {}
        #: For each object that may make pods, the values that it and its current templates spell out.
        self.spelt: dict[Key, array[int]] = {}

    def observe(self, key: Key, obj: Object, owner: Owner | None) -> None:
        if owner is None and (dig(obj, ("spec", "template")) or dig(obj, ("spec", "jobTemplate"))):
            metadata = [dig(obj, ("metadata", each)) for each in ("namespace", "labels", "annotations")]
            self.spelt.setdefault(key, array("q")).extend(spelt_out([key[3], metadata, obj["spec"]]))
        elif owner and key[1] == "ReplicaSet" and not is_history(key[1], obj):  # A rollout may be unfinished.
            spelt = self.spelt.setdefault(owner.key, array("q"))
            spelt.extend(each for each in spelt_out(dig(obj, ("spec", "template", "spec"))) if each not in spelt)
        if owner is None:
            selector = dig(obj, ("spec", "selector"))
            if key[:2] == ("batch", "Job") and not dig(obj, ("spec", "manualSelector")):
                selector = {"matchLabels": {_JOB_NAME: key[3]}}  # Its own selector has a uid, new in each rerun.
            elif key[:2] == ("", "ReplicationController"):
                selector = {"matchLabels": selector}
            if type(selector) is dict and (given := {field: each for field, each in selector.items() if each}):
                with suppress(ValidationError):  # A Service's is a map of labels, and a dump can hold anything.
                    convert(given, LabelSelector)
                    self.selectors[key] = given
        elif owner.key[:2] not in BETWEEN:
            written = dig(obj, ("metadata", "labels"))
            pairs = written.items() if type(written) is dict else ()
            labels = {name: value for name, value in pairs if type(value) is str and not VOLATILE(name)}
            made = self.made.setdefault(owner.key, Made(labels, set()))
            made.labels = {name: value for name, value in made.labels.items() if labels.get(name) == value}
            if not is_history(key[1], obj) or owner.key[:2] not in MAKES:
                generated = text_of(dig(obj, ("metadata", "generateName")))
                made.names.add((key[1], f"{generated[:MAX_PREFIX]}*" if generated else key[3]))
