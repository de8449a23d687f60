"""What a partial or pasted input hides is judged or named, and never passed."""

import pytest

from webhook.documents import limits

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: hidden}
spec:
  containers:
    - name: app
      image: app
"""
PRIVILEGED = "      securityContext: {privileged: true}\n"
TEMPLATED = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "{{ name }}"}\n'
NOT_YAML = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ name }}\n"
QUOTED_POD = POD.replace("apiVersion:", '"apiVersion":').replace("kind:", '"kind":')
BETWEEN_STRINGS = '      workingDir: "%s"\n' + PRIVILEGED + '      terminationMessagePath: "%s"\n'
APPLIED_BY_KUBECTL = {
    "comment": TEMPLATED + "---\n# {#\n" + POD + PRIVILEGED + "# #}\n",
    "comment-around-separators": TEMPLATED + "# {#\n---\n" + POD + PRIVILEGED + "---\n# #}\n",
    "before-what-is-not-yaml": "# {#\n" + POD + PRIVILEGED + "# #}\n---\n" + NOT_YAML,
    # kubectl stops before this Pod, but applies it once the first document is mended.
    "after-what-is-not-yaml": NOT_YAML + "---\n# {#\n" + POD + PRIVILEGED + "# #}\n",
    "one-field": TEMPLATED + "---\n" + POD + "# {#\n" + PRIVILEGED + "# #}\n",
    "macro": TEMPLATED + "---\n# {% macro m() %}\n" + POD + PRIVILEGED + "# {% endmacro %}\n",
    "expression": TEMPLATED + "---\n# {{\n" + POD + PRIVILEGED + "# }}\n",
    "statement": TEMPLATED + "---\n# {% set x = \n" + POD + PRIVILEGED + "# %}\n",
    "end-of-document": TEMPLATED + "---\n# {#\n" + POD + PRIVILEGED + "...\nrest: dropped\n# #}\n",
    "strings": POD + BETWEEN_STRINGS % ("{{ a }}{#", "#}"),
    "like-describe": "Name: x\nLabels: y\n---\n" + QUOTED_POD + PRIVILEGED,
    "no-break-space": POD.partition("    - name")[0]
    + "    - {name: a, image: a, workingDir: x\xa0#, securityContext: {privileged: true}\n      }\n---\n\xa0\n",
}


@pytest.mark.parametrize("name", APPLIED_BY_KUBECTL)
@pytest.mark.parametrize("file", ["in.yaml", "in.yaml.j2"])
def test_what_kubectl_would_apply_is_judged(check, write, name, file):
    done = check("-p", "builtin:pod-security/baseline", write(file, APPLIED_BY_KUBECTL[name]))
    failed = [each for each in done.results if each["result"] == "fail"]
    assert [(each["resource"]["name"], each["field"]) for each in failed] == [
        ("hidden", "spec.containers[0].securityContext.privileged")
    ]
    assert "privileged: true" in APPLIED_BY_KUBECTL[name].split("\n")[failed[0]["line"] - 1]


def test_what_kubectl_reads_and_admit_does_not_is_named(check, write):
    text = TEMPLATED + "---\n# {#\n" + POD + PRIVILEGED + f"status: {'[' * 300}{']' * 300}\n# #}}\n"
    done = check("-p", "builtin:pod-security/baseline", write("in.yaml", text))
    assert done.exit_code == 2
    assert limits.TOO_DEEP in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        POD + "{#\n---\n" + POD + PRIVILEGED + "---\n#}\n",
        POD.replace("image: app", 'image: "{{ image }}"'),
        POD.replace("image: app", 'image: "{{ image }}"') + '      args: ["{% raw %}{{ x }}{% endraw %}"]\n',
        "$ kubectl get pod hidden -o yaml\n" + POD,
    ],
    ids=["commented-out", "valid-yaml", "raw", "pasted"],
)
def test_an_ordinary_template_or_paste_is_read_once(check, write, text):
    done = check("-p", "builtin:pod-security/baseline", write("in.yaml.j2", text), output="text")
    assert (done.exit_code, done.stdout.splitlines()[-1].split(":")[0]) == (0, "1 object")


def policy(*rules, **spec):
    rules = [{"name": f"r{number}", "message": "no", **rule} for number, rule in enumerate(rules)]
    spec = {"match": {"kinds": ["Pod"]}, "rules": rules, **spec}
    return {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "p"}, "spec": spec}


RAISES = "starts_with(object.spec.nodeName, 'a')"


@pytest.mark.parametrize(
    ("rule", "results"),
    [
        ({"assert": "object.spec.nodeName == 'a' || object.kind == 'Pod'"}, []),
        ({"assert": f"{RAISES} || object.kind == 'Pod'"}, ["unknown"]),
        ({"assert": "risky"}, ["unknown"]),
        ({"when": f"{RAISES} && object.kind == 'Job'", "assert": "object.spec.hostPID"}, ["unknown"]),
        ({"when": RAISES, "assert": "object.kind == 'Pod'"}, ["unknown"]),
        ({"when": RAISES, "forEach": "c in containers", "assert": "c.name"}, ["unknown"]),
        ({"forEach": "c in containers", "assert": f"{RAISES} || c.name"}, ["unknown"]),
        ({"assert": f"{RAISES} && object.kind == 'Job'"}, ["fail"]),
    ],
)
def test_a_hidden_value_that_could_raise_does_not_pass(check, write, rule, results):
    variables = [{"name": "risky", "expression": f"{RAISES} || object.kind == 'Pod'"}]
    write("p.yaml", policy(rule, rule, variables=variables))
    done = check("-p", "p.yaml", write("pod.yaml.j2", POD + "  nodeName: {{ node }}\n"))
    assert [each["result"] for each in done.results] == results * 2
    assert check("-p", "p.yaml", write("pod.yaml", POD)).exit_code == bool(results)
