"""The algorithms that train a team."""

from typing import Annotated, Any, Literal

from gymnasium import spaces
from pydantic import Field

from sb3x.config.algorithm import Algorithm
from sb3x.config.families.off_policy import TemperatureSettings, TrainFrequency
from sb3x.config.fields import (
    Count,
    Fraction,
    Integer,
    NonNegative,
    Number,
    Positive,
    Schedule,
    Settings,
    Widths,
    with_towers,
)

NetArch = Annotated[Widths, with_towers("vf (or qf)", {"pi", "vf"}, {"pi", "qf"})]
CriticInput = Literal["state", "observations"]


class TeamPolicySettings(Settings):
    """A class is given by its name in torch (`ReLU`, `AdamW`), or as `module:Class`."""

    net_arch: NetArch | None = None
    """The layers before the GRU, if there is one."""
    gru_size: Count = 64
    head_arch: NetArch | None = None
    """The layers after it. In DCG and MFQ, those of the utility and of the Q head."""
    activation_fn: str = "ReLU"
    layer_norm: bool = False
    ortho_init: bool = False
    ortho_gain: Positive = 0.01
    agent_ids: bool = True
    log_std_init: Number = 0.0
    optimizer_class: str = "Adam"
    optimizer_kwargs: dict[str, Any] | None = None


class _TeamSettings(Settings):
    learning_rate: Schedule = 5e-4
    final_lr_fraction: Fraction = 1.0
    """Learning rates fall in a line to this share of their value."""
    gamma: Fraction = 0.99
    max_grad_norm: Positive | None = 10.0
    recurrent: bool = False
    share_parameters: bool = True
    cuda_graph: bool = False
    stats_window_size: Count = 100
    policy_kwargs: TeamPolicySettings | None = None


class _OwnRewardSettings(Settings):
    team_reward: bool = False
    """Whether each agent learns from the team's reward, in place of its own."""


class _EpsilonSettings(Settings):
    exploration_fraction: Positive = 0.1
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.05


class _ReplaySettings(_TeamSettings):
    buffer_size: Count = 100_000
    """In env steps, whether or not it is recurrent."""
    learning_starts: Annotated[Integer, Field(ge=0)] = 100
    batch_size: Count | None = None
    """Steps (256 by default), or episodes when recurrent (32)."""
    sequence_length: Count = 200
    """A longer episode is replayed in pieces."""
    train_freq: TrainFrequency = 1
    gradient_steps: Annotated[Integer, Field(ge=-1)] = 1
    tau: Annotated[Fraction, Field(gt=0)] = 0.01
    target_update_interval: Count = 1
    """In gradient steps."""


class VDNSettings(_EpsilonSettings, _ReplaySettings):
    double: bool = True
    td_lambda: Fraction = 0.0


class IQLSettings(_OwnRewardSettings, VDNSettings):
    pass


class MFQSettings(IQLSettings):
    temperature: NonNegative = 0.1
    """Of the Boltzmann policy. At 0 it is greedy."""


class _MixerSettings(Settings):
    mixer_size: Count = 32
    hypernet_size: Count = 64


class QMIXSettings(_MixerSettings, VDNSettings):
    mixer_adds_sum: bool = False


class OWQMIXSettings(QMIXSettings):
    alpha: Annotated[Fraction, Field(gt=0)] = 0.1
    central_mixer_size: Count = 256


class QTRANSettings(VDNSettings):
    joint_size: Count = 64
    lambda_opt: NonNegative = 1.0
    lambda_nopt: NonNegative = 1.0


class DCGSettings(VDNSettings):
    graph: Literal["full", "cycle", "line", "star", "none"] = "full"
    message_passes: Count = 8
    normalize_messages: bool = True
    payoff_size: Count = 64
    payoff_rank: Count | None = None
    state_bias_size: Count | None = None
    """With a width, it is DCG-S."""


class IDDPGSettings(_OwnRewardSettings, _ReplaySettings):
    critic_learning_rate: Schedule | None = None
    noise_std: NonNegative = 0.3
    """On actions scaled to -1..1."""
    noise_std_final: NonNegative | None = None
    action_penalty: NonNegative = 1e-3


class MADDPGSettings(IDDPGSettings):
    critic_input: CriticInput = "observations"


