"""Subresources, by what their reviews hold and what they can change."""

from typing import Final, NamedTuple

from webhook.kube.schema.table import KINDS


class ReviewBody(NamedTuple):
    """What the review of a subresource holds in place of the parent object, and the operation that it comes with."""

    operation: str
    api_version: str
    #: `{}` stands for the parent's kind.
    kind: str

    def kind_for(self, parent_kind: str) -> str:
        return self.kind.format(parent_kind)


REVIEW_BODIES: Final = {
    "attach": ReviewBody("CONNECT", "v1", "{}AttachOptions"),
    "exec": ReviewBody("CONNECT", "v1", "{}ExecOptions"),
    "portforward": ReviewBody("CONNECT", "v1", "{}PortForwardOptions"),
    "proxy": ReviewBody("CONNECT", "v1", "{}ProxyOptions"),
    "binding": ReviewBody("CREATE", "v1", "Binding"),
    "eviction": ReviewBody("CREATE", "policy/v1", "Eviction"),
    "token": ReviewBody("CREATE", "authentication.k8s.io/v1", "TokenRequest"),
    "scale": ReviewBody("UPDATE", "autoscaling/v1", "Scale"),
}
CONNECT_SUBRESOURCES: Final = tuple(name for name, body in REVIEW_BODIES.items() if body.operation == "CONNECT")
#: The subresources through which a running Pod's spec changes.
POD_SUBRESOURCES: Final = ("ephemeralcontainers", "resize")
#: The subresources through which labels and annotations can change, each with its (group, kind), or None for any.
METADATA_SUBRESOURCES: Final = {
    "status": None,
    "finalize": ("", "Namespace"),
    "approval": ("certificates.k8s.io", "CertificateSigningRequest"),
}
#: How the names start of the kubelets, the control plane and what runs in kube-system. All keep their own records in
#: annotations, through those subresources.
SYSTEM_USERS: Final = ("system:apiserver", "system:kube-", "system:node:", "system:serviceaccount:kube-system:")
#: How the keys start in which network plugins keep theirs. Such a plugin may run in any namespace.
NETWORK_ANNOTATIONS: Final = (
    "cni.projectcalico.org/containerID",
    "cni.projectcalico.org/podIP",
    "flannel.alpha.coreos.com/",
    "io.cilium.network.",
    "k8s.ovn.org/",
    "k8s.v1.cni.cncf.io/network-status",
    "k8s.v1.cni.cncf.io/networks-status",
    "metallb.io/ip-allocated-from-pool",
    "metallb.universe.tf/ip-allocated-from-pool",
    "network.cilium.io/",
    "projectcalico.org/",
)
#: The reviews of these subresources hold the whole parent object. The empty name is the object itself.
WHOLE_OBJECT: Final = ("", *POD_SUBRESOURCES, *METADATA_SUBRESOURCES)
SUBRESOURCES: Final = tuple(sorted([*REVIEW_BODIES, *POD_SUBRESOURCES, *METADATA_SUBRESOURCES]))
#: The built-in kinds, as (group, kind), whose `spec.replicas` can be written through `scale`.
SCALABLE: Final = tuple(key for key, each in KINDS.items() if each.scalable)
