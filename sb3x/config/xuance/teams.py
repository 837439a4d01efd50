"""The hyperparameters of XuanCe's multi-agent learners."""

from collections.abc import Callable

from sb3x.config.registry import find_algorithm
from sb3x.config.xuance import schedules
from sb3x.config.xuance.envs import Task
from sb3x.config.xuance.networks import team_network, widths
from sb3x.config.xuance.source import SourceConfig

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


def translate_team(config: SourceConfig, algo: str, task: Task) -> None:
    hyperparams = config.hyperparams
    config.policy_kwargs["optimizer_kwargs"] = dict(schedules.ADAM)
    TRANSLATORS[algo](config, algo, task.episode_limit or _USUAL_EPISODE_STEPS)
    config.copy(hyperparams, "gamma", share_parameters="use_parameter_sharing")
    config.copy(hyperparams, **_OWN_KEYS.get(algo, {}))
    hyperparams["max_grad_norm"] = schedules.max_grad_norm(config)
    if task.shares_reward and "team_reward" in find_algorithm(algo).arguments:
        hyperparams["team_reward"] = True
    if algo in _HEEDS_DECAY_SWITCH and not hyperparams["recurrent"]:
        factor = config.switched("use_linear_lr_decay", "end_factor_lr_decay", 0.5)
        hyperparams["final_lr_fraction"] = 1.0 if factor is None else factor
    else:
        hyperparams["final_lr_fraction"] = config.get("end_factor_lr_decay", 0.5)
        config.ignore("XuanCe decays this learner's rate whatever it says", "use_linear_lr_decay")
    if task.shares_reward and "n_epochs" in config.keys:
        config.differs(
            "sb3x heeds n_epochs. XuanCe's runner here takes 1, or parallels in a benchmark."
        )
    reason = "the env's actions are reached by scaling, and not by this"
    config.ignore(reason, *config.unread(["activation_action"]))
    if algo in ("mfq", "mfac"):
        config.ignore(
            "the mean action is read as it is, as in the paper", "action_embedding_hidden_size"
        )


def _q_learning(config: SourceConfig, algo: str, episode_limit: int) -> None:
    hyperparams = config.hyperparams
    heads = (
        [config.get("hidden_utility_dim", 64)] if algo == "dcg" else widths(config, "q_hidden_size")
    )
    _replay(config, team_network(config, heads), episode_limit)
    config.copy(hyperparams, "learning_rate", target_update_interval="sync_frequency")
    if "target_update_interval" in hyperparams:
        hyperparams["tau"] = 1.0
    if algo == "dcg":
        hyperparams["double"] = True
        config.ignore("XuanCe's DCG is always double", "double_q")
    else:
        hyperparams["double"] = config.get("double_q", False)
    schedules.epsilon(config, is_hastened=algo in _HASTENED)
    if algo == "dcg":
        _coordination_graph(config)
    elif algo == "qtran":
        config.ignore("QTRAN has a joint network in place of a mixer", *_MIXER.values())
    elif algo == "mfq":
        config.ignore("XuanCe's policy is Boltzmann whatever it says", "policy_type")


def _coordination_graph(config: SourceConfig) -> None:
    config.ignore("DCG's heads are its utility and payoffs, as in XuanCe", "q_hidden_size")
    graph = config.get("graph_type", "FULL")
    config.hyperparams["graph"] = "none" if graph == "VDN" else graph.lower()
    config.hyperparams["payoff_rank"] = config.switched("low_rank_payoff", "payoff_rank")
    if config.get("agent").lower() == "dcg_s":
        config.hyperparams["state_bias_size"] = (widths(config, "hidden_bias_dim") or [64])[0]
    else:
        config.ignore("only DCG_S has a state bias", "hidden_bias_dim")


def _actor_critic(config: SourceConfig, algo: str, episode_limit: int) -> None:
    heads = {"pi": widths(config, "actor_hidden_size"), "qf": widths(config, "critic_hidden_size")}
    _replay(config, team_network(config, heads), episode_limit)
    schedules.actor_and_critic_rates(config)
    config.copy(config.hyperparams, "tau")
    if config.keys.get("activation_action") == "softmax":
        config.differs(
            "under activation_action: softmax, XuanCe's actions sum to 1. sb3x squashes each one "
            "by itself, onto the env's bounds."
        )
    if algo in ("isac", "masac"):
        schedules.temperature(config)
        config.ignore("SAC explores by its own policy, as in XuanCe", "start_noise", "end_noise")
        return
    squashing = config.get("activation_action")
    scale = 2 if squashing in ("sigmoid", "softmax") else 1
    start, end = config.get("start_noise"), config.get("end_noise")
    if config.is_overridden("noise_std"):
        config.ignore("noise_std is given", "start_noise", "end_noise")
    elif start is not None:
        how = f"sb3x's actions span 2, and XuanCe's span {2 // scale} under {squashing}"
        noise = {"noise_std": start, "noise_std_final": end}
        scaled = {name: scale * std for name, std in noise.items() if std is not None}
        config.convert("start_noise, end_noise", how, **scaled)
    schedules.report_half_a_noise(config)


