"""A curriculum over Doom's skill levels."""

from stable_baselines3.common.callbacks import BaseCallback

from sb3x.errors import InputError


class SkillCurriculum(BaseCallback):
    """Trains on Doom from an easy skill up to the scenario's own, with equal steps at each.

    Evaluations have envs of their own, which stay at the scenario's skill.

    :param first: the skill to begin at, from 1 to 5.
    :param fraction: the share of the run after which the skill is the scenario's own.
    """

    def __init__(self, first: int = 1, fraction: float = 0.5) -> None:
        super().__init__()
        if first not in range(1, 6) or not 0 < fraction <= 1:
            raise InputError(
                f"first must be from 1 to 5, and fraction above 0 and at most 1, not {first!r} "
                f"and {fraction!r}."
            )
        self.first, self.fraction = first, fraction

    def _on_rollout_start(self) -> None:
        venv = self.training_env
        if not venv.has_attr("own_skill"):
            raise InputError("SkillCurriculum needs a Doom env.")
        own = venv.get_attr("own_skill", 0)[0]
        done = self.model.num_timesteps / (self.fraction * self.model._total_timesteps)
        skill = min(self.first + int(done * (own - self.first)), own) if own > self.first else own
        venv.env_method("set_skill", skill)

    def _on_step(self) -> bool:
        return True
