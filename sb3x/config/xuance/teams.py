"""The hyperparameters of XuanCe's multi-agent learners."""

from collections.abc import Callable

from sb3x.config.registry import find_algorithm
from sb3x.config.xuance import schedules
from sb3x.config.xuance.envs import Task
from sb3x.config.xuance.networks import team_network, widths
from sb3x.config.xuance.sheet import Sheet

# For an env whose limit is not known.
_USUAL_EPISODE_STEPS = 200
_HASTENED = ("vdn", "qmix", "owqmix", "qtran")
_HEEDS_DECAY_SWITCH = ("ippo", "mappo", "mfac")
_MIXER = {"mixer_size": "hidden_dim_mixing_net", "hypernet_size": "hidden_dim_hyper_net"}
_OWN_KEYS = {
    "qmix": _MIXER,
    "owqmix": {**_MIXER, "alpha": "alpha", "central_mixer_size": "hidden_dim_ff_mix_net"},
    "qtran": {
        "joint_size": "qtran_net_hidden_dim",
        "lambda_opt": "lambda_opt",
        "lambda_nopt": "lambda_nopt",
    },
    "dcg": {
        "payoff_size": "hidden_payoff_dim",
        "message_passes": "n_msg_iterations",
        "normalize_messages": "msg_normalized",
    },
    "mfq": {"temperature": "temperature"},
    "matd3": {"policy_delay": "actor_update_delay"},
}


def translate_team(sheet: Sheet, algo: str, task: Task) -> None:
    hyperparams = sheet.hyperparams
    sheet.policy_kwargs["optimizer_kwargs"] = dict(schedules.ADAM)
    TRANSLATORS[algo](sheet, algo, task.episode_limit or _USUAL_EPISODE_STEPS)
    sheet.copy(hyperparams, "gamma", share_parameters="use_parameter_sharing")
    sheet.copy(hyperparams, **_OWN_KEYS.get(algo, {}))
    hyperparams["max_grad_norm"] = schedules.max_grad_norm(sheet)
    if task.shares_reward and "team_reward" in find_algorithm(algo).settings.model_fields:
        hyperparams["team_reward"] = True
    if algo in _HEEDS_DECAY_SWITCH:
        factor = sheet.switched("use_linear_lr_decay", "end_factor_lr_decay", 0.5)
        hyperparams["final_lr_fraction"] = 1.0 if factor is None else factor
    else:
        hyperparams["final_lr_fraction"] = sheet.get("end_factor_lr_decay", 0.5)
        sheet.ignore("XuanCe decays this learner's rate whatever it says", "use_linear_lr_decay")
    if task.shares_reward and "n_epochs" in sheet.keys:
        sheet.differs(
            "sb3x heeds n_epochs. XuanCe's runner here takes 1, or parallels in a benchmark."
        )
    reason = "the env's actions are reached by scaling, and not by this"
    sheet.ignore(reason, *sheet.unread(["activation_action"]))
    if algo in ("mfq", "mfac"):
        sheet.ignore(
            "the mean action is read as it is, as in the paper", "action_embedding_hidden_size"
        )


def _q_learning(sheet: Sheet, algo: str, episode_limit: int) -> None:
    hyperparams = sheet.hyperparams
    heads = (
        [sheet.get("hidden_utility_dim", 64)] if algo == "dcg" else widths(sheet, "q_hidden_size")
    )
    _replay(sheet, team_network(sheet, heads), episode_limit)
    sheet.copy(hyperparams, "learning_rate", target_update_interval="sync_frequency")
    if "target_update_interval" in hyperparams:
        hyperparams["tau"] = 1.0
    hyperparams["double"] = sheet.get("double_q", False)
    schedules.epsilon(sheet, is_hastened=algo in _HASTENED)
    if algo == "dcg":
        _coordination_graph(sheet)
    elif algo == "qtran":
        sheet.ignore("QTRAN has a joint network in place of a mixer", *_MIXER.values())
    elif algo == "mfq":
        sheet.ignore("XuanCe's policy is Boltzmann whatever it says", "policy_type")


def _coordination_graph(sheet: Sheet) -> None:
    sheet.ignore("DCG's heads are its utility and payoffs, as in XuanCe", "q_hidden_size")
    graph = sheet.get("graph_type", "FULL")
    sheet.hyperparams["graph"] = "none" if graph == "VDN" else graph.lower()
    sheet.hyperparams["payoff_rank"] = sheet.switched("low_rank_payoff", "payoff_rank")
    if sheet.get("agent").lower() == "dcg_s":
        sheet.hyperparams["state_bias_size"] = (widths(sheet, "hidden_bias_dim") or [64])[0]
    else:
        sheet.ignore("only DCG_S has a state bias", "hidden_bias_dim")


