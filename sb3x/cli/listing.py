"""List the algorithms, envs and presets."""

from argparse import ArgumentParser, Namespace

from sb3x.cli.output import print_table
from sb3x.config.layers import presets_of
from sb3x.config.registry import ALGORITHMS
from sb3x.envs import ENTRY_POINTS


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(_args: Namespace) -> None:
    algorithms = [
        [a.name, ", ".join(space.__name__ for space in a.action_spaces), a.summary]
        for a in ALGORITHMS.values()
    ]
    print_table([["Algorithm", "Actions", ""], *algorithms])
    presets = {env: None for a in ALGORITHMS.values() for env in presets_of(a)}
    print("\nEnvs (any gymnasium id, or your own, works too)", *ENTRY_POINTS, sep="\n  ")
    print("\nPresets (any other env gets defaults)", *presets, sep="\n  ")
