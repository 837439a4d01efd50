"""What `sb3x check` finds out about an env."""

import inspect
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import env_checker as gymnasium_checker
from stable_baselines3.common import env_checker as sb3_checker
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.check.play import OLD_API, Fault, RandomPlayer, require_current_api
from sb3x.config.algorithm import CHOICES
from sb3x.config.registry import find_algorithm, fitting_algorithms
from sb3x.envs.ids import is_pooled, is_vectorized
from sb3x.envs.team.parallel_api import is_pettingzoo
from sb3x.envs.team.spaces import Roster, is_team
from sb3x.envs.turns import players
from sb3x.envs.turns.env import SelfPlayEnv
from sb3x.envs.turns.game import Game
from sb3x.envs.turns.match import by_seat, play_match
from sb3x.errors import InputError
from sb3x.objects import plain_name
from sb3x.page import plain_table
from sb3x.run.build import fitting_policy, set_advice
from sb3x.run.env_source import EnvSource
from sb3x.user_code import blamed_on, describe_error
from sb3x.vec.adaptation import Adaptation, action_layout_of
from sb3x.vec.factory import Recipe
from sb3x.vec.first_lane import FirstLane
from sb3x.vec.mask_reader import MaskReader
from sb3x.wrappers.adapt import flatten_spaces
from sb3x.wrappers.flatten_action import FlattenAction
from sb3x.wrappers.nesting import leaves

# Advice from the checkers that is about how they are called here, or that sb3x makes needless.
_IDLE_ADVICE = re.compile(
    r"different from the unwrapped|observation space m\w+ value is -?inf|non-zero start"
    r"|For Box action spaces, we recommend"  # SB3's checker says the same.
    r"|observation (obs|action_mask) has an unconventional shape"  # A team's.
)
_GAMES_A_SEAT = 20
_LOG_DRESSING = re.compile(r"\x1b\[[\d;]*m|WARN: ")


