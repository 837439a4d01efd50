"""Other libraries' configs, as sb3x runs them.

python benchmarks/configs.py read FOLDER    each XuanCe config passes a dry run, and reads back
python benchmarks/configs.py run FOLDER     each trains, saves, loads and is evaluated, cut short
python benchmarks/configs.py learn FOLDER   six of them run in full, and unchanged
python benchmarks/configs.py zoo FOLDER     each entry in rl-zoo3's hyperparams folder translates

XuanCe's configs are FOLDER/<algorithm>/<env>.yaml.
"""

import argparse
import io
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from common import print_header, print_row

from sb3x.config import yaml_text
from sb3x.config.env_names import PLACEHOLDER
from sb3x.config.resolve import resolve_config
from sb3x.config.run_config import RunConfig
from sb3x.envs.starcraft.maps import lacking
from sb3x.errors import InputError
from sb3x.extras import MissingPackageError

PASSED, FAILED = "passed", "FAILED"
OWN_ENV = f"{Path(__file__).parents[1]}/envs/foragers.py:Foragers"
ZOO_ALGORITHMS = ("ppo", "a2c", "dqn", "qrdqn", "sac", "td3", "ddpg")
TARGETS = {
    **{f"{algo}/CartPole-v1": 475 for algo in ("dqn", "c51dqn", "ppo", "ppg")},
    "sac/Pendulum-v1": -285,
    "td3/Pendulum-v1": -316,
}

SHORT_EPISODE = 8
# As many evaluation episodes as envs, so that SMAX compiles for one batch size.
SHORT_RUN = {"n_envs": 2, "n_timesteps": 64, "eval_episodes": 2, "eval_max_steps": SHORT_EPISODE}
SHORT_REPLAY = {"buffer_size": 500, "learning_starts": 32, "batch_size": 4}

Case = tuple[str, Callable[[Path], None]]


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def reads_back(file: Path, flags: dict[str, Any], scratch: Path) -> None:
    printed = resolve_config([file], flags, dry_run=True).to_yaml()
    (scratch / "printed.yaml").write_text(printed)
    again = resolve_config([scratch / "printed.yaml"], {}, dry_run=True).to_yaml()
    require(again == printed, "the printed config does not read back to itself")


def cut_short(config: RunConfig) -> dict[str, Any]:
    """Flags that shrink the budgets. Networks, losses and the envs' rules stay as they are."""
    flags: dict[str, Any] = {**SHORT_RUN, "eval_every": 10**9, "env_kwargs": {}}
    family, _, name = config.env.removesuffix("-v0").partition("/")
    if family == PLACEHOLDER:
        flags["env"] = OWN_ENV
    elif family == "SMAC":
        flags["env"] = "SMAClite" if lacking("SMAX", name) else "SMAX"
    # Some learners wait for episodes to end.
    limit = {"SMAC": "episode_limit", "Football": "episode_length"}.get(family)
    if limit or config.algo == "pg":
        flags["env_kwargs"][limit or "max_episode_steps"] = SHORT_EPISODE
    if "learning_starts" in config.hyperparams:
        flags["hyperparams"] = SHORT_REPLAY
    elif "n_steps" in config.hyperparams:
        flags["hyperparams"] = {"n_steps": 16, "n_epochs": min(config.hyperparams["n_epochs"], 2)}
    if config.hyperparams.get("recurrent") and "learning_starts" in config.hyperparams:
        flags["hyperparams"] = {**SHORT_REPLAY, "gradient_steps": 1}
    return flags


def weights_of(model: Any) -> list[Any]:
    return [parameter.detach().clone() for parameter in model.policy.parameters()]


def trains(file: Path, scratch: Path) -> None:
    import sb3x
    from sb3x.run.evaluate import evaluate_run
    from sb3x.run.train import TrainingRun

    flags = cut_short(resolve_config([file], {}, dry_run=True))
    training = TrainingRun(resolve_config([file], flags, dry_run=False), scratch / "run")
    first = weights_of(training.model)
    result = training.train()
    last, loaded = weights_of(training.model), weights_of(sb3x.load(scratch / "run", "last").model)
    is_changed = any(not a.equal(b) for a, b in zip(first, last, strict=True))
    require(is_changed or training.config.algo == "random", "no weight changed")
    require(all(weight.isfinite().all() for weight in last), "a weight is not finite")
    require(all(a.equal(b) for a, b in zip(last, loaded, strict=True)), "other weights were loaded")
    scores = evaluate_run(scratch / "run")
    require(abs(scores["mean_return"]) < float("inf"), "the return is not finite")
    require(result["illegal_actions"] + scores["illegal_actions"] == 0, "an action was illegal")


