"""Subresources, by what their reviews hold and what they can change."""

from typing import Final

#: Their reviews have the operation CONNECT, and hold the options of the connection.
CONNECT_SUBRESOURCES: Final = ("attach", "exec", "portforward", "proxy")
#: A running Pod's spec changes through these.
POD_SUBRESOURCES: Final = ("ephemeralcontainers", "resize")
#: An object's labels can change through these. Each has the (group, kind) that serves it, or None if any kind may.
LABEL_SUBRESOURCES: Final = {
    "status": None,
    "finalize": ("", "Namespace"),
    "approval": ("certificates.k8s.io", "CertificateSigningRequest"),
}
#: Their reviews hold the whole object that they belong to. The empty name is the object itself.
WHOLE_OBJECT: Final = ("", *POD_SUBRESOURCES, *LABEL_SUBRESOURCES)
SUBRESOURCES: Final = (*CONNECT_SUBRESOURCES, *WHOLE_OBJECT[1:], "binding", "eviction", "scale", "token")
#: The built-in kinds, as (group, kind), whose `spec.replicas` can be written through `scale`.
SCALABLE: Final = (
    ("", "ReplicationController"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
)
