"""What tests and benchmarks share: programs, the shared folder, a loopback control plane and running `admit`."""

from tests.support.admit import ADMIT, Server, run_admit
from tests.support.control_plane import ControlPlane, Response
from tests.support.processes import Process, eventually, free_port
from tests.support.programs import ROOT, SHARED, program, shared, shared_files

__all__ = [
    "ADMIT",
    "ROOT",
    "SHARED",
    "ControlPlane",
    "Process",
    "Response",
    "Server",
    "eventually",
    "free_port",
    "program",
    "run_admit",
    "shared",
    "shared_files",
]
