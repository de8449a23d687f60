"""The same policies and resources through `kyverno apply` and through Admit, many at a time."""

import json
import subprocess

import msgspec

from tests.support import program
from webhook.documents import Document, dump_yaml, read_file
from webhook.testing.kyverno.cli_run import CliRun
from webhook.testing.kyverno.formats import UserInfo, Values
from webhook.testing.kyverno.values import as_resources, identity_of


def write(path, documents):
    path.write_text("".join(f"---\n{dump_yaml(document)}\n" for document in documents))
    return path


def parse_report(output):
    """By (policy, rule, kind, namespace, name): the result and the message."""
    results = {}
    for line in output.replace("applied successfully.", "\n").splitlines():
        if line.startswith('{"kind"'):
            for entry in json.loads(line).get("results", ()):
                about = (entry["resources"][0].get(key, "") for key in ("kind", "namespace", "name"))
                results[entry["policy"], entry.get("rule", ""), *about] = entry["result"], entry.get("message", "")
    return results


def by_kyverno(folder, policies, resources, exceptions=(), values=None, user=None, options=()):
    command = [program("kyverno"), "apply", write(folder / "policies.yaml", policies), *options]
    command += ["--policy-report", "--output-format", "json", "--continue-on-fail"]
    header = {"apiVersion": "cli.kyverno.io/v1alpha1"}
    files = {
        "resource": resources,
        "exception": exceptions,
        "values-file": values and [{**header, "kind": "Values", **values}],
        "userinfo": user and [{**header, "kind": "UserInfo", **user}],
    }
    command += [
        f"--{flag}={write(folder / f'{flag}.yaml', documents)}" for flag, documents in files.items() if documents
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=1800)
    results = parse_report(done.stdout)
    assert results, done.stdout[-2000:] + done.stderr[:2000]
    return results


def by_admit(policies, resources, exceptions=(), values=None, user=None):
    documents = [Document(each, "policies") for each in (*policies, *exceptions)]
    run = CliRun(documents, msgspec.convert(values or {}, Values), user and msgspec.convert(user, UserInfo))
    resources = as_resources(resources)
    return {
        (status.name, rule, *identity_of(resource)): (result, message)
        for status in run.lowered
        if status.rules or status.mutators
        for resource in resources
        for rule, result, message, _ in run.results(status, resource)
    }


def mutated_by_kyverno(folder, policies, resources):
    """By the name of the resource: the result of each rule, and the patched object if there is one."""
    (output := folder / "mutated").mkdir()
    results = by_kyverno(folder, policies, resources, options=["--output", output])
    documents = (each.value for file in output.iterdir() for each in read_file(file))
    patched = {each["metadata"]["name"]: each for each in documents if each}
    return {
        name: ({key[1]: result for key, (result, _) in results.items() if key[-1] == name}, patched.get(name))
        for *_, name in map(identity_of, resources)
    }


def mutated_by_admit(policies, resources):
    run = CliRun([Document(each, "policies") for each in policies], Values(), None)
    problems = [str(problem) for each in run.lowered for problem in (*each.problems, *each.unsupported)]
    assert not problems, problems
    mutated = {identity_of(resource)[2]: run.mutated(resource) for resource in resources}
    return {
        name: ({each.rule: each.result for found in results.values() for each in found}, patched)
        for name, (patched, results) in mutated.items()
    }


def differences(folder, policies, resources, messages=False, **more):
    """Kyverno's results, and for each on which Admit differs: its key, Kyverno's side and Admit's."""
    theirs, ours = by_kyverno(folder, policies, resources, **more), by_admit(policies, resources, **more)
    found = []
    for key in sorted(theirs.keys() | ours.keys()):
        pair = theirs.get(key, ("none", "")), ours.get(key, ("none", ""))
        if pair[0][0] != pair[1][0] or (messages and pair[0][0] == "fail" and pair[0][1].strip() != pair[1][1].strip()):
            found.append((key, *pair))
    return theirs, found
