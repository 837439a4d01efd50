import os

import pytest
import torch as th
from hypothesis import settings

from sb3x.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
th.set_num_threads(1)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or onnxruntime reports to its makers.


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder. Gives the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
