"""What to search: the user's own ranges and choices, or the default ones of an algorithm."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sb3x.config.fields import linear_ends
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError
from sb3x.experiments import settings
from sb3x.user_code import REFERENCE

if TYPE_CHECKING:
    from optuna import Trial

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"(log:)?\s*({_NUMBER})\s*\.\.\s*({_NUMBER})")
# Each of these changes what a trial is scored on, or how it is weighed against the others.
_FIXED = re.compile(
    r"eval_\w+|env_kwargs\.(split|prices|validation_start|test_start|start_date|end_date)"
)


@dataclass(frozen=True)
class Range:
    """Of whole numbers, if its ends are."""

    low: float
    high: float
    is_log: bool = False

    @property
    def examples(self) -> list[Any]:
        return [self.low, self.high]

    def draw(self, trial: "Trial", name: str) -> Any:
        if isinstance(self.low, int):
            return trial.suggest_int(name, self.low, int(self.high), log=self.is_log)
        return trial.suggest_float(name, self.low, self.high, log=self.is_log)

    def __str__(self) -> str:
        return f"{'log:' if self.is_log else ''}{self.low!r}..{self.high!r}"


@dataclass(frozen=True)
class Choice:
    examples: list[Any]

    def draw(self, trial: "Trial", name: str) -> Any:
        # As text, because a study cannot store a list such as a net_arch.
        by_text = {settings.spell(value): value for value in self.examples}
        return by_text[trial.suggest_categorical(name, list(by_text))]

    def __str__(self) -> str:
        return settings.spell(self.examples)


Space = dict[str, Range | Choice]


def read_space(given: Mapping[str, Any], resolve: Callable[[dict[str, Any]], RunConfig]) -> Space:
    """`resolve` shows whether a setting takes fractions, as `gamma=0..1` does."""
    space: Space = {}
    for key, text in given.items():
        source = f"--search {key}"
        if _FIXED.fullmatch(key):
            raise InputError(f"{source}: trials could not be compared if {key} varied.")
        if match := _RANGE.fullmatch(str(text)):
            low, high, is_log = float(match[2]), float(match[3]), bool(match[1])
            if not (0 if is_log else -math.inf) < low < high < math.inf:
                raise InputError(f"{source}: a range must rise{', from above 0' * is_log}.")
            if low.is_integer() and high.is_integer() and "." not in match[2] + match[3]:
                stored = settings.flatten(resolve({key: int(high)})).get(key)
                low, high = (low, high) if isinstance(stored, float) else (int(low), int(high))
            space[key] = Range(low, high, is_log)
        elif len(values := settings.as_list(text, source)) > 1:
            space[key] = Choice(values)
        else:
            raise InputError(
                f"{source} takes LOW..HIGH, log:LOW..HIGH or two or more values, not {text!r}."
            )
    return space


def default_space(config: RunConfig) -> Space:
    """Around the config's own values, whose scale suits the env."""
    own = config.hyperparams
    rates = [name for name in own if name.endswith("learning_rate") and own[name] is not None]
    rates = [name for name in rates if not REFERENCE.fullmatch(str(own[name]))]  # A function.
    if len(rates) == 3:
        rates.remove("learning_rate")  # The actor and the critic each have their own.
    space: Space = {name: _tenfold(own[name]) for name in rates}
    if "buffer_size" in own:
        space |= _for_replay(own)
    elif "n_steps" in own:
        space |= _for_rollouts(own)
    elif "n_delta" in own:
        space |= {"delta_std": _tenfold(own["delta_std"])}
        space |= {} if own["n_top"] else {"n_delta": _twofold(own["n_delta"])}
    space |= {
        "gamma": Choice(sorted({0.9, 0.95, 0.98, 0.99, 0.995, own.get("gamma", 0.99)})),
        "batch_size": _twofold(own.get("batch_size") or 2),
    }
    # A setting that is off, or that the algorithm lacks, is left so.
    return {name: values for name, values in space.items() if own.get(name) is not None}


def _for_rollouts(own: Mapping[str, Any]) -> Space:
    space: Space = {
        "n_steps": _twofold(own["n_steps"]),
        "gae_lambda": Range(0.8, 1.0),
        "ent_coef": Range(1e-5, 0.05, is_log=True),
        "clip_range": Range(0.1, 0.4),
    }
    if own.get("clip_range"):  # Nothing else holds many epochs near the policy that played.
        space["n_epochs"] = _twofold(own["n_epochs"], least=1)
    if "cg_damping" in own:
        space["target_kl"] = _tenfold(own["target_kl"])
    return space


def _for_replay(own: Mapping[str, Any]) -> Space:
    space: Space = {"n_steps": Choice([1, 3, 5]), "noise_std": Range(0.05, 0.5)}
    if own.get("tau", 1) < 1:
        space["tau"] = Range(_rounded(own["tau"] / 5), min(_rounded(own["tau"] * 5), 1.0), True)
    elif interval := own.get("target_update_interval"):
        space["target_update_interval"] = Range(max(interval // 4, 1), interval * 4, is_log=True)
    if own.get("exploration_initial_eps"):
        space["exploration_fraction"] = Range(0.05, 0.5)
        space["exploration_final_eps"] = Range(0.01, 0.1, is_log=True)
    if own.get("noisy"):
        space["noisy_std"] = Range(0.1, 0.7)
    return space


def _tenfold(value: Any) -> Range:
    """Of constant values, around where a schedule starts."""
    start, _ = linear_ends(value) or (value, value)
    return Range(_rounded(start / 10), _rounded(start * 10), is_log=True)


def _twofold(count: int, least: int = 2) -> Choice:
    return Choice(sorted({max(count // 2, least), count, count * 2}))


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
