"""The larger policy sets that `api_server.py` compares: every bundled policy, and the restricted standard in CEL."""

import re
from pathlib import Path

from benchmarks.exceptions import MANY, write_exceptions
from benchmarks.pods import pod
from tests.support import shared
from webhook.documents import read_file

SETS = ("core", "pod-security", "best-practices", "platform")


def every_bundled_policy(folder: Path, namespace: str) -> list:
    """The arguments of `admit serve` for those policies, with thousands of exceptions in a namespace."""
    arguments = [word for name in SETS for word in ("-p", f"builtin:{name}")]
    return [*arguments, "-p", write_exceptions(folder / "exceptions.json", MANY, namespace)]


def compliant_pod(seed: int) -> dict:
    """A varied pod that passes every bundled policy."""
    subject = pod(seed)
    subject["metadata"]["labels"]["app.kubernetes.io/name"] = "shop"
    spec = subject["spec"]
    spec["automountServiceAccountToken"] = False
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        container["securityContext"]["readOnlyRootFilesystem"] = True
        container["image"] = container["image"].replace("registry.example", "ghcr.io")
    for container in spec["containers"]:
        container["readinessProbe"] = {"httpGet": {"path": "/ready", "port": 8080}}
        container["livenessProbe"] = {"httpGet": {"path": "/live", "port": 8080}}
    return subject


def restricted_in_cel() -> list[dict]:
    """The `variables` and `validations` of each of Kyverno's 16 pod security policies in CEL."""
    files = sorted(shared("conformance", "pod-security-cel").glob("*.yaml"))
    specs = [read_file(str(file))[0].value["spec"] for file in files]
    return [{key: spec.get(key, []) for key in ("variables", "validations")} for spec in specs]


def merged(specs: list[dict]) -> dict:
    """One policy with the checks of all. A variable that several define alike is evaluated once."""
    names: dict[str, str] = {}
    validations = []
    for spec in specs:
        own: dict[str, str] = {}

        def renamed(expression: str, own: dict[str, str] = own) -> str:
            return re.sub(r"variables\.(\w+)", lambda found: f"variables.{own[found[1]]}", " ".join(expression.split()))

        for variable in spec["variables"]:
            own[variable["name"]] = names.setdefault(renamed(variable["expression"]), f"v{len(names)}")
        validations += [{**each, "expression": renamed(each["expression"])} for each in spec["validations"]]
    return {
        "variables": [{"name": name, "expression": text} for text, name in names.items()],
        "validations": validations,
    }
