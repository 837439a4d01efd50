"""All that the command line does, from Python. Keywords have the names of the flags.

Each function imports its work when it is called, so that a dry run need not wait for torch.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from html import escape
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sb3x.config.resolve import as_text, layer_of, resolve_config
from sb3x.config.resume import resumed_config
from sb3x.errors import InputError, each_notice_once, unknown
from sb3x.run.folder import ModelChoice, RunFolder
from sb3x.signatures import borrow

if TYPE_CHECKING:
    import pandas as pd

    from sb3x.check.env import Report
    from sb3x.experiments.jobs.plan import Request
    from sb3x.run.agent import Agent

PathLike = str | os.PathLike[str]
Algo = str | type
Env = str | Callable[..., Any]
Options = Mapping[str, Any]

_SETTINGS = (
    *("n_timesteps", "n_envs", "device", "env_kwargs", "hyperparams", "groups", "config"),
    *("callback", "log_writer", "init_from", "checkpoint_every", "keep_checkpoints"),
    *("imitate", "rule", "opponent"),
)
"""The keywords of `train` that `sweep` and `tune` take too."""
_SCORES = ("mean_return", "std_return", "timesteps", "train_seconds")


@each_notice_once()
def train(
    algo: Algo | None = None,
    env: Env | None = None,
    *,
    n_timesteps: float | None = None,
    n_envs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    env_kwargs: Options | None = None,
    hyperparams: Options | None = None,
    groups: Options | None = None,
    config: PathLike | Sequence[PathLike] = (),
    callback: Any = None,
    log_writer: Any = None,
    init_from: PathLike | None = None,
    imitate: Any = None,
    rule: str | Callable[..., Any] | None = None,
    opponent: Any = None,
    checkpoint_every: int | None = None,
    keep_checkpoints: int | None = None,
    run_dir: PathLike | None = None,
    resume: PathLike | None = None,
    dry_run: bool = False,
    progress_bar: bool = True,
) -> "Run | Any":
    """Train an agent into a run folder, and return the `Run`.

    What is not given comes from `config`, and then from the preset for the algorithm and the env.
    Python objects, such as a class from a notebook's cell, a DataFrame or a schedule, are pickled
    into the run folder. A notice at the start names any that cannot be.

    :param algo: a name from `sb3x list`, a class, `module:Class` or `file.py:Class`.
    :param env: an id, a class or any callable that makes the env, `module:name` or `file.py:name`.
    :param n_timesteps: the steps of the whole run, over all envs.
    :param n_envs: how many envs run side by side.
    :param seed: 0 by default. The same seed gives the same run.
    :param device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
    :param env_kwargs: the env's arguments.
    :param hyperparams: the algorithm's arguments, and run settings such as `policy`, `normalize`,
        `wrappers` and `eval_every`.
    :param groups: the algorithm of each competing group of a team, by the group's name.
    :param config: one or more YAML files: sb3x's own, XuanCe's or RL Zoo's. The later wins.
    :param callback: one or more SB3 callbacks, or classes or functions that make them.
    :param log_writer: one or more further logs: `stdout`, `json`, or a `KVWriter` or its class.
    :param init_from: a run whose best model gives the first weights and normalisation.
    :param imitate: a rule or recorded steps, as `sb3x.imitate` takes them, to copy first.
    :param rule: a function of an observation and its mask, or `file.py:name`, to score beside the
        agent; by default the one that it imitates. In a game, the agent is scored against it.
    :param opponent: who plays the other seats of a turn-based game: `self`, which is the default,
        `random`, a function like `rule`, a run, or a list from which each game draws one.
    :param checkpoint_every: the steps between checkpoints; by default there is one each minute.
    :param keep_checkpoints: how many of the newest to keep: 3 by default, and 0 writes none.
    :param run_dir: the run folder, which must be new or empty; by default a new one under `runs/`.
    :param resume: a run to go on with, to its end or to a larger `n_timesteps`.
    :param dry_run: train nothing, and return the resolved config as a dict.
    :param progress_bar: whether to show progress on standard error.
    """
    flags = _settings(locals(), "algo", "env", "seed")
    if resume is None:
        resolved = resolve_config(_paths(config), flags, dry_run)
    elif config or run_dir or groups:
        raise InputError(
            "--resume goes on in the run's own folder, with its own config, so it takes no "
            "--config, --groups or --run-dir."
        )
    else:
        resolved = resumed_config(Path(resume), flags)
    if dry_run:
        return resolved.model_dump()

    from sb3x.run.train import TrainingRun

    folder = resume or run_dir
    training = TrainingRun(resolved, Path(folder) if folder else None, resume=resume is not None)
    training.train(progress_bar=progress_bar)
    return Run(training.folder.path)


class Run:
    """A run folder. In Jupyter it shows as its report.

    :param path: a run folder or one of its checkpoints. For `evaluate` and `export`, which then
        need `env`, it may also be a zip from `model.save`; and for `backtest` and `orders`, a
        sweep's folder.
    """

    def __init__(self, path: PathLike) -> None:
        self._folder = RunFolder(path)
        self.path = self._folder.path
        """The folder, or the zip."""
        if not self.path.exists():
            self._folder.read_config()  # It says what is missing.

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, as in `config.yaml`."""
        return self._folder.read_config().model_dump()

    @property
    def result(self) -> dict[str, Any]:
        """`result.json`: the best model's scores. It is empty until the run has finished."""
        return self._folder.read_result()

    @property
    def progress(self) -> "pd.DataFrame":
        """`progress.csv`: a row for each time that the run logged."""
        return self._folder.read_progress()

    @cached_property
    def agent(self) -> "Agent":
        """The best model, as `sb3x.load` gives it."""
        from sb3x.run.stored import load

        return load(self.path)

    @each_notice_once()
    def evaluate(
        self,
        *,
        model: ModelChoice = "best",
        episodes: int | None = None,
        seed: int | None = None,
        env_kwargs: Options | None = None,
        video: PathLike | None = None,
        watch: bool = False,
        rule: str | Callable[..., Any] | None = None,
        best_of: int | None = None,
        opponent: Any = None,
        env: Env | None = None,
        algo: Algo | None = None,
    ) -> dict[str, Any]:
        """Score a model, by default on the episodes that the run's result is from.

        :param model: `best` or `last`.
        :param episodes: how many to play; by default as in training.
        :param seed: that of the episodes; by default the run's.
        :param env_kwargs: the env's arguments, over those of the run.
        :param video: an .mp4 or a .gif file in which to record the episodes.
        :param watch: show the episodes in a window, one at a time, at the env's own pace.
        :param rule: a function of an observation and its mask, or `file.py:name`, to score on the
            same episodes; by default the run's.
        :param best_of: play each instance this many times, first greedily and then by sampling,
            and keep the best. The result then has each one's `returns` and `actions`.
        :param opponent: in a turn-based game, one as for `train`, or a model. By default the agent
            meets each of the run's fixed opponents.
        :param env: an env in place of the run's. A plain zip needs one.
        :param algo: the class that loads the model; by default the one that saved it.
        """
        from sb3x.run.evaluate import evaluate_run

        if best_of is not None and video is not None:
            raise InputError("--video films one try of each episode, so it takes no --best-of.")
        if opponent is not None and rule is not None:
            raise InputError("In a game --rule is an opponent too. Give one of the two.")
        tries = None if best_of is None else _count("best_of", best_of)
        names, kwargs = layer_of(env=env, algo=algo, rule=rule), _exact(env_kwargs)
        show: Any = "window" if watch else None
        return evaluate_run(
            self.path, model, episodes, seed, kwargs, video, tries, opponent, show, **names
        )

    @each_notice_once()
    def backtest(
        self,
        *,
        model: ModelChoice = "best",
        split: str | None = None,
        prices: "PathLike | pd.DataFrame | None" = None,
        env_kwargs: Options | None = None,
        benchmark: "PathLike | pd.DataFrame | pd.Series | None" = None,
        walk_forward: int | None = None,
        trials: int | None = None,
        out: PathLike | None = None,
    ) -> dict[str, dict[str, Any]]:
        """Test a portfolio agent, or a sweep's seeds, against simple strategies after costs.

        :param model: `best` or `last`.
        :param split: `train`, `validation`, `test` or `all`, by the run's dates. The default,
            `test`, is every row after validation.
        :param prices: other prices, matched to the run's assets by name.
        :param env_kwargs: the env's arguments, over those of the run.
        :param benchmark: an index's closes, for alpha, beta and the tracking error.
        :param walk_forward: cut the period into this many parts, and train a new model on the
            days before each.
        :param trials: how many runs you tried in all, for the deflated Sharpe ratio; by default
            those of the sweep.
        :param out: the folder for the page and the tables; by default `backtest/` in the run's.
        """
        from sb3x.backtest.run import backtest_run

        env_kwargs, trials = _with_prices(env_kwargs, prices), _count("trials", trials)
        folder = Path(out) if out else None
        return backtest_run(
            self.path, model, split, env_kwargs, walk_forward, benchmark, trials, folder
        )

    @each_notice_once()
    def orders(
        self,
        *,
        prices: "PathLike | pd.DataFrame",
        cash: float,
        holdings: "PathLike | Mapping[str, float] | pd.Series | None" = None,
        fractional: bool = False,
        model: ModelChoice = "best",
        env_kwargs: Options | None = None,
    ) -> dict[str, Any]:
        """What a portfolio agent, or a sweep's seeds together, would trade from your holdings.

        Returns the `date`, the `orders`, the `cash_after` them and their fees, and the `wealth`.

        :param prices: closes up to today, with 250 rows or more before it.
        :param cash: the money that you hold, in the currency of the prices.
        :param holdings: your shares of each asset: a broker's export, a typed list or a mapping.
        :param fractional: give fractions of shares.
        :param model: `best` or `last`.
        :param env_kwargs: the env's arguments, over those of the run, such as today's `features`.
        """
        from sb3x.backtest.orders import orders_for

        holdings = {} if holdings is None else holdings
        return orders_for(
            self.path, model, holdings, cash, _with_prices(env_kwargs, prices), fractional
        )

    @each_notice_once()
    def export(
        self,
        *,
        model: ModelChoice = "best",
        output: PathLike | None = None,
        observations: int = 1000,
        env_kwargs: Options | None = None,
        env: Env | None = None,
        algo: Algo | None = None,
    ) -> Path:
        """Write the policy as ONNX once it has proved to act alike, and return the file's path.

        A .json file beside it describes its inputs and outputs, and the check.

        :param model: `best` or `last`.
        :param output: an .onnx file or a folder; by default `policy.onnx` in the run folder.
        :param observations: how many to check it on.
        :param env_kwargs: the env's arguments for the check, over those of the run.
        :param env: an env in place of the run's. A plain zip needs one.
        :param algo: the class that loads the model; by default the one that saved it.
        """
        from sb3x.export.write import export_run

        names = layer_of(env=env, algo=algo)
        return export_run(self.path, model, output, observations, _exact(env_kwargs), **names)

    def play(
        self,
        *,
        model: ModelChoice = "best",
        seat: str | int | None = None,
        seed: int | None = None,
        env_kwargs: Options | None = None,
    ) -> str | None:
        """Play a turn-based game against the agent, by typing your moves.

        Returns your `win`, `draw` or `loss`, or None if you left the game.

        :param model: `best` or `last`.
        :param seat: yours, by its name or its number from 0; by default the first.
        :param seed: that of the game's chance; by default a new one.
        :param env_kwargs: the env's arguments, over those of the run.
        """
        from sb3x.play.console import play_run

        return play_run(self.path, model, seat, seed, _exact(env_kwargs))

    def resume(self, **settings: Any) -> Self:
        """Go on from the newest checkpoint, as if the run had never stopped.

        :param settings: keywords of `train`, such as a larger `n_timesteps`.
        """
        vars(self).pop("agent", None)
        train(resume=self.path, **settings)
        return self

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _repr_html_(self) -> str | None:
        if not self._folder.report.is_file():
            return None
        # In a frame, so that its styles stay out of the notebook.
        page = escape(self._folder.report.read_text(encoding="utf-8"))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 44rem; border: 0"></iframe>'