def _actor_critic(sheet: Sheet, algo: str, episode_limit: int) -> None:
    heads = {"pi": widths(sheet, "actor_hidden_size"), "qf": widths(sheet, "critic_hidden_size")}
    _replay(sheet, team_network(sheet, heads), episode_limit)
    schedules.actor_and_critic_rates(sheet)
    sheet.copy(sheet.hyperparams, "tau")
    if algo in ("isac", "masac"):
        schedules.temperature(sheet)
        sheet.ignore("SAC explores by its own policy, as in XuanCe", "start_noise", "end_noise")
        return
    scale = 2 if sheet.get("activation_action") == "sigmoid" else 1
    noise = {"noise_std": sheet.get("start_noise"), "noise_std_final": sheet.get("end_noise")}
    if sheet.is_overridden("noise_std"):
        sheet.ignore("noise_std is given", "start_noise", "end_noise")
    elif None not in noise.values():
        how = "sb3x's actions span 2, and XuanCe's span 1 under sigmoid and 2 under tanh"
        sheet.convert("start_noise, end_noise", how, **{k: scale * v for k, v in noise.items()})


def _replay(sheet: Sheet, is_recurrent: bool, episode_limit: int) -> None:
    schedules.replay(sheet)
    if not is_recurrent:
        schedules.train_freq(sheet)
        return
    sheet.hyperparams |= {
        "recurrent": True,
        "sequence_length": episode_limit,
        "train_freq": [sheet.values["n_envs"], "episode"],
    }
    reason = "a recurrent learner trains once each env has played an episode, as in XuanCe"
    sheet.ignore(reason, "training_frequency")
    if episodes := sheet.get("buffer_size"):
        how = f"room for that many episodes of {episode_limit} steps"
        sheet.convert("buffer_size", how, buffer_size=episodes * episode_limit)


def _on_policy(sheet: Sheet, algo: str, episode_limit: int) -> None:
    hyperparams = sheet.hyperparams
    heads = {"pi": widths(sheet, "actor_hidden_size"), "vf": widths(sheet, "critic_hidden_size")}
    hyperparams["recurrent"] = team_network(sheet, heads)
    _rollout(sheet, episode_limit if hyperparams["recurrent"] else 1)
    schedules.gae_lambda(sheet)
    sheet.copy(hyperparams, "n_epochs", normalize_advantage="use_advnorm")
    if decay := sheet.get("weight_decay"):
        sheet.policy_kwargs["optimizer_kwargs"]["weight_decay"] = decay
    if "gaussian" in (sheet.keys.get("policy") or "").lower():
        sheet.get("policy")
        sheet.policy_kwargs["log_std_init"] = -1.0
    if algo in ("coma", "mfac") and "n_epochs" in hyperparams:
        hyperparams["n_critic_epochs"] = hyperparams["n_epochs"]
    if algo == "coma":
        _coma(sheet)
        return

    sheet.copy(hyperparams, "learning_rate", "ent_coef", "vf_coef")
    hyperparams["normalize_value"] = sheet.get("use_value_norm", False)
    hyperparams["clip_range_vf"] = sheet.switched("use_value_clip", "value_clip_range")
    hyperparams["huber_delta"] = sheet.switched("use_huber_loss", "huber_delta")
    if algo in _HEEDS_DECAY_SWITCH:
        sheet.copy(hyperparams, "clip_range")
    if algo == "mappo":
        hyperparams["critic_input"] = "state" if sheet.get("use_global_state") else "observations"
    else:
        sheet.ignore("each agent's critic reads that agent's observation", "use_global_state")
    if algo == "vdac":
        hyperparams["mixer"] = "sum" if sheet.get("mixer") == "VDN" else "qmix"
        if hyperparams["mixer"] == "qmix":
            sheet.copy(hyperparams, **_MIXER)
        else:
            sheet.ignore("the mixer is a sum", *_MIXER.values())
    elif algo == "mfac":
        sheet.ignore("the actor's own softmax is the policy, as in the paper", "temperature")


def _rollout(sheet: Sheet, steps_per_entry: int) -> None:
    """`buffer_size` counts steps, or episodes if they have `steps_per_entry` steps."""
    n_envs = sheet.values["n_envs"]
    n_steps = max(sheet.need("buffer_size") * steps_per_entry // n_envs, 1)
    how = "the rollout of all envs"
    if steps_per_entry > 1:
        how = f"the steps of that many episodes, if each runs to its limit of {steps_per_entry}"
    sheet.convert("buffer_size", how, n_steps=n_steps)
    schedules.minibatch_size(sheet, n_steps)


def _coma(sheet: Sheet) -> None:
    schedules.actor_and_critic_rates(sheet)
    schedules.epsilon(sheet, is_hastened=False)
    sheet.hyperparams |= {"ent_coef": 0.0, "vf_coef": 1.0, "normalize_value": False}
    sheet.ignore("XuanCe's COMA discards it", "ent_coef", "vf_coef")
    sheet.ignore("COMA's critic always reads the state, as in XuanCe", "use_global_state")
    sheet.ignore("targets are fixed once a rollout, with no target network", "sync_frequency")


TRANSLATORS: dict[str, Callable[[Sheet, str, int], None]] = {
    **dict.fromkeys(["iql", "dcg", "mfq", *_HASTENED], _q_learning),
    **dict.fromkeys(["iddpg", "maddpg", "matd3", "isac", "masac"], _actor_critic),
    **dict.fromkeys(["iac", "coma", "vdac", *_HEEDS_DECAY_SWITCH], _on_policy),
}