def _replay(config: SourceConfig, is_recurrent: bool, episode_limit: int) -> None:
    schedules.replay(config)
    if not is_recurrent:
        schedules.train_freq(config)
        return
    config.hyperparams |= {
        "recurrent": True,
        "sequence_length": episode_limit,
        "train_freq": [config.values["n_envs"], "episode"],
    }
    reason = "a recurrent learner trains once each env has played an episode, as in XuanCe"
    config.ignore(reason, "training_frequency")
    if episodes := config.get("buffer_size"):
        how = f"room for that many episodes of {episode_limit} steps"
        config.convert("buffer_size", how, buffer_size=episodes * episode_limit)


def _on_policy(config: SourceConfig, algo: str, episode_limit: int) -> None:
    hyperparams = config.hyperparams
    heads = {"pi": widths(config, "actor_hidden_size"), "vf": widths(config, "critic_hidden_size")}
    hyperparams["recurrent"] = team_network(config, heads)
    _rollout(config, episode_limit if hyperparams["recurrent"] else 1)
    schedules.gae_lambda(config)
    config.copy(hyperparams, "n_epochs", normalize_advantage="use_advnorm")
    if decay := config.get("weight_decay"):
        config.policy_kwargs["optimizer_kwargs"]["weight_decay"] = decay
    if "gaussian" in (config.keys.get("policy") or "").lower():
        config.get("policy")
        config.policy_kwargs["log_std_init"] = -1.0
    if algo in ("coma", "mfac") and "n_epochs" in hyperparams:
        hyperparams["n_critic_epochs"] = hyperparams["n_epochs"]
    if algo == "coma":
        _coma(config)
        return

    config.copy(hyperparams, "learning_rate", "ent_coef", "vf_coef")
    hyperparams["normalize_value"] = config.get("use_value_norm", False)
    hyperparams["clip_range_vf"] = config.switched("use_value_clip", "value_clip_range")
    hyperparams["huber_delta"] = config.switched("use_huber_loss", "huber_delta")
    if algo in _HEEDS_DECAY_SWITCH:
        config.copy(hyperparams, "clip_range")
    if algo == "mappo":
        hyperparams["critic_input"] = "state" if config.get("use_global_state") else "observations"
    else:
        config.ignore("each agent's critic reads that agent's observation", "use_global_state")
    if algo == "vdac":
        hyperparams["mixer"] = "sum" if config.get("mixer") == "VDN" else "qmix"
        if hyperparams["mixer"] == "qmix":
            config.copy(hyperparams, **_MIXER)
        else:
            config.ignore("the mixer is a sum", *_MIXER.values())
    elif algo == "mfac":
        config.ignore("the actor's own softmax is the policy, as in the paper", "temperature")


def _rollout(config: SourceConfig, steps_per_entry: int) -> None:
    """`buffer_size` counts steps, or episodes if they have `steps_per_entry` steps."""
    n_envs = config.values["n_envs"]
    n_steps = max(config.need("buffer_size") * steps_per_entry // n_envs, 1)
    how = "the rollout of all envs"
    if steps_per_entry > 1:
        how = f"the steps of that many episodes, if each runs to its limit of {steps_per_entry}"
    config.convert("buffer_size", how, n_steps=n_steps)
    schedules.minibatch_size(config, n_steps)


def _coma(config: SourceConfig) -> None:
    schedules.actor_and_critic_rates(config)
    schedules.epsilon(config, is_hastened=False)
    config.hyperparams |= {"ent_coef": 0.0, "vf_coef": 1.0, "normalize_value": False}
    config.ignore("XuanCe's COMA discards it", "ent_coef", "vf_coef")
    config.ignore("COMA's critic always reads the state, as in XuanCe", "use_global_state")
    config.ignore("targets are fixed once a rollout, with no target network", "sync_frequency")


TRANSLATORS: dict[str, Callable[[SourceConfig, str, int], None]] = {
    **dict.fromkeys(["iql", "dcg", "mfq", *_HASTENED], _q_learning),
    **dict.fromkeys(["iddpg", "maddpg", "matd3", "isac", "masac"], _actor_critic),
    **dict.fromkeys(["iac", "coma", "vdac", *_HEEDS_DECAY_SWITCH], _on_policy),
}
