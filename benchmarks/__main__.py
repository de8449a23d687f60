"""`make bench`: run the benchmarks, or those named, and put their rows and the plot into docs/performance.md."""

import compileall
import importlib
import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest

from benchmarks.common import QUICK
from benchmarks.plot import plot
from tests.support import ROOT

NAMES = (
    "serve",
    "api_server",
    "check",
    "fix",
    "repository",
    "kyverno",
    "audit",
    "data",
    "exceptions",
    "signatures",
    "footprint",
    "endurance",
    "memory",
)
PAGE = ROOT / "docs" / "performance.md"
HEAD = "| Work | Admit | Peer | Its figure | Ratio | Target | Met |\n|---|--:|---|--:|--:|--:|---|"


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    processor = model[1] if model else platform.machine()
    return f"Measured on {cores} cores of {processor}, with Python {platform.python_version()}."


def fill(name: str, text: str) -> None:
    between = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    PAGE.write_text(between.sub(lambda match: f"{match[1]}{text}\n{match[2]}", PAGE.read_text()))


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no such benchmark: {', '.join(unknown)}; there are {', '.join(NAMES)}")
    if not shutil.which("wrk"):
        sys.exit("wrk is not on PATH: install it with your system's package manager")
    # As an installer does, so that no run pays for compiling the package.
    compileall.compile_dir(ROOT / "webhook", quiet=1)
    print(HEAD)
    for name in names or NAMES:
        try:
            rows = "\n".join(map(str, importlib.import_module(f"benchmarks.{name}").run()))
        except pytest.skip.Exception as missing:
            print(f"{name} was not run: {missing}", file=sys.stderr)
            continue
        print(rows, flush=True)
        if not QUICK:
            fill(name, f"{HEAD}\n{rows}")
            fill("hardware", hardware())
            (PAGE.parent / "images" / "performance.svg").write_text(plot(PAGE.read_text()))


main(sys.argv[1:])
