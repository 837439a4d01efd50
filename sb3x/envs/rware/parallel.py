"""An rware env behind PettingZoo's parallel interface, for any of its settings."""

from typing import Any

from sb3x.envs.rware.drawing import draw_frame
from sb3x.envs.rware.house import METADATA, ending
from sb3x.envs.team.spaces import numbered


class ParallelWarehouse:
    metadata = METADATA

    def __init__(self, env: Any) -> None:
        self._env, self._house = env, env.unwrapped
        self.render_mode = env.render_mode
        self.agents = self.possible_agents = numbered("agent", self._house.n_agents)

    def observation_space(self, agent: str) -> Any:
        return self._env.observation_space[self.agents.index(agent)]

    def action_space(self, agent: str) -> Any:
        return self._env.action_space[self.agents.index(agent)]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        observations, _ = self._env.reset(seed=seed, options=options)
        return self._by_agent(observations), {}

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        observations, rewards, is_done, is_cut, _ = self._env.step(list(actions.values()))
        _, is_late = ending(self._house)
        return (
            self._by_agent(observations),
            self._by_agent(rewards),
            dict.fromkeys(self.agents, is_done and not is_late),
            dict.fromkeys(self.agents, is_cut or is_late),
            {},
        )

    def render(self) -> Any:
        return draw_frame(self._house)

    def close(self) -> None:
        self._env.close()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.agents, values, strict=True))