def check_env(env: Any, *, env_kwargs: Options | None = None) -> "Report":
    """Look for faults in an env, and say how it would be trained.

    The report has `facts`, `notes` and `faults`, and prints as a table.

    :param env: as for `train`, or an env that is made already, which is closed afterwards.
    :param env_kwargs: the env's arguments.
    """
    from sb3x.check.env import check_env

    is_made = hasattr(env, "step") and not isinstance(env, type)
    return check_env(as_text((lambda: env) if is_made else env, "env"), _exact(env_kwargs))


@each_notice_once()
@borrow(train, _SETTINGS)
def sweep(
    algo: Algo | Sequence[Algo] | None = None,
    env: Env | Sequence[Env] | None = None,
    *,
    seeds: Iterable[int] = (),
    grid: Options | PathLike | Sequence[str] | None = None,
    run_dir: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    files: PathLike | Sequence[PathLike] = (),
    dry_run: bool = False,
    **settings: Any,
) -> "pd.DataFrame":
    """Train every algorithm on every env, with every setting and seed, several at once.

    The same call again skips the jobs that have finished. A job writes checkpoints only if asked.
    Returns a row for each job, with its `state`, its `run` folder and its scores or its `error`.
    The table's `attrs` hold what `sb3x sweep --json` prints.

    :param algo: one or more, each as for `train`.
    :param env: one or more, each as for `train`.
    :param seeds: such as `range(5)`.
    :param grid: the values of each setting to vary, such as `{"learning_rate": [1e-3, 3e-4],
        "env_kwargs.cost_bps": [0, 10]}`, or a YAML file of them.
    :param run_dir: the folder for all the runs; `runs/sweep` by default.
    :param workers: how many runs go at once; by default one for each core.
    :param scheduler: the address of your own Dask cluster, or its scheduler file.
    :param files: files or folders that the runs read, where sb3x does not find them by itself.
    :param dry_run: run nothing, and return the jobs.
    """
    from sb3x.experiments.jobs.store import Store
    from sb3x.experiments.settings import read_pairs
    from sb3x.experiments.sweep import plan_sweep, sweep

    request = _request(settings, seeds, files, dry_run, workers, scheduler)
    algos = [layer_of(algo=each)["algo"] for each in _several(algo)]
    envs = [layer_of(env=each)["env"] for each in _several(env)]
    jobs = plan_sweep(request, algos, envs, read_pairs(_several(grid), "--grid"))
    outcome = sweep(request, jobs, Store(Path(run_dir or "runs/sweep")))
    rows = (
        {**job, **{name: job.get("result", {}).get(name) for name in _SCORES}}
        for job in outcome["jobs"]
    )
    return _table(rows, outcome).drop(columns=["name", "result"], errors="ignore")


