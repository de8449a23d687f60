"""Policies and pods for the signed images, and what `kyverno apply --registry` says of them.

As a program it runs inside a network namespace, where it serves the images itself.
"""

import json
import subprocess
import sys
from pathlib import Path

from tests.kyverno.build import condition, deny, policy, rule
from tests.kyverno.images.build import among, enforcing, key, running
from tests.kyverno.oracle import by_kyverno
from tests.support import program
from tests.support.registry import Registry
from tests.support.signed import PREDICATE_TYPE
from tests.support.sigstore import ISSUER, REF, SUBJECT

REPOSITORIES = ("key2", "logged2", "keyless2", "attested2", "elsewhere", "unsigned")


def checks(host, folder):
    names = ("cosign.pub", "other.pub", "ca.pem", "rekor.pub", "ct.pub")
    ours, other, roots, log_key, ct_key = ((folder / name).read_text() for name in names)
    logs = {"rekor": {"url": f"http://{host}", "pubkey": log_key}, "ctlog": {"pubkey": ct_key}}

    def keyless(**fields):
        return among({"keyless": {"roots": roots, "issuer": ISSUER, **logs, **fields}})

    def attested(*conditions, attestors=None, **fields):
        wanted = {"type": PREDICATE_TYPE, "attestors": attestors or among(key(ours)), **fields}
        return {"attestations": [{**wanted, "conditions": [{"all": [*conditions]}] if conditions else []}]}

    on_main = condition("{{ branch }}", "Equals", "main")
    signed_by = {
        "key": among(key(ours)),
        "other-key": among(key(other)),
        "both-keys": among(key(other + ours)),
        "either-key": among(key(other + ours), count=1),
        "nested": among({"attestor": among(key(other), key(ours), count=1)[0]}, key(ours)),
        "two-sets": among(key(ours)) + among(key(other)),
        "annotation": among(key(ours, annotations={"env": "prod"})),
        "other-annotation": among(key(ours, annotations={"env": "dev"})),
        "repository": among(key(ours, repository=f"{host}/signatures")),
        "logged": among({"keys": {"publicKeys": ours, **logs}}),
        "keyless": keyless(subject=SUBJECT),
        "glob": keyless(subject="https://git.example.test/team/*"),
        "regex": keyless(subjectRegExp=r"^https://git\.example\.test/team/"),
        "other-subject": keyless(subject="https://git.example.test/them/*"),
        "other-issuer": keyless(subject=SUBJECT, issuer="https://other.example.test"),
        "extension": keyless(subject=SUBJECT, additionalExtensions={"githubWorkflowRef": REF}),
        "other-extension": keyless(subject=SUBJECT, additionalExtensions={"githubWorkflowRef": "refs/tags/*"}),
        "chain": among({"certificates": {"certChain": roots, **logs}}),
    }
    return {name: {"attestors": sets} for name, sets in signed_by.items()} | {
        "attested": attested(),
        "attested-keyless": attested(on_main, attestors=keyless(subject=SUBJECT)),
        "other-type": attested(type="https://example.test/scan"),
        "condition": attested(on_main, condition("{{ findings[?severity=='high'] | length(@) }}", "Equals", 0)),
        "false-condition": attested(condition("{{ branch }}", "Equals", "dev")),
        "image-variable": attested(condition("{{ image.path }}", "Equals", "key2")),
        "signed-and-attested": {"attestors": signed_by["key"], **attested(on_main)},
        "denied": {**attested(name="build"), "validate": deny(condition("{{ build.builder }}", "Equals", "ci"))},
        "not-denied": {**attested(name="build"), "validate": deny(condition("{{ build.builder }}", "Equals", "me"))},
        "skipped": {"attestors": signed_by["key"], "skipImageReferences": [f"{host}/unsigned*"]},
    }


def cases(host, folder):
    """The policies, and the pods. Each policy has pods of its own, since Kyverno mixes their results on one."""
    policies = [
        enforcing({"imageReferences": [f"{host}/*"], **check}, name=name, spec={"background": False})
        for name, check in checks(host, folder).items()
    ]
    context = [{"name": "data", "imageRegistry": {"reference": "{{ request.object.spec.containers[0].image }}"}}]
    shown = "{{ sort(keys(data)) }} {{ data.[image, resolvedImage, registry, repository, identifier] }}"
    shown += " {{ data.configData.author }} {{ data.manifest.config.digest }}"
    policies.append(policy(rule({"message": shown, "deny": {}}, ["Pod"], context=context), name="context"))
    digests = json.loads((folder / "digests.json").read_text())
    images = {name: f"{host}/{name}@{digests[name]}" for name in REPOSITORIES} | {"tag": f"{host}/key2:1"}
    pods = []
    for each in policies:
        namespace = each["metadata"]["name"]
        each["spec"]["rules"][0]["match"]["any"][0]["resources"]["namespaces"] = [namespace]
        # Kyverno's `identifier` is garbled for a digest at a registry with a port.
        names = ["tag"] if namespace == "context" else images
        pods += [running(images[name], name=name, namespace=namespace) for name in names]
    return policies, pods


if __name__ == "__main__":
    signed, scratch = map(Path, sys.argv[1:])
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
    with Registry(scratch, storage=signed / "storage") as registry:
        results = by_kyverno(scratch, *cases(registry.host, signed), options=["--registry"])
    print(json.dumps([[about[0], about[-1], *said] for about, said in results.items()]).replace(registry.host, "HOST"))
