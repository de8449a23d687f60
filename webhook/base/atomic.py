"""Writing a file in one step: even if the writer is killed, readers find all of the old content or all of the new."""

import os
import tempfile


def write_atomically(
    path: str | os.PathLike[str], content: bytes, mode: int, owner: tuple[int, int] | None = None
) -> None:
    """Put a new file in the place of `path`. A link there is replaced, not followed. Raises `OSError`."""
    handle, temporary = tempfile.mkstemp(dir=os.path.dirname(path) or ".", prefix=".")  # Mode 0600 from the start.
    try:
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            if owner is not None:
                os.fchown(handle, *owner)
            os.fchmod(handle, mode)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
