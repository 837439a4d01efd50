"""Writes sb3x/config/arguments.yaml from the registered algorithms' constructors."""

import re
import textwrap
from typing import Any

import yaml
from gymnasium import spaces

from sb3x.algorithms.dqn import DQN
from sb3x.config import arguments
from sb3x.config.algorithm import Algorithm
from sb3x.config.registry import ALGORITHMS

_HEADER = "# Written from the constructors by scripts/list_arguments.py. Edit those, not this.\n"
# A class for choices inherits these from a continuous one.
_FOR_BOXES = {"use_sde", "sde_sample_freq", "use_sde_at_warmup", "action_noise"}
_FOR_BOXES |= {"log_std_init", "use_expln", "clip_mean"}


def _entry(algorithm: Algorithm) -> dict[str, dict[str, Any]]:
    cls = algorithm.load_class()
    unusable = set() if algorithm.for_teams or algorithm.fits(spaces.Box(-1, 1)) else _FOR_BOXES
    own = {k: list(each) for k, each in arguments.of_algorithm(cls).items() if k not in unusable}
    policies = cls.policy_aliases.values() if "policy_kwargs" in own else ()
    options = {k: each.kinds for kind in policies for k, each in arguments.of_policy(kind).items()}
    # An algorithm hands some of its own arguments down, or those of its base.
    unusable = unusable | (arguments.of_algorithm(DQN).keys() if issubclass(cls, DQN) else set())
    return {"own": own, "policy": {k: v for k, v in options.items() if k not in {*own, *unusable}}}


def _beyond(entry: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    parts = {
        part: {key: value for key, value in values.items() if other[part].get(key) != value}
        for part, values in entry.items()
    }
    return {part: values for part, values in parts.items() if values}


def text() -> str:
    """An entry that has all the arguments of an earlier one is `like` it, and lists the rest."""
    whole: dict[str, Any] = {}
    listing = {}
    for name, algorithm in ALGORITHMS.items():
        entry = _entry(algorithm)
        forms = [
            {"like": other_name, **_beyond(entry, other)}
            for other_name, other in whole.items()
            if all(other[part].keys() <= entry[part].keys() for part in entry)
        ]
        whole[name], listing[name] = entry, min([entry, *forms], key=lambda form: len(str(form)))
    return _HEADER + "".join(f"{name}:\n{_lines(entry)}" for name, entry in listing.items())


def _lines(entry: dict[str, Any]) -> str:
    """Flow mappings, broken between arguments."""
    lines = []
    for part, values in entry.items():
        flow = yaml.safe_dump({part: values}, sort_keys=False, default_flow_style=True, width=10**6)
        unbreakable = re.sub(r"(?<!,) | (?!\w+:)", "\0", flow.strip()[1:-1])
        lines += textwrap.wrap(unbreakable, 100, initial_indent="  ", subsequent_indent="    ")
    return "".join(f"{line}\n" for line in lines).replace("\0", " ")


if __name__ == "__main__":
    arguments.LISTED.write_text(text(), encoding="utf-8")
