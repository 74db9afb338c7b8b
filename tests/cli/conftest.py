from pathlib import Path

import pytest

from dpverify.cli import main
from tests.scratch import Outcome


@pytest.fixture
def cli(project, capsys):
    """The command, in this process."""

    def cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return cli


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).resolve().parents[2]
