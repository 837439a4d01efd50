"""The particle envs. Their arguments are mpe2's, and docs/teams.md lists them."""

from typing import Any, ClassVar

from sb3x.envs.mpe.drawing import draw_frame
from sb3x.envs.mpe.rules import Rules
from sb3x.envs.mpe.scenarios import Adversary, Push, Reference, Spread
from sb3x.envs.mpe.world import World
from sb3x.envs.team.batched import BatchedTeamEnv
from sb3x.envs.team.spaces import Roster, numbered
from sb3x.wrappers.arguments import positive_int, set_render_mode


class ParticleEnv(BatchedTeamEnv[World]):
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    world_class: ClassVar[type[World]]
    n_adversaries: ClassVar[int] = 0

    def __init__(self, rules: Rules, render_mode: str | None) -> None:
        set_render_mode(self, render_mode)
        self.rules = rules
        adversaries = numbered("adversary", self.n_adversaries)
        agents = numbered("agent", rules.n_agents - self.n_adversaries)
        super().__init__(Roster.of(adversaries + agents, competitive=bool(adversaries)))

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> World:
        return self.world_class(self.rules, batch_shape)

    def render(self) -> Any:
        return None if self.render_mode is None else draw_frame(self.simulator, self.lane or 0)


class SpreadEnv(ParticleEnv):
    """`N` agents cover `N` landmarks, and avoid each other."""

    world_class = Spread

    def __init__(
        self,
        N: int = 3,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        render_mode: str | None = None,
        *,
        terminate_on_success: bool = False,
        num_agent_neighbors: int | None = None,
        num_landmark_neighbors: int | None = None,
        radius: float | None = None,
        knn_mode: str = "compact",
    ) -> None:
        sight = num_agent_neighbors, num_landmark_neighbors, radius, knn_mode
        rules = Rules(
            positive_int("N", N),
            N,
            max_cycles,
            continuous_actions,
            *sight,
            local_ratio,
            terminate_on_success,
        )
        super().__init__(rules, render_mode)


class PushEnv(ParticleEnv):
    """An agent makes for its goal, and an adversary pushes it away."""

    world_class = Push
    n_adversaries = 1

    def __init__(
        self,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        render_mode: str | None = None,
        *,
        num_agent_neighbors: int | None = None,
        num_landmark_neighbors: int | None = None,
        radius: float | None = None,
        knn_mode: str = "compact",
    ) -> None:
        sight = num_agent_neighbors, num_landmark_neighbors, radius, knn_mode
        super().__init__(Rules(2, 2, max_cycles, continuous_actions, *sight), render_mode)


class AdversaryEnv(ParticleEnv):
    """`N` agents reach one of `N` landmarks, without showing an adversary which."""

    world_class = Adversary
    n_adversaries = 1

    def __init__(
        self,
        N: int = 2,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        render_mode: str | None = None,
        *,
        num_agent_neighbors: int | None = None,
        num_landmark_neighbors: int | None = None,
        radius: float | None = None,
        knn_mode: str = "compact",
    ) -> None:
        sight = num_agent_neighbors, num_landmark_neighbors, radius, knn_mode
        rules = Rules(positive_int("N", N) + 1, N, max_cycles, continuous_actions, *sight)
        super().__init__(rules, render_mode)


class ReferenceEnv(ParticleEnv):
    """Two agents tell each other which landmark to go to."""

    world_class = Reference

    def __init__(
        self,
        local_ratio: float = 0.5,
        max_cycles: int = 25,
        continuous_actions: bool = False,
        render_mode: str | None = None,
    ) -> None:
        rules = Rules(2, 3, max_cycles, continuous_actions, local_ratio=local_ratio)
        super().__init__(rules, render_mode)