@each_notice_once()
@borrow(train, _SETTINGS)
def tune(
    algo: Algo | None = None,
    env: Env | None = None,
    *,
    search: Options | PathLike | Sequence[str] | None = None,
    trials: int = 50,
    seeds: Iterable[int] = (),
    run_dir: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    files: PathLike | Sequence[PathLike] = (),
    dry_run: bool = False,
    **settings: Any,
) -> "pd.DataFrame":
    """Search for the best settings with Optuna, and write them to `best.yaml`.

    The same call again, with more trials, goes on. Returns a row for each trial, the best first,
    with its `state`, `score` and settings. The table's `attrs` hold what `sb3x tune --json` prints:
    `attrs["config"]` is the file to give to `train`.

    :param algo: as for `train`.
    :param env: as for `train`.
    :param search: for each setting a list of choices, `"LOW..HIGH"` or `"log:LOW..HIGH"`; or a
        YAML file of those. By default it is a space around the preset.
    :param trials: how many the study is to have in all.
    :param seeds: a trial's score is its mean over these.
    :param run_dir: the study's folder; `runs/tune_ALGO_ENV` by default.
    :param workers: how many trials go at once; by default one for each core.
    :param scheduler: the address of your own Dask cluster, or its scheduler file.
    :param files: files or folders that the runs read, where sb3x does not find them by itself.
    :param dry_run: run nothing, and return the space.
    """
    from sb3x.experiments.jobs.store import Store
    from sb3x.experiments.settings import read_pairs
    from sb3x.experiments.tune.search import Search

    trials = _count("trials", settings.pop("n_trials", trials))
    request = _request(settings, seeds, files, dry_run, workers, scheduler)
    plan = Search(request, layer_of(algo=algo, env=env), read_pairs(_several(search), "--search"))
    folder = Store(Path(run_dir or f"runs/tune_{plan.base.short_name}")).path
    if dry_run:
        space = {name: str(values) for name, values in plan.space.items()}
        return _table(({"setting": name, "values": text} for name, text in space.items()), space)
    summary = plan.run(trials, folder)
    rows = (trial | trial["settings"] for trial in summary["trials"])
    return _table(rows, summary).drop(columns="settings")


