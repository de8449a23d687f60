import gc

import pytest
from click.testing import CliRunner

from tests.check.conftest import check, renderers, write
from webhook.cli import main

__all__ = ["check", "renderers", "write"]


@pytest.fixture
def fix(write):
    """Runs the command in this process, in the working folder of `write`."""

    def fix(*args, **options):
        done = CliRunner().invoke(main, ["fix", *map(str, args)], catch_exceptions=False, **options)
        gc.unfreeze()
        gc.enable()
        return done

    return fix
