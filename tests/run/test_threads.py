import os
from types import SimpleNamespace

import numpy as np
import pytest
import threadpoolctl
import torch as th
from gymnasium import spaces

import sb3x
from sb3x.run.build import threads_for

VECTOR, PICTURE = spaces.Box(0, 1, (4,)), spaces.Box(0, 255, (4, 84, 84), np.uint8)


@pytest.mark.parametrize(
    ("space", "has_engine", "cores", "wanted", "expected"),
    [
        (VECTOR, False, 16, None, [1]),
        (PICTURE, False, 16, None, [8]),
        (PICTURE, False, 3, None, [3]),
        (PICTURE, True, 4, None, [1]),
        (PICTURE, True, 6, None, [6]),
        (VECTOR, False, 16, "4", []),
    ],
)
def test_threads_follow_the_observations_and_the_cores_that_may_be_used(
    monkeypatch, space, has_engine, cores, wanted, expected
):
    chosen = []
    monkeypatch.setattr(th, "get_num_threads", lambda: 8)
    monkeypatch.setattr(th, "set_num_threads", chosen.append)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if wanted:
        monkeypatch.setenv("OMP_NUM_THREADS", wanted)
    base = SimpleNamespace(metadata={"has_engine": has_engine})
    with threads_for(SimpleNamespace(observation_space=space, unwrapped=base)):
        assert chosen == expected
    assert chosen[-1] == 8


def test_a_small_net_leaves_no_threads_to_fight(monkeypatch):
    seen = []

    def note(*_):
        pools = threadpoolctl.threadpool_info()
        seen.append({pool["num_threads"] for pool in pools if pool["user_api"] == "blas"})
        return True

    model = sb3x.PPO("MlpPolicy", "CartPole-v1", n_steps=2, batch_size=2, n_epochs=1, device="cpu")
    monkeypatch.setattr("sb3x.fast.adam.FusedStep.__call__", note)
    with threadpoolctl.threadpool_limits(2, "blas"):
        model.learn(2, note)
    assert len(seen) == 3
    assert all(counts <= {1} for counts in seen)
