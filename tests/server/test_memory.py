"""The server's peak memory stays under the chart's limit with every limit in use at once, in the worst shapes."""

import json
import resource
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest

from tests.server.test_limits import connect, head, read_until, with_data
from tests.support import Server
from tests.support.objects import pod, policy, review_of
from webhook.daemon.listener import MAX_CONNECTIONS
from webhook.documents import read_file
from webhook.documents.limits import decoded_size
from webhook.kube.quantity import parse_quantity

MIB = 2**20
#: The most that etcd stores.
STORED = 3 * MIB // 2
CHART = Path(__file__).parents[2] / "charts/admit"
VALUES = read_file(CHART / "values.yaml")[0].value
LIMIT = parse_quantity(VALUES["resources"]["limits"]["memory"]).number

SHAPES = {
    "maps": b'{"":' * 100 + b"1" + b"}" * 100,
    "lists": b"[" * 100 + b"]" * 100,
    "both": b'[{"":' * 50 + b"1.5" + b"}]" * 50,
    "empty maps": b"{}",
    "empty lists": b"[]",
    "numbers": b"1e3",
    "short lists": b"[1.5]",
    "commas in keys and values": b'{"a,":"b,"}',
    "wide string of syntax": '"😀'.encode() + b"," * 1000 + b'"',
    "strings": '"éĀ"'.encode(),
    "wide string": '"😀'.encode() + b"a" * 1000 + b'"',
    "syntax in a string": json.dumps('{[",\\' * 100).encode(),
}
#: Each builds all that it can from `object.data`.
BUILDERS = [
    "to_string(object.data) == ''",
    "to_string(object.data[:200].[root().object.data]) == ''",
    "unique(object.data) == `[]`",
    "object.data[*].root().object.data[*].{a: @} == `[]`",
    "parse_json(to_string(object.data)) == `[]`",
    "split(join('Ā', object.data[:20].to_string(root().object.data)), '') == `[]`",
    "object.data[:200].[root().object.data] == `[]`",
    "object.data == `[]`",
]