class MATD3Settings(MADDPGSettings):
    policy_delay: Count = 2
    target_policy_noise: NonNegative = 0.2
    target_noise_clip: NonNegative = 0.5


class ISACSettings(TemperatureSettings, _OwnRewardSettings, _ReplaySettings):
    critic_learning_rate: Schedule | None = None


class MASACSettings(ISACSettings):
    critic_input: CriticInput = "observations"


class _RolloutSettings(_TeamSettings):
    critic_learning_rate: Schedule | None = None
    n_steps: Count = 32
    n_epochs: Count = 1
    batch_size: Count | None = None
    """In env steps, whether or not it is recurrent. By default, the whole rollout."""
    gae_lambda: Fraction = 0.95
    clip_range: Schedule | None = None
    clip_range_vf: Schedule | None = None
    huber_delta: Positive | None = None
    normalize_advantage: bool = True
    normalize_value: bool = True
    ent_coef: NonNegative = 0.01
    vf_coef: NonNegative = 0.5


class IACSettings(_OwnRewardSettings, _RolloutSettings):
    pass


class IPPOSettings(IACSettings):
    n_epochs: Count = 5
    clip_range: Schedule | None = 0.2


class MAPPOSettings(IPPOSettings):
    critic_input: CriticInput = "state"


class VDACSettings(_MixerSettings, _RolloutSettings):
    mixer: Literal["sum", "qmix"] = "qmix"


class _CounterfactualSettings(_RolloutSettings):
    gae_lambda: Fraction = 0.8
    normalize_advantage: bool = False
    n_critic_epochs: Count = 4


class COMASettings(_EpsilonSettings, _CounterfactualSettings):
    critic_input: CriticInput = "state"
    exploration_initial_eps: Fraction = 0.5
    exploration_final_eps: Fraction = 0.02


class MFACSettings(_OwnRewardSettings, _CounterfactualSettings):
    pass


def _team(path: str, settings: type[Settings], presets: str, summary: str) -> Algorithm:
    module, _, name = path.partition(":")
    takes_boxes = module in ("policy_gradient", "ddpg", "sac")
    actions = (spaces.MultiDiscrete, spaces.Box) if takes_boxes else (spaces.MultiDiscrete,)
    import_path = f"sb3x.multiagent.{path}"
    return Algorithm(name.lower(), import_path, settings, actions, presets, summary, for_teams=True)


ALGORITHMS = (
    _team("q_learning:IQL", IQLSettings, "team_q", "each agent learns its own Q"),
    _team("q_learning:VDN", VDNSettings, "team_q", "the team's Q is the sum of the agents'"),
    _team("q_learning:QMIX", QMIXSettings, "team_q", "the team's Q is a monotonic mix"),
    _team("owqmix:OWQMIX", OWQMIXSettings, "team_q", "QMIX, weighted toward the best actions"),
    _team("qtran:QTRAN", QTRANSettings, "team_q", "utilities tied to a free joint Q"),
    _team("dcg:DCG", DCGSettings, "team_q", "pairwise payoffs on a coordination graph"),
    _team("mfq:MFQ", MFQSettings, "team_q", "Q-learning on the others' mean action"),
    _team("policy_gradient:IAC", IACSettings, "team_pg", "an actor-critic for each agent"),
    _team("coma:COMA", COMASettings, "team_pg", "a central critic, a counterfactual baseline"),
    _team("policy_gradient:VDAC", VDACSettings, "team_pg", "actor-critic on mixed values"),
    _team("policy_gradient:IPPO", IPPOSettings, "team_pg", "PPO for each agent"),
    _team("policy_gradient:MAPPO", MAPPOSettings, "team_pg", "IPPO with a central critic"),
    _team("coma:MFAC", MFACSettings, "team_pg", "actor-critic on the others' mean action"),
    _team("ddpg:IDDPG", IDDPGSettings, "team_ddpg", "DDPG for each agent"),
    _team("ddpg:MADDPG", MADDPGSettings, "team_ddpg", "IDDPG with a central critic"),
    _team("ddpg:MATD3", MATD3Settings, "team_ddpg", "MADDPG with TD3's twin critics"),
    _team("sac:ISAC", ISACSettings, "team_ddpg", "SAC for each agent"),
    _team("sac:MASAC", MASACSettings, "team_ddpg", "ISAC with central critics"),
)
