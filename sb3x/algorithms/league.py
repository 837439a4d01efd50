"""Self-play against a pool of past selves, drawn by how hard they are (Vinyals et al. 2019)."""

import copy
import pickle
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.vec_env import VecEnv

from sb3x.envs.turns.env import SelfPlayEnv
from sb3x.envs.turns.game import Game
from sb3x.envs.turns.players import ModelPlayer, Player, RandomPlayer, takes_masks
from sb3x.errors import InputError
from sb3x.networks.optimization import Descent
from sb3x.state.named import Stateful, state_keys
from sb3x.vec.adaptation import Adaptation
from sb3x.vec.turns import require_same_view, seats_of
from sb3x.wrappers.stack import has_flag

_ITSELF, _RANDOM = -1, 0
_ELO_STEP = 2.0  # Small, since games are many. It leaves the rating a noise of about 13 points.
_SCORE_STEP = 0.01
_LEAST_WEIGHT = 0.01  # So that a beaten member still comes up, and shows if it is forgotten.
_DEALS_AN_ENV = 2


class League(BaseCallback, Stateful):
    """Supplies the `"self"` opponents of turn-based games: the learner, and a pool of its past.

    sb3x's algorithms add one by themselves. Pass your own to `learn` for other settings, or to give
    self-play to a stock algorithm. The pool begins with a random player, rated 0. The learner's Elo
    rating against the pool is logged, and kept as `model.rating`.

    :param pool_size: the most past selves. A new one displaces the one that is beaten most often.
    :param snapshot_every: the steps between new past selves.
    :param self_share: the share of games against the learner as it is now.
    :param random_moves: the share of these opponents' moves that are random, which takes the
        learner to positions that it would not reach with itself.
    :param random_opening: each game begins with up to this many random moves, by all seats. It
        keeps self-play from narrowing to a few lines, but spoils what bets say of hidden cards.
    """

    _STATE = state_keys(
        *("pool", "rating"),
        rng="_rng",
        stake="_stake",
        joined_at="_joined_at",
        current="_current",
        deals_left="_deals_left",
    )

    def __init__(
        self,
        pool_size: int = 20,
        snapshot_every: int = 10_000,
        self_share: float = 0.5,
        random_moves: float = 0.05,
        random_opening: int = 0,
    ) -> None:
        super().__init__()
        if min(pool_size, snapshot_every, random_opening + 1) < 1:
            raise InputError("pool_size and snapshot_every start at 1, and random_opening at 0.")
        if not (0 <= self_share <= 1 and 0 <= random_moves <= 1):
            raise InputError("self_share and random_moves must be from 0 to 1.")
        self.pool_size, self.snapshot_every = pool_size, snapshot_every
        self.self_share, self.random_moves = self_share, random_moves
        self.random_opening = random_opening
        self.pool: dict[int, dict[str, Any]] = {_RANDOM: {"rating": 0.0, "score": 0.5}}
        """By number, each member's `rating` and `weights`, and the learner's `score` against it."""
        self.rating = 0.0
        self._stake, self._joined_at, self._current, self._deals_left = 0.0, 0, _RANDOM, 0

    def draw(self) -> int:
        """One past self takes many games in a row, so that few nets are in play at once."""
        if self._rng.random() < self.self_share:
            return _ITSELF
        if self._deals_left <= 0:
            weights = np.array([(1 - each["score"]) ** 2 for each in self.pool.values()])
            weights += _LEAST_WEIGHT
            self._current = int(self._rng.choice(list(self.pool), p=weights / weights.sum()))
            self._deals_left = _DEALS_AN_ENV * len(self._seats)
        self._deals_left -= 1
        return self._current

    def player(self, member: int, game: Game) -> Player:
        if member == _RANDOM or game.rng.random() < self.random_moves:
            return self._random
        if member not in self.pool:  # The learner also stands in for one that has left.
            return self._itself
        if member not in self._past:
            self._past[member] = self._revive(member)
        return self._past[member]

    def record(self, member: int, margin: float) -> None:
        """A result runs from 0 to 1 by the largest margin seen, so a big pot counts for more."""
        if (entry := self.pool.get(member)) is None:
            return
        self._stake = max(self._stake, abs(margin))
        result = 0.5 + 0.5 * margin / (self._stake or 1.0)
        expected = 1 / (1 + 10 ** ((entry["rating"] - self.rating) / 400))
        self.rating += _ELO_STEP * (result - expected)
        entry["score"] += _SCORE_STEP * (result - entry["score"])

    def _init_callback(self) -> None:
        venv = self.training_env
        self._seats = seats_of(venv)
        if not self._seats:
            raise InputError("A League needs turn-based games, in a VecEnv without subprocesses.")
        require_same_view(venv)
        for seat in self._seats:
            seat.league = self
        if not hasattr(self, "_rng"):
            self._rng = np.random.default_rng(self.model.seed)
            self.rating = getattr(self.model, "rating", 0.0)
            self._joined_at = self.model.num_timesteps
        self._joined_at = min(self._joined_at, self.model.num_timesteps)
        self._random, self._past = RandomPlayer(), dict[int, ModelPlayer]()
        self._itself = ModelPlayer(_OnRawGames(self.model, venv), "The learner")

    def _on_training_start(self) -> None:
        vars(self.model)["rating"] = self.rating

    def _on_rollout_start(self) -> None:
        steps, every = self.model.num_timesteps, self.snapshot_every
        if steps // every > self._joined_at // every:
            self._joined_at = steps
            self._add_snapshot()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        vars(self.model)["rating"] = self.rating
        self.logger.record("self_play/rating", self.rating)
        self.logger.record("self_play/pool_size", len(self.pool) - 1)
        self.logger.record("self_play/worst_score", min(m["score"] for m in self.pool.values()))

    def _add_snapshot(self) -> None:
        number, weights = max(self.pool) + 1, self.model.policy.state_dict()
        if len(self.pool) > self.pool_size:
            past = (member for member in self.pool if member != _RANDOM)
            del self.pool[max(past, key=lambda member: self.pool[member]["score"])]
        weights = {name: values.to("cpu", copy=True) for name, values in weights.items()}
        self.pool[number] = {"rating": self.rating, "score": 0.5, "weights": weights}
        self.pool[number]["exploration_rate"] = getattr(self.model, "exploration_rate", None)

    def _revive(self, member: int) -> ModelPlayer:
        """In the nets of a member that no game has now, since making nets is slow."""
        in_play = {seat.member for seat in self._seats}
        if (idle := next((each for each in self._past if each not in in_play), None)) is None:
            player = ModelPlayer(_OnRawGames(_twin(self.model), self.training_env), "A past self")
        else:
            player = self._past.pop(idle)
        twin, entry = player.model.inner, self.pool[member]
        twin.policy.load_state_dict(entry["weights"])
        twin.exploration_rate = entry["exploration_rate"]
        return player


