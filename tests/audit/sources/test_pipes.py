"""A dump that comes through a pipe is copied to disk, within a limit, and the copy never outlives the command."""

import json
import signal
import subprocess

import pytest

from tests.audit.objects import audit_dump, found, parsed, stored, write
from tests.support import ADMIT, run_admit
from tests.support.admit import environment
from tests.support.objects import config_map, policy
from webhook.audit.sources import dump
from webhook.base.errors import InputError


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_copy_is_left_when_the_command_is_killed(tmp_path, ending):
    env = environment({"TMPDIR": str(tmp_path)})
    with subprocess.Popen([*ADMIT, "audit", "--from", "-"], stdin=subprocess.PIPE, env=env) as process:
        process.stdin.write(b" " * 2**22)  # More than a pipe holds, so this returns once the copying has begun.
        process.send_signal(ending)
        process.wait(60)
    assert list(tmp_path.iterdir()) == []


def test_an_endless_pipe_is_cut_off(monkeypatch):
    monkeypatch.setattr(dump, "MAX_PIPE_BYTES", 2**22)
    with pytest.raises(InputError, match="more than 4 MiB came through this pipe"):
        dump.Dumps(["/dev/zero"])


def test_a_look_up_in_the_middle_of_a_large_pipe_does_not_disturb_the_scan(tmp_path):
    data = [{"name": "maps", "kind": "ConfigMap"}]
    unique = policy("unique", ["ConfigMap"], "!contains(maps[].data.host, object.data.host)", data=data)
    objects = [stored(config_map(f"m{n:02}", host=str(n % 39), padding="x" * 2**16)) for n in range(40)]
    args = ["-p", write(tmp_path / "p.yaml", unique), "-o", "json"]
    report = parsed(audit_dump(objects, *args))
    assert ([name for name, _, _ in found(report)], report["objects"]) == (["ConfigMap/m00", "ConfigMap/m39"], 40)
    named = parsed(run_admit("audit", "--from", "/dev/stdin", *args, input="\n".join(map(json.dumps, objects))))
    assert found(named) == found(report)
