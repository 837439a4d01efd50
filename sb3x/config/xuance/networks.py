"""XuanCe's representation and heads, as `policy_kwargs`."""

from typing import Any

from sb3x.config.xuance.keys import ACTIVATIONS
from sb3x.config.xuance.sheet import Sheet
from sb3x.errors import InputError

_CONVOLUTIONS = ("filters", "kernels", "strides")
_RECURRENCE = ("rnn", "N_recurrent_layers", "recurrent_hidden_size", "dropout")


def widths(sheet: Sheet, key: str) -> list[int]:
    return list(sheet.get(key) or [])


def agent_network(sheet: Sheet, heads: Any, keeps_trunk: bool = False) -> None:
    """`heads` is a list of widths, or one for each tower.

    Hidden layers go before each head in `net_arch` where that makes the same network. With
    `keeps_trunk` it would not, since towers share them or an action joins after them.
    """
    kind, options = sheet.get("representation"), sheet.policy_kwargs
    options["activation_fn"] = activation = ACTIVATIONS[sheet.get("activation")]
    if kind == "Basic_RNN" or sheet.get("use_rnn"):
        raise InputError("XuanCe has Basic_RNN for teams. For one agent, use --algo recurrent_ppo.")
    trunk = _mlp_trunk(sheet, kind)
    if "CNN" in kind:
        sheet.values["policy"] = "CnnPolicy"
        _extractor(sheet, "ConvTrunk", **_convolutions(sheet, kind), activation=activation)
    elif trunk and keeps_trunk:
        _extractor(sheet, "MlpTrunk", widths=trunk, activation=activation)
        trunk = []
    options["net_arch"] = _after(trunk, heads)
    if "CNN" not in kind:
        sheet.ignore(f"the representation is {kind}", *_CONVOLUTIONS, "fc_hidden_sizes")
    sheet.ignore("sb3x's networks for one agent have no normalisation layers", "normalize")


def team_network(sheet: Sheet, heads: Any) -> bool:
    """Returns whether it is recurrent."""
    kind, options = sheet.get("representation"), sheet.policy_kwargs
    is_recurrent = kind == "Basic_RNN"
    if "CNN" in kind or sheet.get("use_cnn"):
        raise InputError(f"Cannot use representation={kind!r}: a team's observations are flat.")
    if sheet.get("use_rnn", is_recurrent) != is_recurrent:
        raise InputError(
            f"use_rnn is {not is_recurrent}, but the representation is {kind}. Basic_RNN and "
            "use_rnn: True go together."
        )
    options["net_arch"] = _mlp_trunk(sheet, kind)
    if is_recurrent:
        options["net_arch"] = widths(sheet, "fc_hidden_sizes")
        sheet.copy(options, gru_size="recurrent_hidden_size")
        _report_other_cores(sheet)
    else:
        sheet.ignore(f"the representation is {kind}", *_RECURRENCE, "fc_hidden_sizes")
    options |= {
        "head_arch": heads,
        "activation_fn": ACTIVATIONS[sheet.get("activation")],
        "layer_norm": bool(sheet.get("normalize")),
        "ortho_init": True,
        "ortho_gain": sheet.get("gain", 1.0),
    }
    if options["ortho_gain"] != 1:
        sheet.differs("gain scales the output layer, as in the MAPPO paper. XuanCe never reads it.")
    return is_recurrent


def _report_other_cores(sheet: Sheet) -> None:
    for key, ours in {"rnn": "GRU", "N_recurrent_layers": 1, "dropout": 0}.items():
        if sheet.get(key) not in (None, ours):
            sheet.ignore("a team's memory in sb3x is one GRU layer, with no dropout", key)


def _mlp_trunk(sheet: Sheet, kind: str) -> list[int]:
    if kind == "Basic_MLP":
        return widths(sheet, "representation_hidden_size")
    sheet.ignore(f"the representation is {kind}", "representation_hidden_size")
    return []


def _convolutions(sheet: Sheet, kind: str) -> dict[str, Any]:
    layers = {key: sheet.need(key) for key in _CONVOLUTIONS}
    if len({*map(len, layers.values())}) > 1:
        raise InputError("filters, kernels and strides must be lists of one length.")
    if kind == "AC_CNN_Atari":
        return {**layers, "widths": widths(sheet, "fc_hidden_sizes")}
    sheet.ignore("Basic_CNN ends in a maximum over the picture, as in XuanCe", "fc_hidden_sizes")
    return {**layers, "pool": True}


def _extractor(sheet: Sheet, class_name: str, **kwargs: Any) -> None:
    later = sheet.later_hyperparams().get("policy_kwargs")
    if isinstance(later, dict) and "features_extractor_class" in later:
        return  # Another class would not take these arguments.
    sheet.policy_kwargs["features_extractor_class"] = f"sb3x.networks.trunks:{class_name}"
    sheet.policy_kwargs["features_extractor_kwargs"] = kwargs


def _after(trunk: list[int], heads: Any) -> Any:
    if isinstance(heads, dict):
        return {tower: trunk + head for tower, head in heads.items()}
    return trunk + heads
