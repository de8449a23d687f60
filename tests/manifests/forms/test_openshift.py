"""The objects that an OpenShift Template makes."""

import pytest

from webhook.base.data import Unknown
from webhook.base.errors import InputError
from webhook.documents import Chunk, Document
from webhook.manifests.objects import find_objects

TEMPLATE = """\
apiVersion: v1
kind: Template
metadata: {name: shop}
labels: {app: "${NAME}"}
parameters:
  - {name: NAME, value: api}
  - {name: COUNT, value: "3"}
  - {name: EMPTY, value: ""}
  - {name: IMAGE}
  - {name: PASSWORD, value: "", generate: expression}
objects:
  - apiVersion: v1
    kind: DeploymentConfig
    metadata: {name: "${NAME}-${COUNT}${EMPTY}", namespace: fixed, labels: {app: own, tier: web}}
    spec:
      replicas: ${{COUNT}}
      script: echo ${HOME}
  - apiVersion: v1
    kind: Pod
    metadata: {name: a, namespace: "${NAME}"}
    spec:
      containers:
        - image: registry.example/${IMAGE}
          args: ["${PASSWORD}"]
"""


def test_parameters_are_filled_in_as_oc_process_does():
    template, config, pod = find_objects(Chunk(TEMPLATE, "t.yaml").documents()[0])
    assert template.value["apiVersion"] == "template.openshift.io/v1"
    assert config.value == {
        "apiVersion": "apps.openshift.io/v1",
        "kind": "DeploymentConfig",
        "metadata": {"name": "api-3", "labels": {"app": "api", "tier": "web"}},
        "spec": {"replicas": 3, "script": "echo ${HOME}"},
    }
    [container] = pod.value["spec"]["containers"]
    assert container["image"].path == ("spec", "containers", 0, "image") and "IMAGE" in container["image"].hint
    assert type(container["args"][0]) is Unknown
    assert pod.value["metadata"]["namespace"] == "api"
    assert (config.partial, pod.partial) == (False, True)
    assert (pod.line, pod.line_of(container["image"].path)) == (18, 23)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"objects": {"a": 1}}, "objects must be a list"),
        ({"objects": [None]}, "not a Kubernetes object"),
        ({"objects": [{"metadata": {}}]}, "has no kind"),
        ({"parameters": ["A"]}, "has no name"),
        ({"parameters": [{"name": "A", "value": 1}]}, "must be a string"),
        ({"parameters": [{"name": "A", "value": "a" * 2**20}], "objects": ["${A}" * 10_000]}, "more than 16 MiB"),
        ({"parameters": [{"name": "A", "value": "[" * 300 + "]" * 300}], "objects": ["${{A}}"]}, "levels deep"),
        ({"parameters": [{"name": "A", "value": "[" * 10**5}], "objects": ["${{A}}"]}, "levels deep"),
    ],
)
def test_mistakes(fields, message):
    value = {"apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": "a"}, **fields}
    *_, error = find_objects(Document(value, "t.yaml"))
    assert isinstance(error, InputError) and message in str(error) and error.problems[0].file == "t.yaml"
