"""The options that shape the request, and what rules can look up."""

import pytest

from tests.check.examples import BAD, DIGEST, GOOD, SETTINGS, policy

NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {tier: %s}}\n"


@pytest.mark.parametrize(
    ("assertion", "options"),
    [
        ("request.operation == 'CREATE' && oldObject == `null` && object.metadata.namespace == 'default'", []),
        ("request.namespace == 'shop' && object.metadata.namespace == 'shop'", ["-n", "shop"]),
        ("request.operation == 'UPDATE' && oldObject.spec.containers[0].imagePullPolicy == 'Always'", ["--old", "old"]),
        ("request.operation == 'CREATE'", ["--old", "old", "--operation", "create"]),
        ("object == `null` && oldObject.metadata.name == 'web'", ["--operation", "DELETE"]),
        ("request.userInfo.username == 'ann' && request.userInfo.groups[0] == 'a'", ["--user", "ann", "--group", "a"]),
        ("contains(request.userInfo.groups, 'system:serviceaccounts:a')", ["--user", "system:serviceaccount:a:b"]),
    ],
)
def test_the_request(check, write, assertion, options):
    write("old", BAD)
    write("p.yaml", policy(assertion, match={"operations": ["CREATE", "UPDATE", "DELETE"]}))
    done = check("-p", "p.yaml", *options, write("pod.yaml", GOOD))
    assert (done.results, done.json["summary"]["pass"]) == ([], 1)


def test_without_a_user_a_rule_about_one_is_unknown(check, write):
    done = check("-p", write("p.yaml", policy("request.userInfo.username != 'ann'")), write("pod.yaml", GOOD))
    assert (done.verdicts, done.exit_code) == ({"mine": "unknown"}, 3)


def test_an_old_violation_warns_on_update(check, write):
    done = check("--old", write("old.yaml", BAD), write("pod.yaml", BAD))
    assert [(r["policy"], r["action"], r["existing"]) for r in done.results] == [(DIGEST, "Warn", True)]
    assert done.exit_code == 0


def test_an_update_needs_its_old_object(check, write):
    assert check("--operation", "UPDATE", write("pod.yaml", GOOD)).exit_code == 2
    done = check("--operation", "UPDATE", "--old", write("old.yaml", SETTINGS), "pod.yaml")
    assert done.exit_code == 2 and "needs the old object" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([], 3),
        (["prod.yaml"], 1),
        (["dev.yaml"], 0),
        (["--cluster", "prod.yaml"], 1),
        (["--cluster", "prod.yaml", "dev.yaml"], 0),
    ],
)
def test_namespace_objects_supply_labels(check, write, arguments, status):
    write("p.yaml", policy("`false`", match={"namespaceSelector": {"matchLabels": {"tier": "prod"}}}))
    for tier in ("prod", "dev"):
        write(f"{tier}.yaml", NAMESPACE % tier)
    assert check("-p", "p.yaml", "-n", "shop", write("pod.yaml", GOOD), *arguments).exit_code == status


@pytest.mark.parametrize("match", [{"namespaces": ["prod"]}, {"names": ["web"]}], ids=["namespace", "name"])
def test_a_match_on_what_a_template_hides_is_unknown(check, write, match):
    write("pod.yaml", GOOD.replace("  name: web\nspec", "  name: {{ a }}\n  namespace: {{ b }}\nspec"))
    assert check("-p", write("p.yaml", policy("`false`", match=match)), "pod.yaml").verdicts == {"mine": "unknown"}
