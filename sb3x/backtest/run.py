"""A back-test, from a run folder to its files."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from stable_baselines3.common.type_aliases import PolicyPredictor
from stable_baselines3.common.utils import set_random_seed

from sb3x.backtest import summary
from sb3x.backtest.baselines import baselines
from sb3x.backtest.cautions import cautions
from sb3x.backtest.edge import edge
from sb3x.backtest.ledger import write_tables
from sb3x.backtest.measures import measures
from sb3x.backtest.period import Seen, overlap, seen_by
from sb3x.backtest.report import write_report
from sb3x.backtest.simulation import Episode, Simulation
from sb3x.backtest.walk_forward import retrain
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.targets import follow
from sb3x.errors import InputError, listed
from sb3x.run.agent import Agent
from sb3x.run.build import threads_for
from sb3x.run.folder import ModelChoice, RunFolder
from sb3x.run.stored import open_model

_COST_LEVELS = (0.0, 5.0, 10.0, 25.0, 50.0)


def backtest_run(
    run: str | os.PathLike[str],
    model: ModelChoice = "best",
    split: str | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    walk_forward: int | None = None,
    all_assets: bool = False,
) -> dict[str, dict[str, Any]]:
    """Each strategy's figures by its name. The agent's also say what was tested, and how."""
    folder = RunFolder(run)
    folder.read_config()  # A plain zip has no splits.
    config, agent, _ = open_model(run, model)
    if agent.item_names is None:
        raise InputError(
            f"Only a portfolio run can be back-tested, and {folder.path} trained on {config.env}. "
            "Use `sb3x evaluate`."
        )
    seen = seen_by(folder, config)
    # Models that are trained anew can take the assets as they come.
    assets = None if all_assets or walk_forward is not None else agent.item_names
    simulation = Simulation(config, env_kwargs or {}, split, seen, assets, agent.is_resizable)
    with closing(simulation), threads_for(simulation.venv):
        player: PolicyPredictor = agent
        folds: list[dict[str, str]] = []
        if walk_forward is None:
            _require_fit(agent, simulation, seen, config.env)
        else:
            player, folds = retrain(simulation, config, walk_forward, model, folder)
        episode, journals, result = _compare(player, simulation, config.seed)

    dates = episode.journal.dates
    result["agent"] |= {
        **{name: getattr(config, name) for name in ("algo", "env", "seed")},
        "model": model,
        "split": simulation.split,
        "start": format_date(dates[0]),
        "end": format_date(dates[-1]),
        "rows": len(dates),
        "cost_bps": simulation.rules.cost_bps,
        "illegal_actions": episode.illegal_actions,
        "overlap": {"train": 0, "validation": 0} if folds else overlap(dates, seen),
        "walk_forward": folds,
        "edge": edge(episode.journal, journals["equal_weight"]),
    }
    result["agent"]["verdict"] = summary.verdict(result["agent"]["edge"])
    result["agent"]["cautions"] = list(
        cautions(result["agent"], simulation, episode, {} if folds else seen)
    )
    _write(RunFolder(folder.backtest), result, episode, journals)
    return result


def _require_fit(agent: Agent, simulation: Simulation, seen: Seen, env: str) -> None:
    given = list(simulation.market.feature_names)
    if (trained_on := seen.get("features", given)) != given:
        raise InputError(
            f"The model was trained on the features [{listed(trained_on)}], but these are "
            f"[{listed(given)}]."
        )
    if simulation.market.assets != agent.item_names and not agent.is_resizable:
        raise InputError(
            f"This model trades only the assets that it was trained on, which {env} does not have "
            "in their order. Pass --prices, without --all-assets."
        )
    agent.require_fit(simulation.venv, env)


def _compare(
    player: PolicyPredictor, simulation: Simulation, seed: int
) -> tuple[Episode, dict[str, Journal], dict[str, dict[str, Any]]]:
    """The agent's episode and every journal at the run's cost, and the figures at each cost."""
    strategies = baselines(simulation.market, simulation.days)

    def at_cost(cost_bps: float) -> tuple[Episode, dict[str, Journal]]:
        set_random_seed(seed)  # For an agent that draws its actions.
        episode, rules = (
            simulation.play(player, cost_bps),
            replace(simulation.rules, cost_bps=cost_bps),
        )
        followed = {
            name: follow(strategy, simulation.market, rules, simulation.days)
            for name, strategy in strategies.items()
        }
        return episode, {"agent": episode.journal, **followed}

    episode, journals = at_cost(simulation.rules.cost_bps)
    result: dict[str, dict[str, Any]] = {
        name: {**measures(journal), "by_cost": []} for name, journal in journals.items()
    }
    for cost_bps in sorted({*_COST_LEVELS, simulation.rules.cost_bps}):
        replayed = journals if cost_bps == simulation.rules.cost_bps else at_cost(cost_bps)[1]
        for name, journal in replayed.items():
            figures = measures(journal)
            kept = {key: figures[key] for key in ("total_return", "sharpe")}
            result[name]["by_cost"].append({"cost_bps": cost_bps, **kept})
    return episode, journals, result


def _write(
    folder: RunFolder, result: summary.Result, episode: Episode, journals: Mapping[str, Journal]
) -> None:
    try:
        write_tables(folder.path, episode, journals)
        write_report(folder.report, result, episode, journals)
        folder.write_result(result)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from error
