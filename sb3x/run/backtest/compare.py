"""A back-test, from a run folder to its files."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from stable_baselines3.common.type_aliases import PolicyPredictor
from stable_baselines3.common.utils import set_random_seed

from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.targets import follow
from sb3x.envs.portfolio.wording import format_date, listed
from sb3x.errors import InputError
from sb3x.run.agent import Agent
from sb3x.run.backtest import words
from sb3x.run.backtest.baselines import baselines
from sb3x.run.backtest.cautions import cautions
from sb3x.run.backtest.edge import edge
from sb3x.run.backtest.measures import measures
from sb3x.run.backtest.period import Seen, overlap, seen_by
from sb3x.run.backtest.report import write_report
from sb3x.run.backtest.sheets import write_sheets
from sb3x.run.backtest.stage import Play, Stage
from sb3x.run.backtest.walk_forward import retrain
from sb3x.run.build import choose_threads
from sb3x.run.folder import ModelChoice, RunFolder

_COST_LEVELS = (0.0, 5.0, 10.0, 25.0, 50.0)


def backtest_run(
    run: str | os.PathLike[str],
    model: ModelChoice = "best",
    split: str | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    walk_forward: int | None = None,
    announce: Callable[[str], None] = lambda message: None,
    all_assets: bool = False,
) -> dict[str, dict[str, Any]]:
    """Each strategy's figures by its name. The agent's also say what was tested, and how."""
    folder = RunFolder(run)
    config = folder.read_config()
    agent = Agent.read(folder.model(model), config.algorithm, device="cpu")
    if agent.assets is None:
        raise InputError(
            f"Only a portfolio run can be back-tested, and {folder.path} trained on {config.env}. "
            "Use `sb3x evaluate`."
        )
    seen = seen_by(folder, config)
    # Models that are trained anew can take the assets as they come.
    assets = None if all_assets or walk_forward is not None else agent.assets
    stage = Stage(config, env_kwargs or {}, split, seen, assets, agent.trades_any_assets)
    with closing(stage):
        choose_threads(stage.venv)
        player: PolicyPredictor = agent
        folds: list[dict[str, str]] = []
        if walk_forward is None:
            _require_fit(agent, stage, seen, config.env)
        else:
            player, folds = retrain(stage, config, walk_forward, model, folder, announce)
        play, journals, result = _compare(player, stage, config.seed)

    dates = play.journal.dates
    result["agent"] |= {
        **{name: getattr(config, name) for name in ("algo", "env", "seed")},
        "model": model,
        "split": stage.split,
        "start": format_date(dates[0]),
        "end": format_date(dates[-1]),
        "rows": len(dates),
        "cost_bps": stage.rules.cost_bps,
        "illegal_actions": play.illegal_actions,
        "overlap": {"train": 0, "validation": 0} if folds else overlap(dates, seen),
        "walk_forward": folds,
        "edge": edge(play.journal, journals["equal_weight"]),
    }
    result["agent"]["verdict"] = words.verdict(result["agent"]["edge"])
    result["agent"]["cautions"] = list(
        cautions(result["agent"], stage, play, {} if folds else seen)
    )
    _write(RunFolder(folder.backtest), result, play, journals)
    return result


def _require_fit(agent: Agent, stage: Stage, seen: Seen, env: str) -> None:
    given = list(stage.market.feature_names)
    if (trained_on := seen.get("features", given)) != given:
        raise InputError(
            f"The model was trained on the features [{listed(trained_on)}], but these are "
            f"[{listed(given)}]."
        )
    if stage.market.assets != agent.assets and not agent.trades_any_assets:
        raise InputError(
            f"This model trades only the assets that it was trained on, which {env} does not have "
            "in their order. Pass --prices, without --all-assets."
        )
    agent.require_fit(stage.venv, env)


def _compare(
    player: PolicyPredictor, stage: Stage, seed: int
) -> tuple[Play, dict[str, Journal], dict[str, dict[str, Any]]]:
    """The agent's play and every journal at the run's own cost, and the figures at each cost."""
    strategies = baselines(stage.market, stage.days)

    def at_cost(cost_bps: float) -> tuple[Play, dict[str, Journal]]:
        set_random_seed(seed)  # For an agent that draws its actions.
        play, rules = stage.play(player, cost_bps), replace(stage.rules, cost_bps=cost_bps)
        followed = {
            name: follow(strategy, stage.market, rules, stage.days)
            for name, strategy in strategies.items()
        }
        return play, {"agent": play.journal, **followed}

    play, journals = at_cost(stage.rules.cost_bps)
    result: dict[str, dict[str, Any]] = {
        name: {**measures(journal), "by_cost": []} for name, journal in journals.items()
    }
    for cost_bps in sorted({*_COST_LEVELS, stage.rules.cost_bps}):
        replayed = journals if cost_bps == stage.rules.cost_bps else at_cost(cost_bps)[1]
        for name, journal in replayed.items():
            figures = measures(journal)
            kept = {key: figures[key] for key in ("total_return", "sharpe")}
            result[name]["by_cost"].append({"cost_bps": cost_bps, **kept})
    return play, journals, result


def _write(
    folder: RunFolder, result: words.Result, play: Play, journals: Mapping[str, Journal]
) -> None:
    try:
        write_sheets(folder.path, play, journals)
        write_report(folder.report, result, play, journals)
        folder.write_result(result)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from error
