"""Plays each instance several times, and keeps its best episode."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sb3x.errors import InputError
from sb3x.vec.adaptation import Adaptation
from sb3x.wrappers.set_layout import by_key


@dataclass
class _Episode:
    first_observation: list[bytes]
    actions: list[Any] = field(default_factory=list)
    total: float = 0.0


class _Recorder:
    """Stands in for the agent in one evaluation, and notes its episodes."""

    def __init__(self, agent: Any, venv: Any, is_greedy: bool) -> None:
        self._agent, self._venv, self._is_greedy = agent.for_vec_env(venv), venv, is_greedy
        self._adaptation = Adaptation.of(venv)
        self._running: dict[int, _Episode] = {}
        self.ended: dict[int, list[_Episode]] = defaultdict(list)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)

    def for_vec_env(self, venv: VecEnv) -> "_Recorder":
        return self

    def predict(self, observation: Any, action_masks: Any = None, **options: Any) -> Any:
        options["deterministic"] = self._is_greedy
        actions, state = self._agent.predict(observation, action_masks=action_masks, **options)
        if (layout := self._adaptation.actions) is not None:  # Masks steer how it is read.
            masks = self._venv.action_masks()
            self._masks = None if masks is None else layout.masks_for(actions, masks)
        return actions, state

    def on_step(self, step: dict[str, Any]) -> None:
        env = step["i"]
        if env not in self._running:
            parts = by_key(step["observations"]).values()
            self._running[env] = _Episode([part[env].tobytes() for part in parts])
        self._running[env].actions.append(self._own(step["actions"][env], env))
        if step["done"] and "episode" in step["info"]:
            self._running[env].total = float(step["info"]["episode"]["r"])
            self.ended[env].append(self._running.pop(env))

    def _own(self, action: Any, env: int) -> Any:
        layout, start = self._adaptation.actions, self._adaptation.action_start
        if layout is not None:
            return layout.decode(action, None if self._masks is None else self._masks[env])
        return action if start is None else action + start


def best_of(
    n_tries: int, agent: Any, venv: VecEnv, score: Callable[..., dict[str, Any]], seed: int
) -> dict[str, Any]:
    """The first try is greedy, so the best is never worse. The others sample from the policy.

    `score(player, on_step=)` must play the same instances each time that it is called.
    """
    best: dict[tuple[int, int], _Episode] = {}
    tries = []
    agent.model.set_random_seed(seed)
    for index in range(n_tries):
        recorder = _Recorder(agent, venv, is_greedy=index == 0)
        tries.append(score(recorder, on_step=recorder.on_step))
        for env, episodes in recorder.ended.items():
            for turn, episode in enumerate(episodes):
                kept = best.setdefault((turn, env), episode)
                if episode.first_observation != kept.first_observation:
                    raise _other_instance(turn, venv.num_envs)
                best[turn, env] = episode if episode.total > kept.total else kept
    if not best:
        raise InputError("No episode ended, so there is no best one. Give the env a time limit.")
    episodes = [best[key] for key in sorted(best)]
    returns = [episode.total for episode in episodes]
    return {
        "episodes": len(episodes),
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "mean_length": float(np.mean([len(episode.actions) for episode in episodes])),
        "illegal_actions": sum(each["illegal_actions"] for each in tries),
        "best_of": n_tries,
        "greedy": {"name": "greedy play", **tries[0]},
        "returns": returns,
        "actions": [_plain(episode.actions) for episode in episodes],
    }


def _other_instance(turn: int, n_envs: int) -> InputError:
    cause = "it does not draw them from the generator that reset(seed=) sets"
    if turn:
        cause = f"its steps draw random numbers too. Ask for at most {n_envs} episodes"
    return InputError(f"--best-of plays each instance again, but the env gave another: {cause}.")


def _plain(value: Any) -> Any:
    """As JSON holds it."""
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return np.asarray(value).tolist()
