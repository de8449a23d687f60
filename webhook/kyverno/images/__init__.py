"""Kyverno's `verifyImages`. Only a policy that has such a rule imports this."""
