"""The `admit` process, also run as `python -m webhook`: its standard streams, and how it ends on a bug or Ctrl-C."""

import gc
import os
import sys

#: EX_SOFTWARE. Python's own status for an uncaught exception is 1, which here means that something was denied.
INTERNAL_ERROR = 70
INTERRUPTED = 130


def main() -> None:
    try:
        sys.unraisablehook = _on_unraisable
        _prepare_streams()
        # Importing makes many objects and no garbage. `cli` turns the collector on again once it has its command.
        gc.disable()
        # Imported here, so that Ctrl-C during the imports is caught too.
        from webhook.cli import main as commands

        commands()
    except SystemExit:
        raise
    except BaseException as error:
        # Python 3.11 wraps an interrupt that comes while a class is being made.
        if isinstance(error.__cause__ or error, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        try:
            print(_describe(error), file=sys.stderr)
        finally:
            sys.exit(INTERNAL_ERROR)


def _on_unraisable(details: "sys.UnraisableHookArgs") -> None:
    """Exits on a Ctrl-C that lands in a finalizer, which Python would print and ignore. Each import runs one."""
    if details.exc_type is KeyboardInterrupt:
        os._exit(INTERRUPTED)
    sys.__unraisablehook__(details)


def _prepare_streams() -> None:
    # A stream that the shell closed, as with >&-, is None.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # With PYTHONUNBUFFERED a write may be cut short in silence. A buffered stream writes everything or raises.
    stdout = sys.stdout
    sys.stdout = open(os.dup(stdout.fileno()), "w", encoding=stdout.encoding, errors=stdout.errors)  # noqa: SIM115


def _describe(error: BaseException) -> str:
    """Names the exception and where it arose, but not its text, which may quote a Secret."""
    import traceback

    if sys.flags.dev_mode:
        return "".join(traceback.format_exception(error))
    package = os.path.dirname(__file__)
    frame = [each for each in traceback.extract_tb(error.__traceback__) if each.filename.startswith(package)][-1]
    place = f"{os.path.relpath(frame.filename, package)}:{frame.lineno}"
    return (
        f"internal error: {type(error).__name__} at {place}. This is a bug in Admit, and no verdict. "
        "Please report it; PYTHONDEVMODE=1 prints the traceback."
    )


if __name__ == "__main__":
    main()
