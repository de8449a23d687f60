"""Manifests and policies for the tests of `admit fix`."""

import os
from pathlib import Path

NON_ROOT = ("-p", "builtin:core/require-run-as-non-root")
WEB = """\
# The shop's front.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: app  # the only one
        image: 'nginx:1.29'
"""
FILLED = "        securityContext:\n          runAsNonRoot: true\n"
FIXED = WEB + FILLED
AS_ROOT = WEB + FILLED.replace("true", "false")


def policy(rule, kinds="Deployment", more=""):
    head = "apiVersion: admit.dev/v1\nkind: Policy\nmetadata: {name: own}\n"
    return f"{head}spec:\n  match: {{kinds: [{kinds}]}}\n{more}  rules:\n  - {rule}\n"


def needs_label(key, value="x"):
    field = f"object.metadata.labels.{key}"
    return f"{{name: label, assert: {field} != `null`, remedy: [{{set: {field}, value: '{value}'}}]}}"


def files():
    """The bytes of every file below the working folder, less git's own."""
    found = (Path(folder, name) for folder, _, names in os.walk(".") for name in names)
    return {str(path): path.read_bytes() for path in found if ".git" not in path.parts}


def text(file):
    return Path(file).read_text()
