"""The Dockerfile's install steps, run without a container engine."""

import json
import shutil
import subprocess
import sys

from tests.support import ROOT, Process, free_port
from tests.support.admit import environment


def test_the_build_stage_installs_a_working_server(tmp_path):
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    stages = [number for number, line in enumerate(lines) if line.startswith("FROM ")]
    source, target = tmp_path / "src", tmp_path / "admit"
    source.mkdir()
    sent = (ROOT / ".dockerignore").read_text().split()
    for instruction, _, rest in (line.partition(" ") for line in lines[: stages[1]]):
        if instruction == "COPY":
            *names, destination = rest.split()
            for name in names:
                assert f"!{name}" in sent
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / destination)
        elif instruction == "RUN":
            command = rest.replace("python -m", f"{sys.executable} -m").replace("/opt/admit", str(target))
            result = subprocess.run(command, shell=True, cwd=source, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
    shutil.rmtree(source)

    final = dict(line.split(" ", 1) for line in lines[stages[1] :] if line[:1].isupper())
    assert final["USER"] == "65532:65532", "runAsNonRoot needs a number"
    (entry,) = json.loads(final["ENTRYPOINT"])
    command = [entry.replace("/opt/admit", str(target)), *json.loads(final["CMD"]), "--host=127.0.0.1"]
    server = Process([*command, f"--port={free_port()}"], tmp_path / "log", cwd=tmp_path, env=environment())
    try:
        server.wait_until(lambda: "Serving builtin:core" in server.output() and "listening" in server.output())
    finally:
        server.stop()
