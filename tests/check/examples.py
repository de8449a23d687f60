"""Small manifests and policies for the tests of `admit check`."""

from tests.support import objects

LIMITS, NON_ROOT, DIGEST = "require-resource-limits", "require-run-as-non-root", "require-image-digest"
PINNED = "nginx@sha256:" + "ab" * 32

GOOD = f"""\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  securityContext:
    runAsNonRoot: true
  containers:
    - name: web
      image: {PINNED}
      resources:
        limits: {{cpu: 1, memory: 1Gi}}
"""
#: Fails DIGEST, on line 10.
BAD = GOOD.replace(PINNED, "nginx:latest")
SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"


def policy(assertion, message="no", *, kinds=("Pod",), **spec):
    value = objects.policy("mine", list(kinds), assertion, **spec)
    value["spec"]["rules"][0]["message"] = message
    return value
