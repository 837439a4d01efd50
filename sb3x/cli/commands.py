"""What each command prints. Torch is imported only once there is work for it."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from typing import Any

from sb3x.config import yaml_text
from sb3x.config.layers import presets_of
from sb3x.config.registry import ALGORITHMS
from sb3x.envs import ENTRY_POINTS
from sb3x.run import summary
from sb3x.run.resolve import resolve_config

_CONFIG_FLAGS = ("algo", "env", "n_timesteps", "n_envs", "seed", "device", "checkpoint_every")


class RunFailedError(Exception):
    """Training began, and then failed. The cause is chained."""


def train(args: Namespace) -> None:
    flags = {name: value for name in _CONFIG_FLAGS if (value := getattr(args, name)) is not None}
    flags["env_kwargs"] = yaml_text.parse_pairs(args.env_kwargs, "--env-kwargs")
    flags["hyperparams"] = yaml_text.parse_pairs(args.hyperparams, "--hyperparams")
    config = resolve_config(args.config, flags, args.dry_run)
    if args.dry_run:
        print(config.to_yaml(), end="")
        return

    from sb3x.run.train import TrainingRun

    run = TrainingRun(config, args.run_dir)
    print(f"Training {config.algo} on {config.env} into {run.folder.path}", file=sys.stderr)
    kept = f"What was trained is in {run.folder.path}."
    try:
        result = run.train()
    except KeyboardInterrupt:
        raise KeyboardInterrupt(kept) from None
    except Exception as error:
        raise RunFailedError(f"The run failed: {str(error).rstrip('.')}. {kept}") from error
    _print_result(result)
    print(f"\nRun folder: {run.folder.path}\nReport: {run.folder.report}")


def evaluate(args: Namespace) -> None:
    env_kwargs = yaml_text.parse_pairs(args.env_kwargs, "--env-kwargs")
    with redirect_stdout(sys.stderr):  # An env that prints must not spoil the JSON.
        from sb3x.run.evaluate import evaluate_run

        result = evaluate_run(args.run, args.model, args.episodes, args.seed, env_kwargs)
    if args.json:
        print(json.dumps(result, indent=2))
    else:
        _print_result(result)


def list_all(_args: Namespace) -> None:
    algorithms = [
        [a.name, ", ".join(space.__name__ for space in a.action_spaces), a.summary]
        for a in ALGORITHMS.values()
    ]
    _print_table([["Algorithm", "Actions", ""], *algorithms])
    presets = {env: None for a in ALGORITHMS.values() for env in presets_of(a)}
    print("\nEnvs (any gymnasium id, or your own, works too)", *ENTRY_POINTS, sep="\n  ")
    print("\nPresets (any other env gets defaults)", *presets, sep="\n  ")


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "train": train,
    "evaluate": evaluate,
    "list": list_all,
}


def _print_result(result: Mapping[str, Any]) -> None:
    print(summary.title(result))
    _print_table(summary.facts(result))
    if comparison := summary.comparison(result):
        print()
        _print_table(comparison)


def _print_table(rows: summary.Table) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
