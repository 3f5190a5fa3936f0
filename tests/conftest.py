import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from bayescmp import forks
from bayescmp.cli import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
forks.SAFE = False  # commands that run within this process share it with other tests' threads


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data files, which are not part of the project."""
    folder = os.environ.get("BAYESCMP_TEST_DATA")
    if not folder:
        pytest.skip("BAYESCMP_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def run_command(capsys, monkeypatch):
    """Runs a command line, checks its exit status, and returns what it printed."""

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["bayescmp", *command.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run
