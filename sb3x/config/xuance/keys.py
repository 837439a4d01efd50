"""The keys that a XuanCe config may have, with their types."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from sb3x.config.fields import (
    Count,
    Fraction,
    Integer,
    NonNegative,
    Number,
    Positive,
    Settings,
    spelled_as,
    validate,
)
from sb3x.config.translation import is_none, respelled


def _or_blank(annotation: Any) -> Any:
    return Annotated[annotation | None, BeforeValidator(lambda v: None if is_none(v) else v)]


ACTIVATIONS = {
    "relu": "ReLU",
    "leaky_relu": "LeakyReLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "elu": "ELU",
}

_Activation: Any = Literal[*ACTIVATIONS]
_Representation: Any = Literal[
    "Basic_Identical", "Basic_MLP", "Basic_RNN", "Basic_CNN", "AC_CNN_Atari"
]
_Finite = Annotated[Number, Field(allow_inf_nan=False)]
_Rate = Annotated[_Finite, Field(gt=0)]
_Whole = Annotated[Integer, Field(ge=0, lt=2**63)]

_KEYS_OF_TYPE: list[tuple[Any, str]] = [
    (str, "agent env_name env_id scenario device rewards_type obs_type"),
    (Annotated[str, Field(coerce_numbers_to_str=True)], "master_port"),
    (
        _or_blank(str),
        """learner policy runner vectorize log_dir model_dir videos_dir render_mode dl_toolbox
        project_name logger wandb_user_name""",
    ),
    (
        bool,
        """render record obstacles distributed_training use_tensor_memory test_mode on_policy
        train_per_step use_gae use_advnorm use_grad_clip use_actions_mask use_obsnorm use_rewnorm
        use_automatic_entropy_tuning RGBImgPartialObsWrapper ImgObsWrapper full_action_space
        use_rnn use_cnn use_parameter_sharing use_linear_lr_decay use_global_state global_state
        use_value_clip use_value_norm use_huber_loss continuous_action double_q low_rank_payoff
        msg_normalized use_stacked_frames minimap_mode extra_features""",
    ),
    (
        Count,
        """parallels running_steps eval_interval test_episode horizon_size n_epochs n_minibatch
        policy_nepoch value_nepoch aux_nepoch buffer_size batch_size sync_frequency
        training_frequency decay_step_greedy decay_step_noise quantile_num actor_update_delay
        num_stack frame_skip max_episode_steps max_cycles map_size num_drones num_agent smm_width
        smm_height fps N_recurrent_layers recurrent_hidden_size hidden_utility_dim
        hidden_payoff_dim payoff_rank n_msg_iterations hidden_dim_mixing_net hidden_dim_hyper_net
        hidden_dim_ff_mix_net qtran_net_hidden_dim""",
    ),
    (_Whole, "start_training noop_max num_adversary clip_type"),
    (Annotated[Integer, Field(gt=1)], "atom_num"),
    (Annotated[Integer, Field(ge=0, lt=2**31)], "seed env_seed"),
    (
        Fraction,
        "gamma gae_lambda start_greedy end_greedy PER_alpha PER_beta0 end_factor_lr_decay dropout",
    ),
    (Annotated[Fraction, Field(gt=0)], "tau"),
    (
        _Rate,
        """learning_rate learning_rate_actor learning_rate_critic clip_range value_clip_range
        huber_delta gain""",
    ),
    (Positive, "grad_clip_norm obsnorm_range rewnorm_range"),
    (
        NonNegative,
        """vf_coef ent_coef kl_beta kl_coef target_kl start_noise end_noise sigma alpha sleep
        weight_decay temperature lambda_opt lambda_nopt""",
    ),
    (_Finite, "v_min v_max"),
    (
        _or_blank(list[Count]),
        """representation_hidden_size actor_hidden_size critic_hidden_size q_hidden_size
        conactor_hidden_size qnetwork_hidden_size fc_hidden_sizes hidden_bias_dim
        action_embedding_hidden_size""",
    ),
    (Annotated[list[Count], Field(min_length=1)], "filters kernels strides"),
    (Annotated[list[Count], Field(min_length=2, max_length=2)], "img_size"),
    (_Activation, "activation"),
    (_or_blank(Literal[*ACTIVATIONS, "softmax"]), "activation_action"),
    (_Representation, "representation representation_critic bias_net"),
    (_or_blank(Literal["GRU", "LSTM"]), "rnn"),
    (_or_blank(Literal["LayerNorm"]), "normalize"),
    (_or_blank(Literal["orthogonal", "normal", "zeros", "ones"]), "initialize"),
    (Literal["FULL", "CYCLE", "LINE", "STAR", "VDN"], "graph_type"),
    (Literal["VDN", "QMIX"], "mixer"),
    (Literal["greedy", "Boltzmann"], "policy_type"),
    (Literal["rpm", "pid", "vel", "one_d_rpm", "one_d_pid"], "act_type"),
    (_or_blank(dict[str, Any]), "env_config"),
    (str | Count, "map"),
]
_FIELDS: dict[str, Any] = {
    name: (annotation, None) for annotation, names in _KEYS_OF_TYPE for name in names.split()
}
_Keys = create_model("XuanCeKeys", __base__=Settings, **_FIELDS)

# What XuanCe's basic.yaml gives a config that leaves a key out.
DEFAULTS: dict[str, Any] = {
    "seed": 1,
    "parallels": 8,
    "running_steps": 1_000_000,
    "learning_rate": 4e-4,
    "eval_interval": 5000,
    "test_episode": 5,
    "representation": "Basic_MLP",
    "representation_hidden_size": [256],
    "actor_hidden_size": [256],
    "critic_hidden_size": [256],
    "activation": "leaky_relu",
    "activation_action": "tanh",
}

_KEYS_OF_REASON = {
    "sb3x picks its own classes for the agent, and steps the envs in one process": (
        "learner policy runner vectorize on_policy dl_toolbox distributed_training master_port "
        "use_tensor_memory"
    ),
    "all output goes in the run folder, which --run-dir sets": (
        "log_dir model_dir videos_dir logger project_name wandb_user_name"
    ),
    "training draws nothing, and `sb3x evaluate --video` makes a film": (
        "render render_mode fps sleep"
    ),
    "`sb3x evaluate` tests a run": "test_mode",
    "seed sets the envs' seeds too": "env_seed",
    "masks always hold if the env has them": "use_actions_mask",
    "XuanCe never reads it": (
        "sigma record obstacles train_per_step global_state clip_type initialize "
        "representation_critic bias_net"
    ),
    "only XuanCe's PPO_KL reads it, and in SB3 a target_kl would stop updates early": (
        "target_kl kl_coef"
    ),
}
WHY_UNUSED = {key: why for why, keys in _KEYS_OF_REASON.items() for key in keys.split()}
"""For the keys whose reason does not depend on the rest of the config."""


def checked(values: Mapping[Any, Any]) -> dict[str, Any]:
    """The file's keys in its own order, as XuanCe spells them, with typed values."""
    spelled = respelled(values, lambda key: spelled_as(key, _FIELDS))
    typed = validate(_Keys, spelled, "XuanCe key")
    return {key: getattr(typed, key) for key in spelled}
