"""The hyperparameters of XuanCe's learners for one agent."""

import math
from collections.abc import Callable

from sb3x.config.fields import linear
from sb3x.config.xuance import schedules
from sb3x.config.xuance.keys import ACTIVATIONS
from sb3x.config.xuance.networks import agent_network, widths
from sb3x.config.xuance.source import SourceConfig
from sb3x.errors import InputError

_HUBER = "sb3x uses the paper's Huber loss, where XuanCe squares the error."
_DEPARTURES = {
    "dqn": _HUBER,
    "double_dqn": _HUBER,
    "dueling_dqn": "sb3x has the paper's double Q-learning and Huber loss, and XuanCe neither.",
    "noisy_dqn": "sb3x learns the noise, as in the paper. XuanCe schedules it.",
    "prioritized_dqn": "sb3x has the paper's importance weights, double Q-learning and Huber loss. "
    "XuanCe has none of them.",
    "qrdqn": "sb3x uses the paper's quantile Huber loss, where XuanCe squares the error.",
}


def translate_agent(config: SourceConfig, algo: str) -> None:
    TRANSLATORS[algo](config, algo)
    normalize = {"norm_obs": config.get("use_obsnorm", False)}
    normalize["norm_reward"] = config.get("use_rewnorm", False)
    if limit := config.switched("use_obsnorm", "obsnorm_range"):
        normalize["clip_obs"] = limit
    if limit := config.switched("use_rewnorm", "rewnorm_range"):
        normalize["clip_reward"] = limit
    if normalize["norm_reward"]:
        config.differs(
            "use_rewnorm scales by the spread of running returns, as VecNormalize does. XuanCe "
            "takes them only where episodes end."
        )
    config.values["normalize"] = normalize
    _decay_rates(config, algo)


def _decay_rates(config: SourceConfig, algo: str) -> None:
    config.ignore("XuanCe decays to end_factor_lr_decay whatever it says", "use_linear_lr_decay")
    if (factor := config.get("end_factor_lr_decay", 1.0)) < 1:
        how = "a line over the run"
        if algo == "a2c":
            batch = config.count("batch_size", config.hyperparams["batch_size"])
            share = min(config.count("n_epochs", config.get("n_epochs", 1)) / batch, 1.0)
            factor = round(1 - (1 - factor) * share, 6)
            how = f"XuanCe's A2C needs running_steps updates for it, and makes {share:.2%} of them"
        rates = {key: rate for key, rate in config.hyperparams.items() if "learning_rate" in key}
        decays = {key: linear(rate, rate * factor) for key, rate in rates.items()}
        config.convert("end_factor_lr_decay", how, **decays)


