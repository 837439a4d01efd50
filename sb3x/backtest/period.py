"""Which days to back-test, and how they stand to those that the run has seen."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import pandas as pd

from sb3x.config.run_config import RunConfig
from sb3x.envs.portfolio.env import BasePortfolioEnv
from sb3x.envs.portfolio.formatting import format_date
from sb3x.errors import InputError
from sb3x.run.env_source import EnvSource, task_of
from sb3x.run.folder import RunFolder

Seen = Mapping[str, Any]
"""What `PortfolioTask.data_seen` gives, or nothing if that cannot be known any more."""


def seen_by(folder: RunFolder, config: RunConfig) -> Seen:
    if stored := folder.read_result().get("data"):
        return stored
    # A checkpoint, or an older or unfinished run, has only its prices to tell.
    source = EnvSource(config.env, config.wrappers)
    try:
        with closing(source.make(config.env_kwargs, 1, config.seed)) as training:
            task: Any = task_of(training)
            kwargs = config.env_kwargs | source.arguments_for(task, "validation")
            with closing(source.make(kwargs, 1, config.seed)) as validation:
                return task.data_seen(task_of(validation))
    except InputError:
        return {}


def choose_days(env: BasePortfolioEnv, split: str | None, seen: Seen) -> tuple[str, range]:
    """A split by the run's own dates, among the rows of `env`. `test` has no end.

    With no split named, it is what the run has not seen, or failing that, everything.
    """
    days = env.rules.days
    dates = pd.DatetimeIndex(env.market.dates[days.start : days.stop])
    choices = {"all": days}
    if seen:
        choices["train"] = days[dates.slice_indexer(*_ends(seen, "train"))]
        choices["validation"] = days[dates.slice_indexer(*_ends(seen, "validation"))]
        # A run that trained on all of its rows has unseen ones only in newer prices.
        trained, validated = (_ends(seen, name)[1] for name in ("train", "validation"))
        for last_seen in (validated, max(trained, validated)):
            later = days[int(dates.searchsorted(last_seen, side="right")) :]
            if len(later) >= 2:
                choices["test"] = later
    if split is None:
        split = "test" if "test" in choices else "all"
    if not seen and split != "all":
        raise InputError(
            f"The run does not record the dates of its {split} split, and its prices cannot be "
            "read any more. Use --split all."
        )
    if len(choices.get(split, ())) < 2:
        raise InputError(
            f"These prices, from {format_date(dates[0])} to {format_date(dates[-1])}, have fewer "
            f"than 2 rows in the run's {split} split. It trained from {seen['train'][0]} to "
            f"{seen['train'][1]}, and validated up to {seen['validation'][1]}. Use --split all."
        )
    return split, choices[split]


def overlap(dates: list[pd.Timestamp], seen: Seen) -> dict[str, int] | None:
    """How many of `dates` lie in the training and in the validation period, if that is known."""
    if not seen:
        return None
    index = pd.DatetimeIndex(dates)
    return {
        name: len(index[index.slice_indexer(*_ends(seen, name))])
        for name in ("train", "validation")
    }


def _ends(seen: Seen, split: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    first, last = seen[split]
    return pd.Timestamp(first), pd.Timestamp(last)
