import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifests.forms.unknowns import contradictions, show
from tests.support import shared_files
from webhook.base.data import dig
from webhook.base.errors import InputError
from webhook.documents import Chunk
from webhook.manifests import load_objects
from webhook.manifests.forms.describe import read_described

POD = """\
Name:         web
Namespace:    shop
Node:         node-1/10.0.0.1
Labels:       app=web
              tier=
Annotations:  <none>
Containers:
  first:
    Image:          nginx:1
    Port:           80/TCP
    Host Port:      8080/TCP
    State:          Terminated
      Reason:       Error
      Message:      panic
Name: not an object
Containers:
      Exit Code:    1
    Limits:
      cpu:  1
    Environment:  <none>
    Mounts:       <none>
  second:
    Image:        redis
Volumes:
  data:
    Type:       Image (a container image or OCI artifact)
    Reference:  data:1
Events:
  Warning  Failed  1m  kubelet  first line
Containers:
  of a message:
"""


def test_raw_messages_do_not_break_the_layout():
    (manifest,) = read_described(Chunk(POD, "f"))
    value = show(manifest.value)
    first, second = value["spec"]["containers"]
    assert value["metadata"]["labels"] == {"app": "web", "tier": ""}
    assert (first["resources"]["limits"], first["ports"][0]["hostPort"]) == ({"cpu": "1"}, 8080)
    assert (second["image"], second["resources"]["limits"]) == ("redis", None)
    assert value["spec"]["volumes"][0]["image"]["reference"] == "data:1"
    assert manifest.line_of(("spec", "containers", 1, "image")) == 23
    assert manifest.line_of(("spec", "containers", 1, "securityContext", "privileged")) == 22


def test_an_unknown_says_how_to_fill_it():
    unknown = dig(read_described(Chunk(POD, "f"))[0].value, ("spec", "containers", 0, "securityContext", "privileged"))
    assert unknown.path == ("spec", "containers", 0, "securityContext", "privileged")
    assert "kubectl get pod web -n shop -o yaml" in unknown.hint


def test_a_kind_that_cannot_be_told_is_an_error():
    found = read_described(Chunk(POD + "\n\nName:  settings\nNamespace:  shop\n\nData\n====\n", "f"))
    assert isinstance(found[1], InputError) and "kubectl get -o yaml" in str(found[1])


@pytest.mark.parametrize("path", shared_files("describe/*.txt"))
def test_the_text_is_true_to_the_object_wherever_it_is_cut(path):
    reals = [manifest.value for manifest in load_objects([path.with_suffix(".yaml")])]
    lines = path.read_text().splitlines(keepends=True)
    assert len(load_objects([path])) == len(reals)
    for end in range(len(lines), 0, -1):
        for found, real in zip(read_described(Chunk("".join(lines[:end]), "f")), reals, strict=False):
            if not isinstance(found, InputError):
                assert contradictions(found.value, real) == [], end


LINES = [*POD.splitlines(), "Pod Template:", "StrategyType: x", "Schedule: x", "Tolerations: a=b:c for 1s", "    Args:"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(["", "", " ", "\t"]), st.sampled_from(LINES) | st.text(max_size=9))))
def test_any_lines_give_objects_or_errors(lines):
    text = POD[: POD.index("Labels")] + "\n".join(map("".join, lines))
    for found in read_described(Chunk(text, "f")):
        assert isinstance(found, InputError) or found.line_of(("spec", "containers", 0)) >= 1
