"""The larger policy sets that `api_server.py` compares: every bundled policy, and the restricted standard in CEL."""

import json
import re
from pathlib import Path

from benchmarks.exceptions import MANY, write_exceptions
from benchmarks.pods import pod
from tests.support import shared
from tests.support.signed import Signed
from webhook.documents import read_file
from webhook.policy.bundled import PREFIX, bundled_names

#: The bundled names that are no sets.
MEMBERS = {
    name.removeprefix(PREFIX)
    for name in bundled_names()
    if not any(each.startswith(f"{name}/") for each in bundled_names())
}


def every_bundled_policy(folder: Path, namespace: str, signed: Signed) -> list:
    """The arguments of `admit serve` for those policies, with thousands of exceptions in a namespace."""
    signer = {"name": "ci", "images": [f"{signed.host}/*"], "key": signed.text("cosign.pub")}
    params = {
        "best-practices/allowed-registries": {"registries": [signed.host]},
        "supply-chain/require-signature": {"signers": [signer]},
    }
    policies = []
    for name in sorted(MEMBERS - {"supply-chain/require-provenance"}):  # The test images have no SLSA provenance.
        spec = {"extends": PREFIX + name, "params": params.get(name, {})}
        metadata = {"name": name.rpartition("/")[2]}
        policies.append({"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": metadata, "spec": spec})
    (file := folder / "policies.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": policies}))
    return ["-p", file, "-p", write_exceptions(folder / "exceptions.json", MANY, namespace)]


def compliant_pod(seed: int, signed: Signed) -> dict:
    """A varied pod that passes those policies."""
    subject = pod(seed)
    subject["metadata"]["labels"]["app.kubernetes.io/name"] = "shop"
    spec = subject["spec"]
    spec["automountServiceAccountToken"] = False
    for index, container in enumerate((*spec["containers"], *spec.get("initContainers", ()))):
        container["securityContext"]["readOnlyRootFilesystem"] = True
        container["image"] = signed.image(("logged2", "logged3")[(seed + index) % 2])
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