def _q_learning(config: SourceConfig, algo: str) -> None:
    hyperparams, heads = config.hyperparams, widths(config, "q_hidden_size")
    if algo == "dueling_dqn":  # Each of XuanCe's two streams gets half of the width.
        heads = [*heads[:-1], *(max(width // 2, 1) for width in heads[-1:])]
    agent_network(config, heads)
    config.policy_kwargs["optimizer_kwargs"] = dict(schedules.ADAM)
    config.copy(hyperparams, "learning_rate")
    schedules.replay(config)
    steps_per_round = schedules.train_freq(config) * config.values["n_envs"]
    hyperparams["max_grad_norm"] = schedules.max_grad_norm(config)
    if updates := config.get("sync_frequency"):
        per_round = config.count("gradient_steps", hyperparams.get("gradient_steps", 1))
        interval = max(updates * steps_per_round // per_round, config.values["n_envs"])
        how = "XuanCe counts updates, and SB3 env steps"
        config.convert("sync_frequency", how, target_update_interval=interval)

    if algo == "noisy_dqn":
        schedule = ("start_noise", "end_noise", "decay_step_noise", "decay_step_greedy")
        config.ignore("it explores by noise, which it learns", *schedule)
    else:
        schedules.epsilon(config, is_hastened=algo != "prioritized_dqn")
    if algo == "prioritized_dqn":
        config.copy(hyperparams, priority_alpha="PER_alpha", priority_beta="PER_beta0")
    elif algo == "qrdqn":
        config.copy(hyperparams, n_quantiles="quantile_num")
    elif algo == "c51":
        config.copy(hyperparams, "v_min", "v_max", n_atoms="atom_num")
        if hyperparams.get("v_min", -math.inf) >= hyperparams.get("v_max", math.inf):
            raise InputError("v_min must be below v_max.")
    if algo in _DEPARTURES:
        config.differs(_DEPARTURES[algo])


def _on_policy(config: SourceConfig, algo: str) -> None:
    hyperparams, actor = config.hyperparams, widths(config, "actor_hidden_size")
    heads = actor if algo == "pg" else {"pi": actor, "vf": widths(config, "critic_hidden_size")}
    agent_network(config, heads, keeps_trunk=algo in ("a2c", "ppo"))
    if "gaussian" in (config.keys.get("policy") or "").lower():
        config.get("policy")
        config.policy_kwargs["log_std_init"] = -1.0
    config.ignore(
        "the mean action is clipped to the env's bounds, not squashed", "activation_action"
    )
    config.copy(hyperparams, "learning_rate", "gamma", "ent_coef", n_steps="horizon_size")
    config.copy(hyperparams, normalize_advantage="use_advnorm")
    hyperparams["max_grad_norm"] = schedules.max_grad_norm(config) or math.inf
    config.copy(hyperparams, n_epochs="policy_nepoch" if algo == "ppg" else "n_epochs")
    if algo == "pg":
        config.ignore("there is no critic", "use_gae", "gae_lambda")
        if config.get("n_minibatch", 1) > 1:
            config.ignore("each of PG's steps takes the whole rollout", "n_minibatch")
        config.differs("PG waits for whole returns. XuanCe cuts them off where a rollout ends.")
        return

    schedules.gae_lambda(config)
    schedules.minibatch_size(config, config.need("horizon_size"))
    config.copy(hyperparams, "vf_coef")
    if algo == "a2c":
        hyperparams["use_rms_prop"] = False
    else:
        config.copy(hyperparams, "clip_range")
    if algo == "ppg":
        config.copy(hyperparams, n_aux_epochs="aux_nepoch", beta_clone="kl_beta")
        hyperparams |= {"n_policy_iterations": 1, "vf_coef": hyperparams.get("vf_coef", 1.0)}
        config.ignore("the critic takes the same passes as the policy", "value_nepoch")
        config.ignore("PPG's passes are policy_nepoch and aux_nepoch, as in XuanCe", "n_epochs")
        config.differs(
            "the auxiliary value head sits on the policy's features, as in the paper. XuanCe "
            "gives it a network of its own."
        )


def _actor_critic(config: SourceConfig, algo: str) -> None:
    heads = {"pi": widths(config, "actor_hidden_size"), "qf": widths(config, "critic_hidden_size")}
    agent_network(config, heads, keeps_trunk=algo != "discrete_sac")
    schedules.actor_and_critic_rates(config)
    _soft_replay(config)
    if schedules.max_grad_norm(config):
        config.ignore(f"sb3x's {algo} clips no gradients", "use_grad_clip", "grad_clip_norm")
    if algo in ("sac", "discrete_sac"):
        schedules.temperature(config)
    else:
        _noise(config)
    if algo == "td3":
        config.copy(config.hyperparams, policy_delay="actor_update_delay")
    if algo != "discrete_sac":
        _squashing(config)
    elif config.hyperparams.get("ent_coef") == "auto":
        config.differs(
            "the temperature aims at half of the highest entropy. XuanCe aims at one below 0, "
            "which no choice can have."
        )


def _noise(config: SourceConfig) -> None:
    config.copy(config.hyperparams, noise_std="start_noise")
    start, end = config.get("start_noise"), config.get("end_noise")
    if config.is_overridden("noise_std"):
        config.ignore("noise_std is given", "start_noise", "end_noise")
    elif start is not None and end not in (None, start):
        config.copy(config.hyperparams, noise_std_final="end_noise")
        if (n_envs := config.values["n_envs"]) > 1:
            how = "XuanCe's decay ends after running_steps / parallels"
            config.convert("end_noise", how, noise_fraction=1 / n_envs)
    schedules.report_half_a_noise(config)


def _parameterised(config: SourceConfig, _algo: str) -> None:
    config.policy_kwargs["activation_fn"] = ACTIVATIONS[config.get("activation")]
    config.policy_kwargs["net_arch"] = {
        "pi": widths(config, "conactor_hidden_size"),
        "qf": widths(config, "qnetwork_hidden_size"),
    }
    reason = "both networks read the observation itself, as in XuanCe"
    config.ignore(reason, "representation", "representation_hidden_size")
    config.copy(config.hyperparams, "learning_rate", noise_std="start_noise")
    if config.get("end_noise") not in (None, config.get("start_noise")):
        config.ignore("the noise stays at start_noise", "end_noise")
    _soft_replay(config)
    _squashing(config)
    config.hyperparams["max_grad_norm"] = schedules.max_grad_norm(config)
    schedules.epsilon(config, is_hastened=False)
    config.differs(
        "sb3x explores as the config says. XuanCe adds no noise, and has an epsilon of its own, "
        "from 1 to 0.1 over 1,000 episodes."
    )


def _soft_replay(config: SourceConfig) -> None:
    schedules.replay(config)
    schedules.train_freq(config)
    config.copy(config.hyperparams, "tau")


def _squashing(config: SourceConfig) -> None:
    if config.get("activation_action") != "tanh":
        config.ignore(
            "actions always pass through tanh, onto the env's bounds", "activation_action"
        )


TRANSLATORS: dict[str, Callable[[SourceConfig, str], None]] = {
    **dict.fromkeys([*_DEPARTURES, "c51"], _q_learning),
    **dict.fromkeys(["pg", "a2c", "ppo", "ppg"], _on_policy),
    **dict.fromkeys(["ddpg", "td3", "sac", "discrete_sac"], _actor_critic),
    **dict.fromkeys(["pdqn", "mpdqn", "spdqn"], _parameterised),
}
