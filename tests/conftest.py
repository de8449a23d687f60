"""Fixtures for every area, and the rule that nothing may skip where ADMIT_TEST_NO_SKIP=1."""

import contextlib
import itertools
import os
import signal

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import ControlPlane, Server  # noqa: E402

#: The files that wait on servers, browsers and other programs, or that fuzz.
SLOW = (
    "audit/output/",
    "audit/scan/test_idle_controllers.py",
    "audit/test_interruptions.py",
    "chart/test_alerts.py",
    "chart/test_image.py",
    "cli/test_commands.py",
    "daemon/",
    "documents/test_kubectl.py",
    "e2e/test_install.py",
    "expr/test_properties.py",
    "kyverno/test_commands.py",
    "kyverno/test_differential.py",
    "kyverno/test_fuzz.py",
    "kyverno/test_reads.py",
    "policies/test_tuning.py",
    "server/test_limits.py",
    "server/test_memory.py",
    "server/test_process.py",
)


def pytest_configure(config):
    # A run in the background starts with SIGINT ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "cluster: starts etcd and kube-apiserver (leave out with -m 'not cluster')")
    config.addinivalue_line("markers", "slow: takes seconds, so `make quick` leaves it out")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cluster" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.cluster)
        if item.nodeid.removeprefix("tests/").startswith(SLOW) or "signed" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.slow)


def _forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("ADMIT_TEST_NO_SKIP") == "1":
        report.outcome = "failed"
        report.longrepr = f"ADMIT_TEST_NO_SKIP=1 makes this a failure. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.fixture(scope="module")
def cluster(request, tmp_path_factory):
    """A control plane of the module's own. The module's CLUSTER_OPTIONS, if any, are passed to `ControlPlane`."""
    with ControlPlane(tmp_path_factory.mktemp("cluster"), **getattr(request.module, "CLUSTER_OPTIONS", {})) as plane:
        yield plane


@pytest.fixture(scope="session")
def signed(tmp_path_factory):
    """The images of tests/support/signed.py. The workers of one run share them."""
    from tests.support.signed import Signed

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "signed"
    images = Signed(folder, tmp_path_factory.mktemp("signed-registry"))
    with images.registry:
        yield images


@pytest.fixture
def serve(tmp_path):
    """`serve(*args)` starts `admit serve`, waits until it is ready and stops it after the test."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:
        yield lambda *args, **kw: stack.enter_context(Server(tmp_path / f"server-{next(numbers)}", *args, **kw))
