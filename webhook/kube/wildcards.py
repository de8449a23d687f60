"""The resources that a wildcard kind leaves out, each as (group, resource). A policy can still name one."""

from typing import Final

#: Leader election, node heartbeats and authorization must not wait for a webhook.
BUSY: Final = (
    ("", "events"),
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
    ("coordination.k8s.io", "leasecandidates"),
    ("coordination.k8s.io", "leases"),
    ("events.k8s.io", "events"),
)
#: A policy that denied these could not be undone. The API server makes an IPAddress for each Service, Admit's too.
WOULD_LOCK_IN: Final = (
    ("admit.dev", "policies"),
    ("admit.dev", "policyexceptions"),
    ("kyverno.io", "clusterpolicies"),
    ("kyverno.io", "policies"),
    ("kyverno.io", "policyexceptions"),
    ("networking.k8s.io", "ipaddresses"),
)
ONLY_BY_NAME: Final = frozenset({*BUSY, *WOULD_LOCK_IN})
