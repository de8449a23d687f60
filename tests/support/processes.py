"""Child processes that log to a file, free ports, and waiting without fixed sleeps."""

import socket
import subprocess
import time
from pathlib import Path

_given = set()


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given:
            _given.add(port)
            return port


def eventually(check, timeout=60, interval=0.05):
    """Poll until `check` returns something true, and return that. A failed assert or connection means not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
            raise AssertionError(f"still {result!r} after {timeout} s")
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


class Process:
    def __init__(self, command, log, **options):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        with self.log.open("ab") as output:
            options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **options}
            self.popen = subprocess.Popen(self.command, **options)
        self.pid = self.popen.pid

    def output(self):
        return self.log.read_text(errors="replace")

    def memory(self, peak=False):
        """The resident size in bytes, or the highest that it has been."""
        return self._size("VmHWM:" if peak else "VmRSS:")

    def allocated(self):
        """The resident size without the pages of files, which the kernel may drop at any time."""
        return self._size("RssAnon:")

    def _size(self, field):
        return int(Path(f"/proc/{self.pid}/status").read_text().partition(field)[2].split()[0]) * 1024

    def wait_until(self, check, timeout=120):
        """Like `eventually`, but gives up at once, with the log, if the process ends."""

        def alive_and_true():
            if self.popen.poll() is not None:
                raise RuntimeError(f"{self.command[0]} exited with {self.popen.returncode}:\n{self.output()[-3000:]}")
            return check()

        try:
            return eventually(alive_and_true, timeout)
        except (AssertionError, OSError) as error:
            raise AssertionError(f"{error}\n{self.output()[-3000:]}") from error

    def stop(self, timeout=30):
        """SIGTERM, then SIGKILL. Returns the exit status."""
        self.popen.terminate()
        try:
            return self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self):
        self.popen.kill()
        return self.popen.wait()