def filled(shape, size):
    return b"[" + b",".join([SHAPES[shape]] * (size // (len(SHAPES[shape]) + 1))) + b"]"


def serving(folder, assertions, *arguments):
    rules = [{"name": f"r{index}", "assert": each} for index, each in enumerate(assertions)]
    folder.mkdir(exist_ok=True)
    (folder / "p.json").write_text(json.dumps(policy("builds", ["ConfigMap"], rules=rules)))
    return Server(folder, "-p", "builtin:core", "-p", folder / "p.json", *arguments)


def outcomes(server, bodies):
    """For reviews that are sent together: `decided`, or the reason why one was not."""

    def send(body):
        response = server.request("POST", "/validate?timeout=30s", body).json["response"]
        return response.get("auditAnnotations", {}).get("unchecked", "decided")

    with ThreadPoolExecutor(len(bodies)) as pool:
        return list(pool.map(send, bodies))


@pytest.mark.parametrize("shape", [*SHAPES, "keys"])
def test_the_estimate_is_no_less_than_what_decoding_takes(shape):
    keyed = json.dumps({f"Ā{n}": n for n in range(22_000)}, separators=(",", ":"), ensure_ascii=False).encode()
    text = filled(shape, 300_000) if shape in SHAPES else keyed
    tracemalloc.start()
    value = msgspec.json.decode(text)
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert value
    assert taken <= decoded_size(text) <= 8 * taken


@pytest.mark.parametrize("backslashes", range(5))
@pytest.mark.parametrize("shift", range(-6, 2))
def test_an_escape_across_two_blocks_hides_nothing(shift, backslashes):
    text = json.dumps(["a" * (2**16 + shift) + "\\" * backslashes + '"', [[]] * 10_000]).encode()
    assert decoded_size(text) > 10_000 * 100


def test_an_update_of_what_etcd_stores_is_decided_in_any_shape(tmp_path):
    with serving(tmp_path, ["object.data == `[]`"]) as server:
        for shape in SHAPES:
            assert outcomes(server, [with_data(filled(shape, STORED), "UPDATE")]) == ["decided"], shape
        assert server.memory(peak=True) < LIMIT / 2


def test_reviews_that_wait_for_a_lane_hold_only_their_bytes(tmp_path):
    with serving(tmp_path, ["length(to_string(object.data)) > `0`"]) as server:
        assert outcomes(server, [with_data(filled("maps", 2 * MIB))] * 8) == ["decided"] * 8
        assert server.memory(peak=True) < LIMIT / 3


def test_the_variables_of_many_policies_do_not_add_up(tmp_path):
    variables = [{"name": "parsed", "expression": "parse_json(object.data)"}]
    for name in "abcdefghijkl":
        (tmp_path / f"{name}.json").write_text(json.dumps(policy(name, ["ConfigMap"], "parsed", variables=variables)))
    with Server(tmp_path / "server", *(f"--policy={file}" for file in tmp_path.glob("*.json"))) as server:
        body = with_data(json.dumps(filled("maps", MIB).decode()).encode())
        assert server.request("POST", "/validate?timeout=30s", body).json["response"]["allowed"]
        assert server.memory(peak=True) < LIMIT / 4


def try_policy(server, **spec):
    """The text of the answer to a policy, in which "@" stands for a great many maps."""
    review = review_of(policy("tried", ["Pod"], **spec))
    body = json.dumps(review).encode().replace(b'"@"', filled("maps", 3 * MIB))
    # While the server is saturated, a body can run into the time limit. It is then sent again.
    answers = (server.request("POST", "/validate-policy", body).text for _ in range(10))
    return next(text for text in answers if "the body did not arrive" not in text)


def try_policies(server):
    """As many as may wait, of the costliest to decode and to compile."""
    rules = [{"name": f"r{index}", "assert": "object.[" + "spec[*]," * 2000 + "spec]"} for index in range(7)]
    specs = [{"rules": rules}, {"rules": rules * 2}, *[{"params": {"a": "@"}}] * 14]
    with ThreadPoolExecutor(len(specs)) as pool:
        compiled, too_long, *too_large = pool.map(lambda spec: try_policy(server, **spec), specs)
    assert '"allowed"' in compiled
    assert "longer than 128 KiB" not in compiled
    assert "longer than 128 KiB" in too_long
    assert [each for each in too_large if "once decoded" not in each] == []


def test_every_limit_at_once_fits_the_chart(tmp_path, cluster):
    cluster.kubectl("apply", "--server-side", "-f", CHART / "files/crds.yaml")
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    padded = json.dumps(review_of(pod())).encode() + b" " * (MIB // 2)
    bodies = [
        with_data(filled("maps", STORED), "UPDATE"),
        with_data(filled("lists", STORED), "UPDATE"),
        with_data(filled("maps", 28 * MIB)),
        with_data(filled("wide string", 30 * MIB)),
        *[with_data(filled("maps", 6 * MIB))] * 8,
        *[with_data(filled("maps", 250_000), "UPDATE"), with_data(filled("maps", 450_000))] * 2,
    ]
    with serving(tmp_path, BUILDERS, "--kubeconfig", cluster.kubeconfig, "--watch=admit") as server:
        # Each connection's buffers grow to the most that it has had in them.
        crowd = [connect(server) for _ in range(MAX_CONNECTIONS - 50)]
        with ThreadPoolExecutor(len(crowd)) as pool:
            list(pool.map(lambda connection: connection.sendall(head(len(padded)) + padded), crowd))
            for connection in crowd:
                read_until(connection, b'"allowed"')
            heaviest = pool.submit(outcomes, server, bodies[:2])
            policies = pool.submit(try_policies, server)
            while not heaviest.done():
                outcomes(server, bodies[2:])
        policies.result()
        assert "decided" in heaviest.result()
        assert server.review(review_of(pod()))["allowed"]
        print(f"peak: {server.memory(peak=True) // MIB} MiB")
        assert server.memory(peak=True) < 0.85 * LIMIT
        for connection in crowd:
            connection.close()
