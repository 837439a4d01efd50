"""A game on video, move by move."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sb3x.envs.turns.game import Game
from sb3x.vec.turns import seats_of
from sb3x.vec.video import encode, render_rgb, require_frames


@contextmanager
def game_filmed(venv: VecEnv, path: Path | None) -> Iterator[Callable[[Game], None] | None]:
    """Gives the `watch` of a match, whose first game is on the VecEnv's first env."""
    if path is None:
        yield None
        return
    env, frames = seats_of(venv)[0], list[np.ndarray]()
    require_frames([env], env.game.name)
    yield lambda game: frames.append(render_rgb(env, game.name).copy())
    frames.append(frames[-1])  # Time to see how it ended.
    size = frames[0].shape[:2]
    encode((frame.tobytes() for frame in frames), size, env.metadata["render_fps"], path)
