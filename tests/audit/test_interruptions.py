"""A server that throttles or fails half way through a list, and the progress line."""

import os
import pty
import subprocess

import pytest

from benchmarks.large_cluster import StandIn, stand_in
from tests.audit.objects import parsed
from tests.support import ADMIT, run_admit
from tests.support.admit import environment


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """Gives the kubeconfig of a stand-in with 1,200 pods, which first answers their second page with `status`."""
    monkeypatch.setattr("benchmarks.large_cluster.LARGE", 2000)
    serve, statuses = StandIn.do_GET, []

    def answer(handler):
        if not ("/pods?" in handler.path and "continue" in handler.path and statuses):
            return serve(handler)
        handler.send_response(status := statuses.pop())
        if status == 429:
            handler.send_header("Retry-After", "1")
        handler.end_headers()

    monkeypatch.setattr(StandIn, "do_GET", answer)
    with stand_in(tmp_path) as kubeconfig:
        yield lambda status: statuses.append(status) or kubeconfig


@pytest.mark.parametrize(
    ("status", "objects", "gaps"),
    [
        pytest.param(429, 2000, [], id="throttled"),
        pytest.param(500, 1300, [("pods", "after 500 objects")], id="failed"),
    ],
)
def test_an_interrupted_list(interrupted, status, objects, gaps):
    report = parsed(run_admit("audit", "--kubeconfig", interrupted(status), "-o", "json"))
    assert (report["objects"], report["workloads"]["denied"]) == (objects, 50)
    assert [(gap["name"], gap["reason"].partition(":")[0]) for gap in report["notAudited"]] == gaps


def test_a_long_scan_shows_progress_on_a_terminal_and_clears_it(interrupted):
    reader, terminal = pty.openpty()
    command = [*ADMIT, "audit", "--kubeconfig", interrupted(429)]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment(), timeout=300)
    os.set_blocking(reader, False)
    shown = os.read(reader, 4096)
    os.close(reader), os.close(terminal)
    assert b"Auditing pods: 1,000" in shown
    assert shown.endswith(b"\r\x1b[K")
