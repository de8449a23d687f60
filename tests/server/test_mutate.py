"""POST /mutate of a running server."""

import base64
import json

import pytest

from tests.support import eventually, run_admit
from tests.support.mutation import RESTRICTED, bare, labelled, mutating, write
from tests.support.objects import config_map, review_of

pytestmark = pytest.mark.slow
LABEL = mutating("label", ["ConfigMap"], {"metadata": {"labels": {"example.com/team": "blue"}}})


def answer(server, review):
    return server.request("POST", "/mutate", review).json["response"]


def test_a_patch_comes_with_a_warning_a_log_line_and_a_count(serve, tmp_path):
    broken = mutating("broken", ["Pod"], labelled(a="{{ request.object.missing }}"))
    server = serve("--mutate", "--service", "admit.own", "-p", write(tmp_path, LABEL, broken))
    response = answer(server, review_of(config_map()))
    operation = {"op": "add", "path": "/metadata/labels", "value": {"example.com/team": "blue"}}
    assert (response["patchType"], json.loads(base64.b64decode(response["patch"]))) == ("JSONPatch", [operation])
    assert response["warnings"] == ['label changed the object: set metadata.labels to {example.com/team: "blue"}']
    (event,) = server.wait_until(lambda: server.events("mutated"))
    assert event["findings"] == [{"policy": "label", "rule": "rule-0", "message": "set metadata.labels"}]
    assert server.metric("admit_mutation_decisions_total", policy="label", result="pass") == 1
    assert server.metric("admit_mutation_requests_total", outcome="changed") == 1

    assert answer(server, review_of(config_map(), "own")) == {"uid": "1", "allowed": True}
    assert "patch" in answer(server, review_of(config_map(large="x" * 900_000)))
    assert "broken: " in answer(server, review_of(bare("Pod")))["status"]["message"]
    assert answer(server, review_of(config_map("n" * 5000)))["status"]["code"] == 413


def test_a_refusal_is_left_to_validation_where_only_remedies_would_run(serve, tmp_path):
    server = serve("--mutate", "-p", write(tmp_path, RESTRICTED))
    review = review_of(bare("Pod", "n" * 5000))
    response = answer(server, review)
    assert response["allowed"]
    assert response["warnings"][0].startswith("the request was not changed: ")
    assert not server.review(review)["allowed"]


@pytest.mark.parametrize(("mode", "warnings"), [("warn", 1), ("audit", 0)])
def test_a_softer_mode_changes_no_object(serve, tmp_path, mode, warnings):
    server = serve("--mutate", "--mode", mode, "-p", write(tmp_path, LABEL))
    response = answer(server, review_of(config_map()))
    assert not {"patch", "patchType"} & response.keys()
    assert sum("would have changed" in each for each in response.get("warnings", ())) == warnings
    assert server.wait_until(lambda: server.events("would_mutate"))


def test_with_mutation_off_policies_that_ask_for_it_say_so(serve, tmp_path):
    server = serve("-p", write(tmp_path, RESTRICTED), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert server.request("POST", "/mutate", review_of(bare("Pod"))).status == 404
    assert "asks for mutation, which is off" in eventually(lambda: server.events("policy_warning"))[0]["warning"]
    assert "webhook.server.validate" in server.output()
    assert "webhook.engine.mutation" not in server.output()
    refused = run_admit("serve", "--port", "0", "-p", write(tmp_path, LABEL), cwd=tmp_path)
    assert (refused.returncode, "mutation.enabled" in refused.stderr) == (2, True)
