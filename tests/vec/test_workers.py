import os
import signal
import time

import numpy as np
import pytest
from stable_baselines3.common.vec_env import SubprocVecEnv

from sb3x import make_vec_env
from tests.toys import Gates


class Forking(Gates):
    """Starts a process of its own, as many simulators do."""

    def __init__(self):
        super().__init__()
        self.child = os.fork()
        if not self.child:
            time.sleep(60)
            os._exit(0)


def test_a_killed_worker_is_seen_though_its_child_lives_and_no_worker_is_left():
    options = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    venv = make_vec_env(Forking, 2, **options)
    children = venv.get_attr("child")
    venv.reset()
    venv.processes[0].kill()
    with pytest.raises(RuntimeError, match="env 0 died, with exit code -9"):
        venv.step(np.zeros((2, 3), dtype=int))
    for child in children:
        os.kill(child, signal.SIGKILL)  # This fails if the error had waited for their end.
    assert [process.exitcode for process in venv.processes] == [-9, 0]
    with pytest.raises(RuntimeError, match="closed"):
        venv.reset()
