"""What XuanCe's learners for one agent and for teams have in common: rates, replay, exploration."""

import math
from typing import Any

from sb3x.config.xuance.sheet import Sheet

ADAM = {"eps": 1e-5}


def actor_and_critic_rates(sheet: Sheet) -> None:
    """The critic gets a rate of its own only where it must, so that one flag can set both."""
    actor, critic = sheet.get("learning_rate_actor"), sheet.get("learning_rate_critic")
    if actor is None:
        sheet.copy(sheet.hyperparams, "learning_rate")
    else:
        sheet.copy(sheet.hyperparams, learning_rate="learning_rate_actor")
    if sheet.is_overridden("learning_rate"):
        sheet.ignore("learning_rate is given", "learning_rate_actor", "learning_rate_critic")
    elif critic != sheet.hyperparams["learning_rate"]:
        sheet.copy(sheet.hyperparams, critic_learning_rate="learning_rate_critic")


def replay(sheet: Sheet) -> None:
    sheet.copy(sheet.hyperparams, "gamma", "buffer_size", "batch_size")
    sheet.copy(sheet.hyperparams, learning_starts="start_training", gradient_steps="n_epochs")


def train_freq(sheet: Sheet) -> int:
    period = sheet.get("training_frequency", 1)
    steps = period // math.gcd(period, sheet.values["n_envs"])
    how = "XuanCe trains when the steps of all envs divide by it, and SB3 counts those of one"
    sheet.convert("training_frequency", how, train_freq=steps)
    return sheet.count("train_freq", steps)


def epsilon(sheet: Sheet, is_hastened: bool) -> None:
    """`is_hastened`: whether XuanCe divides the length of the decay by the number of envs."""
    start, end, length = map(sheet.get, ("start_greedy", "end_greedy", "decay_step_greedy"))
    sheet.copy(
        sheet.hyperparams,
        exploration_initial_eps="start_greedy",
        exploration_final_eps="end_greedy",
    )
    if length is None:
        return
    steps = length / sheet.values["n_envs"] if is_hastened else length
    fraction = steps / sheet.values["n_timesteps"]
    how = f"the decay takes {steps:,.0f} steps"
    how += ", since XuanCe divides it by parallels" if is_hastened else ""
    settings: dict[str, Any] = {"exploration_fraction": min(fraction, 1.0)}
    if fraction > 1 and None not in (start, end) and not sheet.is_overridden(*settings):
        settings["exploration_final_eps"] = round(start + (end - start) / fraction, 6)
        how += ", and the run ends before it does"
    sheet.convert("decay_step_greedy", how, **settings)


def temperature(sheet: Sheet) -> None:
    if sheet.get("use_automatic_entropy_tuning", "alpha" not in sheet.keys):
        sheet.hyperparams["ent_coef"] = "auto"
        sheet.ignore("the tuned temperature starts at 1, as in XuanCe", "alpha")
    else:
        sheet.copy(sheet.hyperparams, ent_coef="alpha")


def max_grad_norm(sheet: Sheet) -> float | None:
    return sheet.switched("use_grad_clip", "grad_clip_norm", 0.5)


def gae_lambda(sheet: Sheet) -> None:
    if sheet.get("use_gae", True):
        sheet.copy(sheet.hyperparams, "gae_lambda")
    else:
        sheet.convert("use_gae", "whole returns are GAE at 1", gae_lambda=1.0)
        sheet.ignore("use_gae is off", "gae_lambda")


def minibatch_size(sheet: Sheet, n_steps: int) -> None:
    rollout = sheet.count("n_steps", n_steps) * sheet.values["n_envs"]
    how = f"that many parts of a rollout of {rollout:,} steps"
    sheet.convert("n_minibatch", how, batch_size=max(rollout // sheet.get("n_minibatch", 1), 2))
