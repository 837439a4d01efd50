"""The work that is timed. Each function imports what it needs, since a worker has one library."""

import itertools
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import gymnasium as gym
import numpy as np
from worker import Clock

sys.path.append(str(Path(__file__).resolve().parents[1] / "envs"))

OPTIMIZERS_NEED = "torch._dynamo"  # The first one imports it, which takes seconds.
_N_DRAWS = 101  # Random actions are drawn beforehand, so that neither side pays for that.


def import_all(*modules: str) -> None:
    for module in modules:
        import_module(module)


def import_sb3x() -> None:
    import_all("sb3x.run.build", "sb3x.run.env_source", "sb3x.config.resolve", OPTIMIZERS_NEED)


def import_xuance() -> None:
    # XuanCe imports these for other loggers and agents. So wandb cannot go online, either.
    for module in ("wandb", "torchvision", "torchvision.transforms"):
        sys.modules[module] = MagicMock()
    import_all("xuance", OPTIMIZERS_NEED)


class Frames(gym.Env):
    """Stacks of frames that cost next to nothing, so that the time is the learner's."""

    observation_space = gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = gym.spaces.Discrete(6)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.film, self.time = self.np_random.integers(256, size=(104, 84, 84), dtype=np.uint8), 0
        return self.film[:4], {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.time += 1
        return self.film[self.time : self.time + 4], float(action == 0), self.time == 100, False, {}


def train_class(
    clock: Clock, package: str, name: str, env: str, n_envs: int, cycle: int, **arguments: Any
) -> None:
    """A class with SB3's constructor, on the VecEnv that its users would make."""
    factories = "sb3x" if package == "sb3x" else "stable_baselines3.common.env_util"
    env = env if package == "sb3x" else env.removeprefix("vector:")  # SB3 refuses vector envs.
    source = pkgutil.resolve_name(env) if ":" in env.removeprefix("vector:") else env
    venv = import_module(factories).make_vec_env(source, n_envs, seed=0)
    model = getattr(import_module(package), name)(env=venv, seed=0, **arguments)
    _learn(clock, model, 10**9, cycle)


def train_config(clock: Clock, files: Sequence[Path], flags: dict[str, Any], cycle: int) -> None:
    """As `sb3x train`, without evaluations or checkpoints."""
    from stable_baselines3.common.logger import configure

    from sb3x.config.resolve import resolve_config
    from sb3x.run.build import build_model
    from sb3x.run.env_source import EnvSource

    config = resolve_config(files, flags, dry_run=False)
    source = EnvSource(config.env, config.wrappers)
    model = build_model(config, source.make(config.env_kwargs, config.n_envs, config.seed))
    model.set_logger(configure(".", ["csv", "tensorboard"]))
    options = {"log_interval": None} if "learning_starts" in config.hyperparams else {}
    _learn(clock, model, config.n_timesteps, cycle, **options)


def _learn(clock: Clock, model: Any, steps: int, cycle: int, **options: Any) -> None:
    """One call for all rounds, as in a real run. A cycle ends just before an update."""
    with closing(model.env):
        model.learn(steps, lambda *_: model.num_timesteps % cycle > 0 or clock(cycle), **options)


def train_xuance(clock: Clock, file: Path, device: str, cycle: int) -> None:
    import xuance

    runner = xuance.get_runner(
        file.parent.name, "mpe", file.stem, str(file), Namespace(device=device)
    )
    runner.agent.train(cycle // runner.n_envs)
    while clock(cycle):
        runner.agent.train(cycle // runner.n_envs)
    runner.agent.finish()
    runner.envs.close()


def step_vec_env(clock: Clock, env: str, n_envs: int, **env_kwargs: Any) -> None:
    import sb3x

    with closing(sb3x.make_vec_env(env, n_envs, seed=0, env_kwargs=env_kwargs)) as venv:
        venv.reset()
        actions = np.array([venv.action_space.sample() for _ in range(_N_DRAWS * n_envs)])
        draws = itertools.cycle(np.split(actions, _N_DRAWS))
        while clock(n_envs):
            venv.step(next(draws))


def step_portfolio(clock: Clock) -> None:
    """Through `gym.make`, counting the mask and the draw of a random legal action."""
    env: Any = gym.make("sb3x:Portfolio-v0")
    env.reset(seed=0)
    shape = _N_DRAWS, len(env.unwrapped.assets), 3
    draws = itertools.cycle(np.random.default_rng(0).random(shape))
    while clock(1):
        action = (next(draws) * env.unwrapped.action_masks().reshape(-1, 3)).argmax(axis=1)
        if env.step(action)[3]:
            env.reset()


def step_parallel_env(clock: Clock, name: str) -> None:
    env = import_module(name).parallel_env()
    env.reset(seed=0)
    reads_state = name.startswith("magent2")  # As a team does, and there it is costly.
    rng = np.random.default_rng(0)
    counts = {agent: env.action_space(agent).n for agent in env.agents}
    draws = itertools.cycle(
        [{agent: int(rng.integers(n)) for agent, n in counts.items()} for _ in range(_N_DRAWS)]
    )
    while clock(1):
        env.step(next(draws))
        if reads_state:
            env.state()
        if not env.agents:
            env.reset()


def step_rware(clock: Clock, name: str) -> None:
    env: Any = gym.make(name, disable_env_checker=True).unwrapped
    env.reset(seed=0)
    draws = itertools.cycle(np.random.default_rng(0).integers(5, size=(_N_DRAWS, env.n_agents)))
    while clock(1):
        if env.step(next(draws))[2]:
            env.reset()
