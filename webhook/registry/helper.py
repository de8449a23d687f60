"""Runs a Docker credential helper. What it prints is never shown, since that may hold the secret."""

import asyncio
from subprocess import DEVNULL
from typing import Final, cast

from webhook.registry.errors import NoCredentialsError

SECONDS: Final = 20
_LARGEST: Final = 2**20
#: How the helpers' protocol says that there are none.
_NONE: Final = b"credentials not found in native keychain"


class _Run(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = bytearray()
        #: Set when the output has ended, or has grown too large.
        self.printed = asyncio.Event()
        self.exited = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output += data
        if len(self.output) > _LARGEST:
            self.printed.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.printed.set()

    def process_exited(self) -> None:
        self.exited.set()


async def ask_helper(program: str, server: str) -> bytes | None:
    """What `PROGRAM get` prints for a server, or None if it has no credentials for it."""
    try:
        process, run = await asyncio.get_running_loop().subprocess_exec(_Run, program, "get", stderr=DEVNULL)
    except FileNotFoundError:
        raise NoCredentialsError(f"{program} is not installed") from None
    except OSError as error:
        raise NoCredentialsError(f"{program} cannot be run: {error.strerror}") from None
    try:
        async with asyncio.timeout(SECONDS):
            stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
            if not stdin.is_closing():
                stdin.write(server.encode())
                stdin.close()
            await run.printed.wait()
            if len(run.output) > _LARGEST:
                raise NoCredentialsError(f"{program} printed more than {_LARGEST >> 20} MiB")
            await run.exited.wait()
    except TimeoutError:
        raise NoCredentialsError(f"{program} took more than {SECONDS} s") from None
    finally:
        process.close()  # This kills a helper that still runs.
        await run.exited.wait()
    if not (status := process.get_returncode()):
        return bytes(run.output)
    if run.output.strip() == _NONE:
        return None
    raise NoCredentialsError(f"{program} failed with exit status {status}")
