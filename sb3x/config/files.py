"""Reads `--config` files, each of which may be sb3x's own, XuanCe's or RL Zoo's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sb3x.config import yaml_text
from sb3x.config.layers import merge, stacked
from sb3x.config.translation import Layer, in_our_case, naming
from sb3x.errors import InputError


def read_layers(paths: Sequence[Path], flags: Mapping[str, Any]) -> list[Layer]:
    """The files and then the flags, of which the later wins."""
    if not paths:
        return [Layer(dict(flags))]
    from sb3x.config import xuance, zoo  # Most commands have no file, and need not wait for these.

    layers: list[Layer] = []
    foreign: list[Layer] = []
    n_below = 0
    for path in paths:
        values = yaml_text.read_mapping(path)
        if xuance.recognises(values) or zoo.recognises(values):
            n_below = n_below if foreign else len(layers)
            foreign.append(Layer(values, str(path)))
        else:
            with naming(str(path)):
                layers.append(Layer(in_our_case(values), str(path)))
    layers.append(Layer(dict(flags)))
    if not foreign:
        return layers

    below, above = layers[:n_below], layers[n_below:]
    overrides = stacked(layer.values for layer in above)
    if all(xuance.recognises(file.values) for file in foreign):
        translated = xuance.translate(foreign, overrides)
    elif len(foreign) == 1:
        translated = zoo.translate(foreign[0], merge(stacked(x.values for x in below), overrides))
    else:
        names = ", ".join(file.source for file in foreign)
        raise InputError(f"{names}: an RL Zoo file can be combined only with sb3x's own configs.")
    # The readers have taken --algo and --env into account, and may have spelled them out.
    named = {key: translated.values[key] for key in overrides.keys() & {"algo", "env"}}
    return [*below, Layer({"preset": False}), translated, *above, Layer(named)]