class _OnRawGames:
    """A model, given what its VecEnv would make of a game's observations."""

    def __init__(self, model: Any, venv: VecEnv) -> None:
        self.inner, self._adaptation = model, Adaptation.of(venv)
        self._normalizer = model.get_vec_normalize_env()
        self._takes_masks = takes_masks(model)

    def predict(
        self, observation: Any, *memory: Any, deterministic: bool, action_masks: Any = None
    ) -> tuple[list[Any], Any]:
        if self._adaptation.observations is not None:
            observation = self._adaptation.observations(observation)
        if self._normalizer is not None:
            observation = self._normalizer.normalize_obs(observation)
        model, is_box = self.inner, isinstance(self.inner.action_space, gym.spaces.Box)
        is_masked = getattr(model, "masks_its_box", False) if is_box else self._takes_masks
        masks = {"action_masks": action_masks} if is_masked else {}
        predict = getattr(model, "predict_flat", model.predict)
        actions, state = predict(observation, *memory, deterministic, **masks)
        rows = [None] * len(actions) if action_masks is None else action_masks
        return list(map(self._adaptation.decode, actions, rows)), state


def with_league(model: BaseAlgorithm, callback: Any) -> Any:
    """`callback`, and a `League` if the model's games need one that it does not hold."""
    assert model.env is not None
    seats = seats_of(model.env)
    if not seats and has_flag(model.env, "is_turn_based") and _asks_for_self(model.env):
        raise InputError(
            "Self-play needs its games in the learner's own process. Leave vec_env_cls unset, or "
            "give SelfPlayEnv another opponent."
        )
    if not plays_itself(seats):
        return callback
    given = callback if isinstance(callback, list) else [] if callback is None else [callback]
    callbacks = [
        each if isinstance(each, BaseCallback) else ConvertCallback(each) for each in given
    ]
    if _holds_league(callbacks):
        return callback
    earlier: Any = seats[0].league
    return [earlier if earlier and earlier.model is model else League(), *callbacks]


def plays_itself(seats: list[SelfPlayEnv]) -> bool:
    return any(None in seat.players for seat in seats)


def _asks_for_self(venv: VecEnv) -> bool:
    return None in venv.get_attr("players", 0)[0]


def _holds_league(callbacks: list[BaseCallback]) -> bool:
    return any(
        _holds_league(each.callbacks)
        if isinstance(each, CallbackList)
        else isinstance(each, League)
        for each in callbacks
    )


def _twin(model: Any) -> Any:
    """The same model, with a policy of its own that only acts."""
    twin = copy.copy(model)
    # Not deepcopy, which refuses the tensors that a distribution keeps from an update.
    twin.policy, twin._descend = pickle.loads(cloudpickle.dumps(model.policy)), Descent()
    if hasattr(twin, "_create_aliases"):
        twin._create_aliases()
    return twin
