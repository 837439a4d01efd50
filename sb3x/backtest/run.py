"""A back-test, from a run's folder or a sweep's to its files."""

from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.type_aliases import PolicyPredictor
from stable_baselines3.common.utils import set_random_seed

from sb3x.backtest import summary
from sb3x.backtest.baselines import baselines
from sb3x.backtest.benchmark import IndexSource, as_strategy, read_index
from sb3x.backtest.cautions import cautions
from sb3x.backtest.deflation import deflated_sharpe
from sb3x.backtest.edge import edge
from sb3x.backtest.ensemble import Ensemble, open_ensemble
from sb3x.backtest.ledger import write_tables
from sb3x.backtest.limits import limits
from sb3x.backtest.measures import against, measures
from sb3x.backtest.period import overlap
from sb3x.backtest.report import write_report
from sb3x.backtest.simulation import Episode, Simulation, at_cost, notices_into
from sb3x.backtest.tear_sheet import fold_figures
from sb3x.backtest.walk_forward import retrain
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.targets import follow
from sb3x.errors import InputError
from sb3x.files import is_scratch
from sb3x.run.build import threads_for
from sb3x.run.folder import ModelChoice, RunFolder

_COST_LEVELS = (0.0, 5.0, 10.0, 25.0, 50.0)

_Journals = dict[str, Journal]


def backtest_run(
    run: Path,
    model: ModelChoice,
    split: str | None,
    env_kwargs: Mapping[str, Any],
    walk_forward: int | None,
    benchmark: IndexSource | None,
    trials: int | None,
    out: Path | None,
) -> dict[str, dict[str, Any]]:
    """Each strategy's figures by its name. The agent's also say what was tested, and how."""
    notes: list[str] = []
    with notices_into(notes):
        ensemble = open_ensemble(run, model)
    if ensemble.trials and walk_forward is not None:
        raise InputError("--walk-forward takes one run, and not a sweep.")
    config, folder = ensemble.first.config, _output_folder(run, out)
    simulation = Simulation(ensemble.first, env_kwargs, split, matches_assets=walk_forward is None)
    simulation.notes[:0] = notes
    with closing(simulation), threads_for(simulation.venv):
        dates = simulation.market.dates[simulation.days.start : simulation.days.stop]
        with notices_into(simulation.notes):
            index = None if benchmark is None else read_index(benchmark, dates)
        player: PolicyPredictor = ensemble
        folds: list[dict[str, Any]] = []
        if walk_forward is not None:
            player, folds = retrain(simulation, config, walk_forward, model, folder.path)
        episode, journals, by_cost = _beside_baselines(player, simulation, config.seed)
        runs = _each_alone(ensemble, env_kwargs, split, simulation)

    journals = {"agent": episode.journal, **runs, **journals}
    if index is not None:
        journals["benchmark"] = as_strategy(index, journals["cash"])
    result = _figures(journals, by_cost)
    if runs or trials:
        excess = {
            name: journals[name].returns - journals[name].interest for name in ("agent", *runs)
        }
        result["agent"]["trials"] = trials = max(trials or 0, len(runs))
        for name, returns in excess.items():
            result[name]["deflated_sharpe"] = deflated_sharpe(
                returns, [excess[n] for n in runs], trials
            )
    agent = result["agent"]
    agent |= {
        **{name: getattr(config, name) for name in ("algo", "env", "seed")},
        **({"members": [member.name for member in ensemble.members]} if runs else {}),
        "model": model,
        "split": simulation.split,
        "start": format_date(dates[0]),
        "end": format_date(dates[-1]),
        "rows": len(dates),
        "cost_bps": float(np.mean(simulation.rules.cost_bps)),
        "illegal_actions": episode.illegal_actions,
        "overlap": {"train": 0, "validation": 0} if folds else overlap(dates, simulation.seen),
        "walk_forward": [
            fold | fold_figures(journals, fold["start"], fold["end"]) for fold in folds
        ],
        "limits": limits(episode.journal),
        "edge": edge(episode.journal, journals["equal_weight"]),
    }
    agent["verdict"] = summary.verdict(agent["edge"])
    agent["cautions"] = list(cautions(agent, simulation, episode, {} if folds else simulation.seen))
    result = {"ensemble": agent, **result} if runs else result
    _write(folder, result, episode, journals)
    return result


def _beside_baselines(
    player: PolicyPredictor, simulation: Simulation, seed: int
) -> tuple[Episode, _Journals, dict[float, _Journals]]:
    """The agent's episode and the baselines at the run's costs, and all of them at each level."""
    market, days = simulation.market, simulation.days
    strategies = baselines(market, days)

    def play_all(cost_bps: float | None) -> tuple[Episode, _Journals]:
        set_random_seed(seed)  # For an agent that draws its actions.
        episode, rules = simulation.play(player, cost_bps), at_cost(simulation.rules, cost_bps)
        followed = {name: follow(each, market, rules, days) for name, each in strategies.items()}
        return episode, {"agent": episode.journal, **followed}

    episode, journals = play_all(None)
    own = simulation.rules.cost_bps
    by_cost = {own: journals} if isinstance(own, float) else {}
    by_cost |= {level: play_all(level)[1] for level in _COST_LEVELS if level not in by_cost}
    return episode, journals, dict(sorted(by_cost.items()))


def _each_alone(
    ensemble: Ensemble, env_kwargs: Mapping[str, Any], split: str | None, together: Simulation
) -> _Journals:
    """Each run of a sweep, in its own env."""
    journals = {}
    dates = together.market.dates[together.days.start : together.days.stop]
    for member in ensemble.trials:
        with closing(Simulation(member, env_kwargs, split)) as simulation:
            set_random_seed(member.config.seed)
            journal = simulation.play(member.agent).journal
        if journal.dates == dates:
            journals[member.name] = journal
        else:
            together.notes.append(f"{member.folder.path} is tested on other days, and is left out.")
    return journals


def _figures(journals: _Journals, by_cost: Mapping[float, _Journals]) -> dict[str, dict[str, Any]]:
    result: dict[str, dict[str, Any]] = {}
    for name, journal in journals.items():
        relative = against(journal, journals["benchmark"]) if "benchmark" in journals else {}
        levels = {level: measures(each[name]) for level, each in by_cost.items() if name in each}
        replayed = [
            {"cost_bps": level, "total_return": each["total_return"], "sharpe": each["sharpe"]}
            for level, each in levels.items()
        ]
        result[name] = {**measures(journal), **relative, "by_cost": replayed}
    return result


def _output_folder(run: Path, out: Path | None) -> RunFolder:
    if out is None:
        return RunFolder(RunFolder(run).backtest)
    folder = RunFolder(out)
    with suppress(FileNotFoundError):
        is_empty = not folder.path.is_file() and all(map(is_scratch, folder.path.iterdir()))
        if not (is_empty or (folder.path / "wealth.csv").is_file()):
            raise InputError(f"{out} holds something other than a back-test. Choose another --out.")
    return folder


def _write(
    folder: RunFolder, result: summary.Result, episode: Episode, journals: _Journals
) -> None:
    try:
        write_tables(folder.path, episode, journals)
        write_report(folder.report, result, episode, journals)
        folder.write_result(result)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from error
