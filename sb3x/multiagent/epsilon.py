"""The schedule of the learners that explore by a share of uniform choices."""

from typing import Any

from sb3x.multiagent.learner import TeamLearner


class EpsilonLearner(TeamLearner):
    """List it before the class that has the loop."""

    def __init__(
        self,
        *args: Any,
        exploration_fraction: float = 0.1,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        **kwargs: Any,
    ) -> None:
        self.exploration_fraction = exploration_fraction
        self.exploration_initial_eps = exploration_initial_eps
        self.exploration_final_eps = exploration_final_eps
        super().__init__(*args, **kwargs)

    @property
    def exploration_rate(self) -> float:
        return self._exploration()

    def _exploration(self) -> float:
        start, end = self.exploration_initial_eps, self.exploration_final_eps
        return self._annealed(start, end, self.exploration_fraction)
