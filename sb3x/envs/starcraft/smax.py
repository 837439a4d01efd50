"""SMAC's maps on SMAX (Rutherford et al. 2024), against its heuristic enemy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from PIL import Image, ImageDraw

from sb3x.envs.starcraft.maps import MAPS, playable_map
from sb3x.envs.starcraft.rules import Referee
from sb3x.envs.team.batched import BatchedTeamEnv, TeamSimulator
from sb3x.envs.team.spaces import Roster, TeamObservation, numbered
from sb3x.errors import unknown
from sb3x.wrappers.arguments import positive_int, set_render_mode, true_or_false

if TYPE_CHECKING:
    from sb3x.envs.starcraft.smax_engine import Engine

_ATTACK_MODES = ("closest", "random")
_FRAME_SIDE = 512


class Battles(TeamSimulator):
    def __init__(self, engine: "Engine", episode_limit: int, batch_shape: tuple[int, ...]) -> None:
        super().__init__(batch_shape, [spaces.Discrete(engine.n_actions)] * engine.n_allies)
        self._engine, self._episode_limit = engine, episode_limit
        self._referee = Referee()
        self._now = {
            name: np.zeros((self.n_lanes, *part.shape), part.dtype)
            for name, part in engine.shapes.items()
        }
        self._now["action_mask"][..., 0] = 1
        self.obs_size, self.state_size = self._now["obs"].shape[-1], self._now["state"].shape[-1]
        self._seeds = np.zeros((self.n_lanes, 2), np.uint32)
        self._steps = np.zeros(self.n_lanes, int)
        self._won = np.zeros(self.n_lanes, bool)

    def _restart(self, lanes: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        self._steps[lanes] = 0
        for lane, rng in zip(lanes, rngs, strict=True):
            self._seeds[lane] = seed = rng.integers(2**32, size=2, dtype=np.uint32)
            for name, part in self._engine.start(seed).items():
                self._now[name][lane] = part

    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        now = self._now
        orders = self._referee.legal(actions, now["action_mask"], now["alive"]).astype(np.int32)
        snapshot, rewards, has_enemies = self._engine.advance(self._seeds, now["memory"], orders)
        self._now = {name: np.array(part) for name, part in snapshot.items()}
        self._steps += 1
        has_allies, has_enemies = self._now["alive"].any(axis=1), np.asarray(has_enemies)
        self._won = has_allies & ~has_enemies
        terminated = ~(has_allies & has_enemies)
        truncated = ~terminated & (self._steps >= self._episode_limit)
        return np.asarray(rewards)[:, None].repeat(self.n_agents, axis=1), terminated, truncated

    def _observe_all(self) -> TeamObservation:
        return {name: part.copy() for name, part in self._now.items() if name != "memory"}

    def _last_info(self, lane: int) -> dict[str, Any]:
        return {"is_success": bool(self._won[lane])}


class SMAXEnv(BatchedTeamEnv[Battles]):
    """`map_name` is one of SMAC's maps, or a scenario that is registered with jaxmarl.

    The options after `episode_limit` are SMAX's own.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        map_name: str = "3m",
        *,
        episode_limit: int = 100,
        walls_cause_death: bool = True,
        see_enemy_actions: bool = True,
        attack_mode: str = "closest",
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(map_name, str) or map_name in MAPS:
            playable_map("SMAX", map_name)  # Before JAX, which is slow to load and may be missing.
        set_render_mode(self, render_mode)
        if attack_mode not in _ATTACK_MODES:
            raise unknown("attack_mode", attack_mode, _ATTACK_MODES)
        switches = {"walls_cause_death": walls_cause_death, "see_enemy_actions": see_enemy_actions}
        for name, value in switches.items():
            true_or_false(name, value)
        self.episode_limit = positive_int("episode_limit", episode_limit)

        from sb3x.envs.starcraft.smax_engine import engine_of

        self._engine = engine_of(map_name, ("attack_mode", attack_mode), *switches.items())
        super().__init__(Roster.of(numbered("ally", self._engine.n_allies)))

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> Battles:
        return Battles(self._engine, self.episode_limit, batch_shape)

    def render(self) -> Any:
        """Allies are blue and enemies red. Each is filled as far as it has health."""
        if self.render_mode is None:
            return None
        image = Image.new("RGB", (_FRAME_SIDE, _FRAME_SIDE), "white")
        pen = ImageDraw.Draw(image)
        for unit, (health, x, y, radius) in enumerate(self._engine.discs(self.state())):
            if health > 0:
                colour = "blue" if unit < self._engine.n_allies else "red"
                box = [_FRAME_SIDE * (at + by) for by in (-radius, radius) for at in (x, 1 - y)]
                pen.pieslice(box, -90, 360 * health - 90, colour)
                pen.ellipse(box, outline=colour)
        return np.array(image)
