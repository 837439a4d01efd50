"""The hyperparameters of XuanCe's learners for one agent."""

import math
from collections.abc import Callable

from sb3x.config.fields import linear
from sb3x.config.xuance import schedules
from sb3x.config.xuance.keys import ACTIVATIONS
from sb3x.config.xuance.networks import agent_network, widths
from sb3x.config.xuance.sheet import Sheet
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


def translate_agent(sheet: Sheet, algo: str) -> None:
    TRANSLATORS[algo](sheet, algo)
    normalize = {"norm_obs": sheet.get("use_obsnorm", False)}
    normalize["norm_reward"] = sheet.get("use_rewnorm", False)
    if limit := sheet.switched("use_obsnorm", "obsnorm_range"):
        normalize["clip_obs"] = limit
    if limit := sheet.switched("use_rewnorm", "rewnorm_range"):
        normalize["clip_reward"] = limit
    if normalize["norm_reward"]:
        sheet.differs(
            "use_rewnorm scales by the spread of running returns, as VecNormalize does. XuanCe "
            "takes them only where episodes end."
        )
    sheet.values["normalize"] = normalize
    _decay_rates(sheet)


def _decay_rates(sheet: Sheet) -> None:
    sheet.ignore("XuanCe decays to end_factor_lr_decay whatever it says", "use_linear_lr_decay")
    if (factor := sheet.get("end_factor_lr_decay", 1.0)) < 1:
        rates = {key: rate for key, rate in sheet.hyperparams.items() if "learning_rate" in key}
        decays = {key: linear(rate, rate * factor) for key, rate in rates.items()}
        sheet.convert("end_factor_lr_decay", "a line over the run", **decays)


