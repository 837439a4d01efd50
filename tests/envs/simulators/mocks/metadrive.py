"""Stands in for MetaDrive: a car on a line, with the API of version 0.3 or 0.4."""

import os

import numpy as np
from gymnasium import spaces

print("A banner")


class MetaDriveEnv:
    is_running = False
    observation_space = spaces.Box(0, 100, (2,))
    action_space = spaces.Box(-1, 1, (2,))

    @classmethod
    def default_config(cls):
        return {"horizon": None, "map": 3, "start_seed": 0, "is_old": False}

    def __init__(self, config):
        assert not MetaDriveEnv.is_running, "one engine in a process"
        MetaDriveEnv.is_running = True
        self.config = {**self.default_config(), **config}
        self.config["environment_num" if self.config["is_old"] else "num_scenarios"] = 20

    def reset(self, scenario, /):
        print("Chatter")
        self.steps, self.observation = 0, np.array([scenario, 0], np.float32)
        return self.observation if self.config["is_old"] else (self.observation, {})

    def step(self, action):
        steering, throttle = action
        if steering == -1:
            os._exit(3)
        self.steps += 1
        self.observation[1] += throttle
        info = {
            "arrive_dest": bool(self.observation[1] >= 2),
            "out_of_road": bool(steering == 1),
            "crash": False,
            "max_step": self.steps >= self.config["horizon"],
            "vehicle": lambda: None,
        }
        ended = info["arrive_dest"] or info["out_of_road"]
        flags = [ended or info["max_step"]] if self.config["is_old"] else [ended, info["max_step"]]
        return self.observation, throttle, *flags, info

    def close(self):
        MetaDriveEnv.is_running = False