def compare(
    *runs: PathLike | Iterable[PathLike],
    model: ModelChoice = "best",
    output: PathLike | None = None,
) -> "pd.DataFrame":
    """Compare runs over their seeds.

    Returns a row for each env, algorithm and setting, with the `scores` of its seeds, their `mean`,
    their interquartile mean (`iqm`) and its 95% `interval`. The table's `attrs` hold what
    `sb3x compare --json` prints. Runs of one turn-based game also play a round robin.

    :param runs: each a run, a folder of them, a list of those, or a sweep's table.
    :param model: `best` or `last`.
    :param output: an .html file to write, with the tables and the learning curves.
    """
    from sb3x.experiments.compare import compare

    paths = (path for each in runs for path in _paths(getattr(each, "run", each)))
    comparison = compare(paths, model, Path(output).expanduser() if output else None)
    return _table(comparison["groups"], comparison)


def _request(
    settings: dict[str, Any],
    seeds: Any,
    files: Any,
    dry_run: bool,
    workers: int | None,
    scheduler: str | None,
) -> "Request":
    from sb3x.experiments.jobs.plan import Request

    seeds = [as_text(each, "seed") for each in _several(settings.pop("seed", seeds))]
    for name in settings.keys() - _SETTINGS:
        raise unknown("keyword", name, _SETTINGS)
    config, flags = _paths(settings.get("config")), _settings(settings)
    workers = _count("workers", workers)
    has_checkpoints = "keep_checkpoints" in flags
    return Request(
        config, flags, seeds, _paths(files), has_checkpoints, dry_run, workers, scheduler
    )