def xuance_files(folder: Path) -> dict[str, Path]:
    """By env, so that those which share a compiled simulator follow each other."""
    files = sorted(folder.glob("*/*.yaml"), key=lambda file: (file.name, file))
    return {f"{file.parent.name}/{file.stem}": file for file in files}


def zoo_cases(folder: Path) -> Iterator[Case]:
    stand_ins = {"atari": "BreakoutNoFrameskip-v4", "default": "FrozenLake-v1"}
    for algo in ZOO_ALGORITHMS:
        file = folder / f"{algo}.yml"
        for entry in yaml_text.read_mapping(file):
            flags = {"algo": algo, "env": stand_ins.get(entry, entry)}
            yield f"{algo}/{entry}", partial(reads_back, file, flags)


def outcome_of(check: Callable[[Path], None], excusable: type[Exception]) -> str:
    with tempfile.TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        try:
            check(Path(scratch))
        except excusable as error:
            return f"did not run: {error}"
        except Exception as error:
            return f"{FAILED}: {type(error).__name__}: {error}"
    return PASSED


def tally(cases: list[Case], excusable: type[Exception], record: Path | None) -> bool:
    """Prints each case as it ends, and then a count. Returns whether none failed."""
    done = set(record.read_text().splitlines()) if record and record.exists() else set()
    names_of = defaultdict(list)
    for name, check in cases:
        start = time.process_time()
        outcome = PASSED if name in done else outcome_of(check, excusable)
        names_of[outcome].append(name)
        if name not in done:
            print(f"{name}: {outcome} ({time.process_time() - start:.1f} s)", file=sys.stderr)
            if record and outcome == PASSED:
                with record.open("a") as file:
                    print(name, file=file)
    print_header("Configs", "Outcome", "Which")
    for outcome, names in names_of.items():
        print_row(len(names), outcome, "" if outcome == PASSED else ", ".join(names))
    return bool(cases) and not any(outcome.startswith(FAILED) for outcome in names_of)


def learn(files: dict[str, Path]) -> bool:
    """The run's best model, on 100 episodes that took no part in choosing it."""
    from sb3x.run.evaluate import evaluate_run
    from sb3x.run.train import TrainingRun

    print_header("Config", "Steps", "Return", "Target", "CPU seconds")
    met = []
    for name, file in files.items():
        with tempfile.TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
            start, config = time.process_time(), resolve_config([file], {}, dry_run=False)
            TrainingRun(config, Path(scratch)).train()
            score = evaluate_run(scratch, episodes=100, seed=config.seed + 1000)["mean_return"]
        seconds = round(time.process_time() - start)
        print_row(name, f"{config.n_timesteps:,}", f"{score:.0f}", TARGETS[name], seconds)
        met.append(score >= TARGETS[name])
    return bool(met) and all(met)


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("what", choices=("read", "run", "learn", "zoo"))
    add("folder", type=Path)
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="such as 'qmix/*' or '*/3m'")
    add("--record", type=Path, metavar="FILE", help="lists what has passed, which a rerun skips")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    def is_wanted(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in args.only)

    if args.what == "zoo":
        cases = [case for case in zoo_cases(args.folder) if is_wanted(case[0])]
        return tally(cases, InputError, args.record)
    files = {name: file for name, file in xuance_files(args.folder).items() if is_wanted(name)}
    if args.what == "learn":
        return learn({name: files[name] for name in TARGETS if name in files})
    check = trains if args.what == "run" else lambda file, scratch: reads_back(file, {}, scratch)
    cases = [(name, partial(check, file)) for name, file in files.items()]
    return tally(cases, MissingPackageError, args.record)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
