"""Tells other tools' documents, many of which have an apiVersion and a kind, from objects that a cluster takes."""

import os
import re
from typing import Final

from webhook.base.data import Object, dig
from webhook.base.text import closest
from webhook.kube.kinds import GROUP_OF, split_api_version
from webhook.kube.workloads import POD_PATHS

#: How a value starts that SOPS has encrypted.
CIPHERTEXT: Final = "ENC[AES256_GCM,"
#: By API group, the tool that reads it. No cluster serves these groups.
_TOOLS: Final = {
    "apiserver.config.k8s.io": "kube-apiserver",
    "apiserver.k8s.io": "kube-apiserver",
    "audit.k8s.io": "kube-apiserver",
    "backstage.io": "Backstage",
    "chainsaw.kyverno.io": "Chainsaw",
    "cli.kyverno.io": "Kyverno's command line",
    "config.kubernetes.io": "kustomize",
    "controller-runtime.sigs.k8s.io": "controller-runtime",
    "ctlptl.dev": "ctlptl",
    "eksctl.io": "eksctl",
    "fn.kpt.dev": "kpt",
    "garden.io": "Garden",
    "k0sctl.k0sproject.io": "k0sctl",
    "k3d.io": "k3d",
    "kapp.k14s.io": "kapp",
    "kbld.k14s.io": "kbld",
    "kind.sigs.k8s.io": "kind",
    "kind.x-k8s.io": "kind",
    "kops.k8s.io": "kOps",
    "kpt.dev": "kpt",
    "kubeadm.k8s.io": "kubeadm",
    "kubelet.config.k8s.io": "the kubelet",
    "kubeproxy.config.k8s.io": "kube-proxy",
    "kubescheduler.config.k8s.io": "kube-scheduler",
    "kustomize.config.k8s.io": "kustomize",
    "kuttl.dev": "kuttl",
    "pod-security.admission.config.k8s.io": "kube-apiserver",
    "scaffolder.backstage.io": "Backstage",
    "score.dev": "Score",
    "skaffold": "Skaffold",
    "tanka.dev": "Tanka",
    "test.gatekeeper.sh": "gator",
    "vendir.k14s.io": "vendir",
    "viaduct.ai": "KSOPS",
}
_BUILT_IN_GROUPS: Final = frozenset({*GROUP_OF.values(), "admission.k8s.io", "extensions"})
#: How kuttl, and by custom Chainsaw, name the files that say what a cluster must or must not come to hold.
_ASSERTIONS = re.compile(r"assert|(?:^|[-_])errors?[-_.]").search


def tool_of(value: Object, file: str) -> str:
    """The tool whose document this surely is, or the empty string. `value` has an apiVersion and a kind."""
    group, kind = split_api_version(value["apiVersion"])[0], value["kind"]
    if kind not in GROUP_OF:
        if (group, kind) == ("admit.dev", "Test"):  # A cluster serves the other kinds of this group.
            return "admit test"
        return "kustomize" if value["apiVersion"] == "builtin" else _TOOLS.get(group, "")
    if ("assert" in file or "error" in file) and _ASSERTIONS(os.path.basename(file)) and _lacks_pod(value, group):
        return "kuttl or Chainsaw"
    return ""


def _lacks_pod(value: Object, group: str) -> bool:
    """Whether this is a workload that no cluster would take, so that a file's name alone never hides one."""
    path = POD_PATHS.get((group, value["kind"]))
    return path is not None and not dig(value, (*path, "spec", "containers"))


def is_nearly_an_object(value: Object) -> bool:
    """Whether a map that lacks an apiVersion or a kind was meant to have both, and so must not be passed over."""
    api_version, kind = value.get("apiVersion"), value.get("kind")
    signs = {key.lower() for key in value} & {"apiversion", "kind", "metadata", "spec"}
    if type(kind) is str and kind in GROUP_OF:
        # A chart's values may well say `kind: DaemonSet`.
        return len(signs) > 1 or any(closest(key, value, 0.8) for key in ("apiVersion", "metadata"))
    if type(api_version) is str and split_api_version(api_version)[0] in _TOOLS:
        return False
    # The settings of Garden and others have only a `kind` and a `spec`.
    return len(signs) > 1 and (signs != {"kind", "spec"} or bool(closest("metadata", value, 0.7)))


def looks_like_settings(value: Object) -> bool:
    """Whether a document of no known tool cannot be an object, even a misspelt one. Talos's files are an example."""
    api_version, kind = value["apiVersion"], value["kind"]
    group = split_api_version(api_version)[0]
    if kind in GROUP_OF or ("." in group and "metadata" in value):
        return False
    has_metadata = bool(closest("metadata", value, 0.7))
    if "${" in api_version + kind or kind.startswith(CIPHERTEXT):
        return not has_metadata  # Its type is yet to be put in, but its keys can be read.
    if "." in group:
        return not (has_metadata or "spec" in value or group in _BUILT_IN_GROUPS)
    # A group with no dot is built in or unreal.
    if kind == "Config" or (kind.endswith("Config") and not has_metadata):
        return True
    if closest(kind, GROUP_OF, 0.8) or dig(value, ("spec", "template")):
        return False
    return group not in _BUILT_IN_GROUPS or not (has_metadata or "spec" in value)
