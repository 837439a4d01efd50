"""XuanCe's representation and heads, as `policy_kwargs`."""

from typing import Any

from sb3x.config.xuance.keys import ACTIVATIONS
from sb3x.config.xuance.source import SourceConfig
from sb3x.errors import InputError

_CONVOLUTIONS = ("filters", "kernels", "strides")
_RECURRENCE = ("rnn", "N_recurrent_layers", "recurrent_hidden_size", "dropout")


def widths(config: SourceConfig, key: str) -> list[int]:
    return list(config.get(key) or [])


def agent_network(config: SourceConfig, heads: Any, keeps_trunk: bool = False) -> None:
    """`heads` is a list of widths, or one for each tower.

    Hidden layers go before each head in `net_arch` where that makes the same network. With
    `keeps_trunk` it would not, since towers share them or an action joins after them.
    """
    kind, options = config.get("representation"), config.policy_kwargs
    options["activation_fn"] = activation = ACTIVATIONS[config.get("activation")]
    if kind == "Basic_RNN" or config.get("use_rnn"):
        raise InputError("XuanCe has Basic_RNN for teams. For one agent, use --algo recurrent_ppo.")
    trunk = _mlp_trunk(config, kind)
    if "CNN" in kind:
        config.values["policy"] = "CnnPolicy"
        _extractor(config, "ConvTrunk", **_convolutions(config, kind), activation=activation)
    elif trunk and keeps_trunk:
        _extractor(config, "MlpTrunk", widths=trunk, activation=activation)
        trunk = []
    options["net_arch"] = _after(trunk, heads)
    if "CNN" not in kind:
        config.ignore(f"the representation is {kind}", *_CONVOLUTIONS, "fc_hidden_sizes")
    config.ignore("sb3x's networks for one agent have no normalisation layers", "normalize")


def team_network(config: SourceConfig, heads: Any) -> bool:
    """Returns whether it is recurrent."""
    kind, options = config.get("representation"), config.policy_kwargs
    is_recurrent = kind == "Basic_RNN"
    if "CNN" in kind or config.get("use_cnn"):
        raise InputError(f"Cannot use representation={kind!r}: a team's observations are flat.")
    if config.get("use_rnn", is_recurrent) != is_recurrent:
        raise InputError(
            f"use_rnn is {not is_recurrent}, but the representation is {kind}. Basic_RNN and "
            "use_rnn: True go together."
        )
    options["net_arch"] = _mlp_trunk(config, kind)
    if is_recurrent:
        options["net_arch"] = widths(config, "fc_hidden_sizes")
        config.copy(options, gru_size="recurrent_hidden_size")
        _report_other_cores(config)
    else:
        config.ignore(f"the representation is {kind}", *_RECURRENCE, "fc_hidden_sizes")
    options |= {
        "head_arch": heads,
        "activation_fn": ACTIVATIONS[config.get("activation")],
        "layer_norm": bool(config.get("normalize")),
        "ortho_init": True,
        "ortho_gain": config.get("gain", 1.0),
    }
    if options["ortho_gain"] != 1:
        config.differs(
            "gain scales the output layer, as in the MAPPO paper. XuanCe never reads it."
        )
    return is_recurrent


def _report_other_cores(config: SourceConfig) -> None:
    for key, ours in {"rnn": "GRU", "N_recurrent_layers": 1, "dropout": 0}.items():
        if config.get(key) not in (None, ours):
            config.ignore("a team's memory in sb3x is one GRU layer, with no dropout", key)


def _mlp_trunk(config: SourceConfig, kind: str) -> list[int]:
    if kind == "Basic_MLP":
        return widths(config, "representation_hidden_size")
    config.ignore(f"the representation is {kind}", "representation_hidden_size")
    return []


def _convolutions(config: SourceConfig, kind: str) -> dict[str, Any]:
    layers = {key: config.need(key) for key in _CONVOLUTIONS}
    if len({*map(len, layers.values())}) > 1:
        raise InputError("filters, kernels and strides must be lists of one length.")
    if kind == "AC_CNN_Atari":
        return {**layers, "widths": widths(config, "fc_hidden_sizes")}
    config.ignore("Basic_CNN ends in a maximum over the picture, as in XuanCe", "fc_hidden_sizes")
    return {**layers, "pool": True}


def _extractor(config: SourceConfig, class_name: str, **kwargs: Any) -> None:
    later = config.later_hyperparams().get("policy_kwargs")
    if isinstance(later, dict) and "features_extractor_class" in later:
        return  # Another class would not take these arguments.
    config.policy_kwargs["features_extractor_class"] = f"sb3x.networks.trunks:{class_name}"
    config.policy_kwargs["features_extractor_kwargs"] = kwargs


def _after(trunk: list[int], heads: Any) -> Any:
    if isinstance(heads, dict):
        return {tower: trunk + head for tower, head in heads.items()}
    return trunk + heads