def _count(name: str, value: Any) -> Any:
    if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
        raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return value


def _table(rows: Iterable[dict[str, Any]], whole: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(rows)
    table.attrs.update(whole)
    return table


def _settings(given: Options, *more: str) -> dict[str, Any]:
    """The config's top layer."""
    names = (name for name in (*_SETTINGS, *more) if name != "config")
    keys = {"callback": "callbacks", "log_writer": "log_writers"}
    return layer_of(**{keys.get(name, name): given.get(name) for name in names})


def _exact(env_kwargs: Options | None) -> dict[str, Any]:
    return as_text(dict(env_kwargs or {}), "env_kwargs")


def _with_prices(env_kwargs: Options | None, prices: Any) -> dict[str, Any]:
    if prices is None:
        return _exact(env_kwargs)
    if "prices" in (env_kwargs or {}):
        raise InputError("The prices are given twice: by --prices and in --env-kwargs.")
    return _exact({**(env_kwargs or {}), "prices": prices})


def _several(value: Any) -> list[Any]:
    is_one = isinstance(value, str | os.PathLike | type | Mapping) or not hasattr(value, "__iter__")
    return [] if value is None else [value] if is_one else list(value)


def _paths(value: Any) -> list[Path]:
    return [Path(each).expanduser() for each in _several(value)]