def _q_learning(sheet: Sheet, algo: str) -> None:
    hyperparams, heads = sheet.hyperparams, widths(sheet, "q_hidden_size")
    if algo == "dueling_dqn":  # Each of XuanCe's two streams gets half of the width.
        heads = [*heads[:-1], *(max(width // 2, 1) for width in heads[-1:])]
    agent_network(sheet, heads)
    sheet.policy_kwargs["optimizer_kwargs"] = dict(schedules.ADAM)
    sheet.copy(hyperparams, "learning_rate")
    schedules.replay(sheet)
    steps_per_round = schedules.train_freq(sheet) * sheet.values["n_envs"]
    hyperparams["max_grad_norm"] = schedules.max_grad_norm(sheet)
    if updates := sheet.get("sync_frequency"):
        per_round = sheet.count("gradient_steps", hyperparams.get("gradient_steps", 1))
        interval = max(updates * steps_per_round // per_round, sheet.values["n_envs"])
        how = "XuanCe counts updates, and SB3 env steps"
        sheet.convert("sync_frequency", how, target_update_interval=interval)

    if algo == "noisy_dqn":
        schedule = ("start_noise", "end_noise", "decay_step_noise", "decay_step_greedy")
        sheet.ignore("it explores by noise, which it learns", *schedule)
    else:
        schedules.epsilon(sheet, is_hastened=algo != "prioritized_dqn")
    if algo == "prioritized_dqn":
        sheet.copy(hyperparams, priority_alpha="PER_alpha", priority_beta="PER_beta0")
    elif algo == "qrdqn":
        sheet.copy(hyperparams, n_quantiles="quantile_num")
    elif algo == "c51":
        sheet.copy(hyperparams, "v_min", "v_max", n_atoms="atom_num")
        if hyperparams.get("v_min", -math.inf) >= hyperparams.get("v_max", math.inf):
            raise InputError("v_min must be below v_max.")
    if algo in _DEPARTURES:
        sheet.differs(_DEPARTURES[algo])


def _on_policy(sheet: Sheet, algo: str) -> None:
    hyperparams, actor = sheet.hyperparams, widths(sheet, "actor_hidden_size")
    heads = actor if algo == "pg" else {"pi": actor, "vf": widths(sheet, "critic_hidden_size")}
    agent_network(sheet, heads, keeps_trunk=algo in ("a2c", "ppo"))
    if "gaussian" in (sheet.keys.get("policy") or "").lower():
        sheet.get("policy")
        sheet.policy_kwargs["log_std_init"] = -1.0
    sheet.ignore(
        "the mean action is clipped to the env's bounds, not squashed", "activation_action"
    )
    sheet.copy(hyperparams, "learning_rate", "gamma", "ent_coef", n_steps="horizon_size")
    sheet.copy(hyperparams, normalize_advantage="use_advnorm")
    hyperparams["max_grad_norm"] = schedules.max_grad_norm(sheet) or math.inf
    sheet.copy(hyperparams, n_epochs="policy_nepoch" if algo == "ppg" else "n_epochs")
    if algo == "pg":
        sheet.ignore("there is no critic", "use_gae", "gae_lambda")
        if sheet.get("n_minibatch", 1) > 1:
            sheet.ignore("each of PG's steps takes the whole rollout", "n_minibatch")
        sheet.differs("PG waits for whole returns. XuanCe cuts them off where a rollout ends.")
        return

    schedules.gae_lambda(sheet)
    schedules.minibatch_size(sheet, sheet.need("horizon_size"))
    sheet.copy(hyperparams, "vf_coef")
    if algo == "a2c":
        hyperparams["use_rms_prop"] = False
    else:
        sheet.copy(hyperparams, "clip_range")
    if algo == "ppg":
        sheet.copy(hyperparams, n_aux_epochs="aux_nepoch", beta_clone="kl_beta")
        hyperparams |= {"n_policy_iterations": 1, "vf_coef": hyperparams.get("vf_coef", 1.0)}
        sheet.ignore("the critic takes the same passes as the policy", "value_nepoch")
        sheet.ignore("PPG's passes are policy_nepoch and aux_nepoch, as in XuanCe", "n_epochs")
        sheet.differs(
            "the auxiliary value head sits on the policy's features, as in the paper. XuanCe "
            "gives it a network of its own."
        )


def _actor_critic(sheet: Sheet, algo: str) -> None:
    heads = {"pi": widths(sheet, "actor_hidden_size"), "qf": widths(sheet, "critic_hidden_size")}
    agent_network(sheet, heads, keeps_trunk=algo != "discrete_sac")
    schedules.actor_and_critic_rates(sheet)
    _soft_replay(sheet)
    if schedules.max_grad_norm(sheet):
        sheet.ignore(f"sb3x's {algo} clips no gradients", "use_grad_clip", "grad_clip_norm")
    if algo in ("sac", "discrete_sac"):
        schedules.temperature(sheet)
    else:
        _noise(sheet)
    if algo == "td3":
        sheet.copy(sheet.hyperparams, policy_delay="actor_update_delay")
    if algo != "discrete_sac":
        _squashing(sheet)
    elif sheet.hyperparams.get("ent_coef") == "auto":
        sheet.differs(
            "the temperature aims at half of the highest entropy. XuanCe aims at one below 0, "
            "which no choice can have."
        )


def _noise(sheet: Sheet) -> None:
    sheet.copy(sheet.hyperparams, noise_std="start_noise")
    start, end = sheet.get("start_noise"), sheet.get("end_noise")
    if sheet.is_overridden("noise_std"):
        sheet.ignore("noise_std is given", "start_noise", "end_noise")
    elif start is not None and end not in (None, start):
        sheet.copy(sheet.hyperparams, noise_std_final="end_noise")
        if (n_envs := sheet.values["n_envs"]) > 1:
            how = "XuanCe's decay ends after running_steps / parallels"
            sheet.convert("end_noise", how, noise_fraction=1 / n_envs)


def _parameterised(sheet: Sheet, _algo: str) -> None:
    sheet.policy_kwargs["activation_fn"] = ACTIVATIONS[sheet.get("activation")]
    sheet.policy_kwargs["net_arch"] = {
        "pi": widths(sheet, "conactor_hidden_size"),
        "qf": widths(sheet, "qnetwork_hidden_size"),
    }
    reason = "both networks read the observation itself, as in XuanCe"
    sheet.ignore(reason, "representation", "representation_hidden_size")
    sheet.copy(sheet.hyperparams, "learning_rate", noise_std="start_noise")
    if sheet.get("end_noise") not in (None, sheet.get("start_noise")):
        sheet.ignore("the noise stays at start_noise", "end_noise")
    _soft_replay(sheet)
    _squashing(sheet)
    sheet.hyperparams["max_grad_norm"] = schedules.max_grad_norm(sheet)
    schedules.epsilon(sheet, is_hastened=False)
    sheet.differs(
        "sb3x explores as the config says. XuanCe adds no noise, and has an epsilon of its own, "
        "from 1 to 0.1 over 1,000 episodes."
    )


def _soft_replay(sheet: Sheet) -> None:
    schedules.replay(sheet)
    schedules.train_freq(sheet)
    sheet.copy(sheet.hyperparams, "tau")


def _squashing(sheet: Sheet) -> None:
    if sheet.get("activation_action") != "tanh":
        sheet.ignore("actions always pass through tanh, onto the env's bounds", "activation_action")


TRANSLATORS: dict[str, Callable[[Sheet, str], None]] = {
    **dict.fromkeys([*_DEPARTURES, "c51"], _q_learning),
    **dict.fromkeys(["pg", "a2c", "ppo", "ppg"], _on_policy),
    **dict.fromkeys(["ddpg", "td3", "sac", "discrete_sac"], _actor_critic),
    **dict.fromkeys(["pdqn", "mpdqn", "spdqn"], _parameterised),
}
