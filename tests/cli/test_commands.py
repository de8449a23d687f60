"""What the commands do with a first user's slips, and when a run cannot finish."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.support import ADMIT, run_admit
from tests.support.admit import environment
from tests.support.objects import pod, policy

REPORTS = ["check pod.json", "audit --from pod.json", "query object pod.json", "lint policy.json", "policies"]
REPORTS += ["test builtin:core/require-image-digest", "--help", "--version"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pod.json").write_text(json.dumps(pod()))
    (tmp_path / "policy.json").write_text(json.dumps(policy("no-pods", ["Pod"])))


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("chek pod.json", 2, "Did you mean 'check'?"),
        ("check -p core pod.json", 2, "Did you mean 'builtin:core'?"),
        ("check -p absent pod.json", 2, "no such file"),
        ("check policy.json", 2, "the input holds only policies"),
        ("check policy.json pod.json", 0, "warning: the policies in the input are not applied"),
        ("check --changed policy.json", 0, ""),
        ("check -p policy.json .", 1, ""),
        ("check --namespace= pod.json", 2, "'' is not a name"),
        ("check --values absent.yaml pod.json", 2, "'absent.yaml' does not exist"),
        ("audit --from pod.json -o exceptions", 0, "Found no violation"),
        ("query pod.json containers", 2, "The expression comes first"),
    ],
)
def test_slips(command, status, said):
    done = run_admit(*command.split())
    assert done.returncode == status
    assert said in done.stderr if said else not done.stderr


def test_an_audit_of_nothing_prints_only_its_error():
    done = run_admit("audit", "--from", "policy.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no objects that the policies match" in done.stderr


@pytest.mark.parametrize(("arguments", "status"), [("pod.json >&-", 0), ("pod.json 2>&-", 0), ("- <&-", 2)])
def test_a_stream_that_the_shell_closed(arguments, status):
    done = subprocess.run(["sh", "-c", f'"$@" check {arguments}', "sh", *ADMIT], capture_output=True)
    assert done.returncode == status, done.stderr


def run_into(output, command):
    done = run_admit(*command.split(), capture_output=False, stdout=output, stderr=subprocess.PIPE)
    return done.returncode, done.stderr


@pytest.mark.parametrize("command", REPORTS)
def test_a_closed_pipe_is_no_denial(command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as output:
        assert run_into(output, command) == (141, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", REPORTS)
def test_a_full_disk_is_no_denial(command):
    with open("/dev/full", "w") as output:
        assert run_into(output, command) == (2, "error: No space left on device\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("command", [*REPORTS, "check -o json pod.json", "audit -o json --from pod.json"])
def test_a_report_that_is_cut_short_is_no_success(command, unbuffered):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    with open("report", "w") as output:
        options = {"stdout": output, "stderr": subprocess.PIPE, "capture_output": False, "preexec_fn": limit_files}
        env = {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
        done = run_admit(*command.split(), env=env, **options)
    assert (done.returncode, done.stderr) == (2, "error: File too large\n")


@pytest.mark.parametrize("command", ["check absent.json", "check --absent"])
def test_an_error_that_cannot_be_written_is_no_denial(command):
    with open("/dev/full", "w") as errors:
        done = run_admit(*command.split(), capture_output=False, stderr=errors, env={"PYTHONUNBUFFERED": "1"})
    assert done.returncode == 2


def during_import(module, statement, *arguments):
    """Runs `python -m webhook`, and a statement when it imports a module."""
    script = f"""if True:
        import runpy, signal, sys, weakref
        def hook(event, details):
            if event == "import" and details[0] == {module!r}:
                {statement}
        sys.addaudithook(hook)
        runpy.run_module("webhook", run_name="__main__")
    """
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("module", ["click", "webhook.loading.load", "webhook.reports.text"])
@pytest.mark.parametrize("statement", ["signal.raise_signal(2)", "weakref.finalize(set(), signal.raise_signal, 2)"])
def test_ctrl_c_during_an_import_is_quiet(module, statement):
    done = during_import(module, statement, "check", "pod.json")
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize("error", ["KeyError", "EOFError", "MemoryError", "BaseException"])
def test_an_internal_error_is_one_line_and_no_denial(error):
    done = during_import("webhook.reports.text", f"raise {error}('hunter2')", "check", "pod.json")
    assert done.returncode == 70
    [line] = done.stderr.splitlines()
    assert line.startswith("internal error: ")
    assert "hunter2" not in line


def native_test(case=None, **spec):
    cases = [{"name": "case", "object": pod(), "expect": "fail", **(case or {})}]
    spec = {"policies": ["policy.json"], "cases": cases, **spec}
    return {"apiVersion": "admit.dev/v1", "kind": "Test", "metadata": {"name": "t"}, "spec": spec}


def kyverno_test(**fields):
    results = [{"policy": "p", "rule": "r", "kind": "Pod", "resources": ["app"], "result": "pass"}]
    head = {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "metadata": {"name": "t"}}
    return {**head, "policies": ["policy.json"], "resources": ["pod.json"], "results": results, **fields}


NUL = "a\0b.yaml"


@pytest.mark.parametrize(
    "test",
    [
        native_test(policies=[NUL]),
        *(native_test(case) for case in ({"object": NUL}, {"exceptions": [NUL]}, {"cluster": [NUL]})),
        native_test({"oldObject": NUL}),
        *(kyverno_test(**{key: [NUL]}) for key in ("policies", "resources", "exceptions")),
        *(kyverno_test(**{key: NUL}) for key in ("variables", "userinfo")),
    ],
)
def test_a_nul_in_a_path_that_a_test_names(tmp_path, test):
    (tmp_path / "test.json").write_text(json.dumps(test))
    done = run_admit("test", "test.json")
    assert done.returncode == 2, done.stderr
    assert "no file can have this name" in done.stdout + done.stderr
    assert "\0" not in done.stdout + done.stderr


@pytest.mark.parametrize("command", ["check -", "audit --from -"])
def test_ctrl_c_is_no_denial(command):
    def interruptible():  # A shell starts background jobs with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": interruptible}
    with subprocess.Popen([*ADMIT, *command.split()], env=environment(), **options) as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"# filler\n" * 50_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, b"")