@dataclass
class Report:
    """What a check found. It prints as a table.

    :param facts: the env's spaces, masks and speed, and the algorithms that fit it.
    :param notes: what may be meant, but is worth a look.
    :param faults: what would spoil or stop a run.
    """

    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        remarks = [["Note", note] for note in self.notes], [["FAULT", f] for f in self.faults]
        return plain_table([*map(list, self.facts.items()), *remarks[0], *remarks[1]])

    @contextmanager
    def collecting(self, prefix: str = "") -> Iterator[None]:
        """Turns the warnings in a block into notes, and an exception into a fault."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                yield
            except (Fault, InputError, AssertionError) as error:
                self.faults.append(prefix + _one_line(str(error) or describe_error(error)))
            except Exception as error:
                self.faults.append(prefix + _one_line(describe_error(error)))
        for note in (_one_line(warning.message) for warning in caught):
            if note not in self.notes and not _IDLE_ADVICE.search(note):
                self.notes.append(note)


def check_env(reference: str, env_kwargs: Mapping[str, Any]) -> Report:
    """An env that cannot be found or made is bad input. Whatever comes after that is a fault."""
    report = Report({"Env": plain_name(reference)})
    try:
        recipe = _find(reference, env_kwargs)
        env = _make(reference, recipe)
    except Fault as fault:
        report.faults.append(str(fault))
        return report
    with report.collecting(), closing(env), np.printoptions(threshold=12, edgeitems=2):
        report.facts["Observations"] = _one_line(env.observation_space)
        report.facts["Actions"] = _one_line(env.action_space)
        require_current_api(env)
        _describe_training(env, report)
        report.facts["Batched"] = _batching(reference, env, recipe)
        _play(env, report)
        if not report.faults:  # They stop at the first, and would only repeat it less plainly.
            _run_checkers(env, report)
        if isinstance(env.unwrapped, SelfPlayEnv) and not report.faults:
            _describe_game(env.unwrapped.game, report)
    if "Policy" in report.facts:  # SB3's checker would have its tables flattened.
        report.notes = [note for note in report.notes if "unconventional shape" not in note]
    return report


def _find(reference: str, env_kwargs: Mapping[str, Any]) -> Recipe:
    try:
        return EnvSource(reference).recipe(env_kwargs, seed=0)
    except InputError as error:
        if isinstance(cause := error.__cause__, ModuleNotFoundError) and cause.name == "gym":
            raise Fault(f"{OLD_API}: it imports gym. Import gymnasium in its place.") from error
        raise


def _make(reference: str, recipe: Recipe) -> gym.Env:
    env: Any = recipe.creator
    if (
        not inspect.isclass(env)
        or issubclass(env, gym.Env | gym.vector.VectorEnv)
        or is_pettingzoo(env)
    ):
        with blamed_on(reference):
            if isinstance(recipe.source, EnvSpec):  # The checkers come later, to be heard in turn.
                recipe.env_kwargs["disable_env_checker"] = True
                env = recipe.make_bare()
            else:
                env = recipe.make_own()
    if isinstance(env, gym.Env):
        return env
    if hasattr(env, "reset") and hasattr(env, "step"):
        raise Fault(f"{OLD_API}: the env does not derive from gymnasium.Env.")
    raise InputError(f"{reference} does not give a gymnasium env.")


def _describe_training(env: gym.Env, report: Report) -> None:
    venv = Recipe(lambda: env, {}).make_vec_env(1, vec_env_cls=DummyVecEnv)
    report.facts["Wrapping"] = Adaptation.of(venv).describe() or "none needed"
    has_team = is_team(venv.observation_space)
    if roster := has_team and getattr(env.unwrapped, "roster", None):
        report.facts["Team"] = _describe_team(roster)
    algorithms = fitting_algorithms(venv.action_space, action_layout_of(venv), has_team)
    policy = fitting_policy(venv.observation_space)
    algorithms = [a for a in algorithms if policy in find_algorithm(a).load_class().policy_aliases]
    report.facts["Algorithms"] = ", ".join(algorithms) or "none"
    if advice := set_advice(venv):
        report.facts["Policy"] = advice
    if not algorithms:
        raise Fault(f"No algorithm takes actions in {venv.action_space}.")
    if isinstance(space := venv.action_space, gym.spaces.Box) and not space.is_bounded():
        raise Fault("The action space is unbounded, and SB3 needs finite bounds.")
    venv.reset()
    # The reader also warns of a mask that would go unused.
    reader = MaskReader(venv, through_box=True)
    if reader.has_masks:
        fitting = (name for name in algorithms if _keeps_to_masks(name, reader))
        report.facts["Algorithms"] = ", ".join(fitting)


def _batching(reference: str, env: gym.Env, recipe: Recipe) -> str:
    if is_pooled(reference):
        return "yes, by envpool"
    if isinstance(env, FirstLane) or is_vectorized(reference):
        return "yes, as a gymnasium vector env"
    if isinstance(batch := recipe.make_batch(2), str):
        return f"no: {_one_line(batch)}"
    batch.close()
    return "yes: one call steps all the envs of a run"


def _keeps_to_masks(name: str, reader: MaskReader) -> bool:
    kind = find_algorithm(name).load_class()
    if not (isinstance(reader.venv.action_space, CHOICES) or getattr(kind, "masks_its_box", False)):
        return True  # The decoder of a flat Box sees to it.
    return issubclass(kind, MaskedAlgorithm) and (kind.obeys_dependence or not reader.is_dependent)


def _describe_team(roster: Roster) -> str:
    groups = [f"{name} ({len(rows)})" for name, rows in roster.groups.items()]
    return (" against " if roster.competitive else ", ").join(groups)


def _describe_game(game: Game, report: Report) -> None:
    report.facts["Masks"] = game.mask_origin or "none, so every move is legal"
    report.facts["Batched"] = "the opponents' moves are"
    anyone = players.RandomPlayer()
    results = play_match([game], anyone, anyone, game.seats, _GAMES_A_SEAT * len(game.seats), 0)
    wins = (f"{seat} {each['win_rate']:.0%}" for seat, each in by_seat(results).items())
    report.facts["Game"] = f"turn-based. In random play its seats win: {', '.join(wins)}"
    if any(len(part.shape or ()) == 3 for _, part in leaves(game.observation_space)):
        report.facts["Policy"] = "If that is a board, try sb3x.networks.board_cnn:BoardCNN."
        report.notes = [note for note in report.notes if "image" not in note]  # SB3's checker's.
    if not any(result.earned for result in results):
        report.notes.append(
            f"No seat earned anything in {len(results)} random games. Rewards are read from "
            "env.rewards after each step."
        )


def _play(env: gym.Env, report: Report) -> None:
    player = RandomPlayer(env)
    report.facts["Masks"] = player.masks.origin()
    with report.collecting():
        player.explore()
        report.facts["Speed"] = (
            f"{player.steps / player.seconds:,.0f} steps/s in one env, over {player.steps:,} "
            f"random legal steps that ended {player.episodes:,} episodes"
        )
        player.try_seeds()
    report.faults += player.faults.values()


def _run_checkers(env: gym.Env, report: Report) -> None:
    # The checkers act at random, so a masked env gets a decoder that keeps their actions legal.
    is_masked = report.facts["Masks"] != "none" and not isinstance(env.action_space, gym.spaces.Box)
    env = _PlainOutcomes(flatten_spaces(FlattenAction(env) if is_masked else env))
    env.action_space.seed(0)
    with report.collecting("Gymnasium's checker: "):
        gymnasium_checker.check_env(env, skip_render_check=True, skip_close_check=True)
    with report.collecting("SB3's checker: "):
        sb3_checker.check_env(env)
    report.facts["Checkers"] = f"gymnasium's and SB3's {'failed' if report.faults else 'passed'}"


class _PlainOutcomes(gym.Wrapper):
    """SB3's checker refuses a numpy reward or flag, though its VecEnvs take them."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, float(reward), bool(terminated), bool(truncated), info


def _one_line(text: object) -> str:
    return " ".join(_LOG_DRESSING.sub("", str(text)).split())
