"""What XuanCe's learners for one agent and for teams have in common: rates, replay, exploration."""

import math
from typing import Any

from sb3x.config.xuance.source import SourceConfig

ADAM = {"eps": 1e-5}


def actor_and_critic_rates(config: SourceConfig) -> None:
    """The critic gets a rate of its own only where it must, so that one flag can set both."""
    actor, critic = config.get("learning_rate_actor"), config.get("learning_rate_critic")
    if actor is None:
        config.copy(config.hyperparams, "learning_rate")
    else:
        config.copy(config.hyperparams, learning_rate="learning_rate_actor")
    if config.is_overridden("learning_rate"):
        config.ignore("learning_rate is given", "learning_rate_actor", "learning_rate_critic")
    elif critic != config.hyperparams["learning_rate"]:
        config.copy(config.hyperparams, critic_learning_rate="learning_rate_critic")


def replay(config: SourceConfig) -> None:
    config.copy(config.hyperparams, "gamma", "buffer_size", "batch_size")
    config.copy(config.hyperparams, learning_starts="start_training", gradient_steps="n_epochs")


def train_freq(config: SourceConfig) -> int:
    period = config.get("training_frequency", 1)
    steps = period // math.gcd(period, config.values["n_envs"])
    how = "XuanCe trains when the steps of all envs divide by it, and SB3 counts those of one"
    config.convert("training_frequency", how, train_freq=steps)
    return config.count("train_freq", steps)


def epsilon(config: SourceConfig, is_hastened: bool) -> None:
    """`is_hastened`: whether XuanCe divides the length of the decay by the number of envs."""
    start, end, length = map(config.get, ("start_greedy", "end_greedy", "decay_step_greedy"))
    config.copy(
        config.hyperparams,
        exploration_initial_eps="start_greedy",
        exploration_final_eps="end_greedy",
    )
    if length is None:
        return
    steps = length / config.values["n_envs"] if is_hastened else length
    fraction = steps / config.values["n_timesteps"]
    how = f"the decay takes {steps:,.0f} steps"
    how += ", since XuanCe divides it by parallels" if is_hastened else ""
    settings: dict[str, Any] = {"exploration_fraction": min(fraction, 1.0)}
    if fraction > 1 and None not in (start, end) and not config.is_overridden(*settings):
        settings["exploration_final_eps"] = round(start + (end - start) / fraction, 6)
        how += ", and the run ends before it does"
    config.convert("decay_step_greedy", how, **settings)


def report_half_a_noise(config: SourceConfig) -> None:
    if config.is_overridden("noise_std"):
        return
    if "end_noise" not in config.keys and "start_noise" in config.keys:
        config.differs("with no end_noise, the noise stays at start_noise. XuanCe needs both.")
    elif "start_noise" not in config.keys:
        config.ignore("there is no start_noise for it to end", "end_noise")


def temperature(config: SourceConfig) -> None:
    if config.get("use_automatic_entropy_tuning", "alpha" not in config.keys):
        config.hyperparams["ent_coef"] = "auto"
        config.ignore("the tuned temperature starts at 1, as in XuanCe", "alpha")
    else:
        config.copy(config.hyperparams, ent_coef="alpha")


def max_grad_norm(config: SourceConfig) -> float | None:
    return config.switched("use_grad_clip", "grad_clip_norm", 0.5)


def gae_lambda(config: SourceConfig) -> None:
    if config.get("use_gae", True):
        config.copy(config.hyperparams, "gae_lambda")
    else:
        config.convert("use_gae", "whole returns are GAE at 1", gae_lambda=1.0)
        config.ignore("use_gae is off", "gae_lambda")


def minibatch_size(config: SourceConfig, n_steps: int) -> None:
    rollout = config.count("n_steps", n_steps) * config.values["n_envs"]
    how = f"that many parts of a rollout of {rollout:,} steps"
    config.convert("n_minibatch", how, batch_size=max(rollout // config.get("n_minibatch", 1), 2))
