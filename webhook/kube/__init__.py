"""What Kubernetes's own names and values mean, apart from any policy.

Resources: `schema`, `kinds`, `subresources`, `wildcards`.
Pods: `workloads`, `pod_defaults`, `pod_plugins`, `prediction`, `conflicts`.
Values: `selectors`, `glob`, `image`, `signers`, `quantity`, `duration`, `semver`.
"""
