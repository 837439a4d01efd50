"""The portfolio policy that starts as equal weight, and tilts as far as the evidence goes."""

import math
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize
from torch import nn

from sb3x.envs.portfolio.spaces import (
    FEATURE_LIMIT,
    PRICE_BLOCKS,
    default_lot_size,
    observation_box,
)
from sb3x.errors import InputError
from sb3x.networks.actor_only import renew_optimizer
from sb3x.networks.tilt import CASH_GAIN, Exposure, MeanValue, Orders, Tilt

# What luck alone gives an input weight as its gradient, times the root of the number of samples.
# These are about 1.5 standard errors, for standardised advantages.
_LUCK = {"lots": 0.4, "one_lot": 0.3, "weights": 0.5}
# The market's own moves do not average out over assets, so timing it has the steps alone to go by.
_TIMING_LUCK = 0.45
# As the net's strongest unit goes from the first effect on the score to the second, it has shown
# that there is an edge, and the penalty falls to that share of itself.
_DOUBTED, _PROVEN, _LEAST_PENALTY = 0.4, 0.8, 0.15
# The deviation of continuous orders, in equal weights, at a `log_std_init` of 0.
_NOISE = 0.15
# Rows times assets in one pass through the net.
_MOST_ENTRIES = 100_000


class _Tilting:
    """It takes the arguments of SB3's `MlpPolicy`. `net_arch`, by default [8], is for one asset.

    :param sparsity: how much evidence an input needs before it moves any weight. At 0 it needs
        none, and the policy fits the noise of its training days.
    :param lot_size: the env's, if that is not the default for its number of assets.
    :param n_decisions: how many steps the training data hold. Fewer take stronger evidence.
    :param margin: the env's limits, if it may sell short or borrow. sb3x's algorithms read this
        and the two before from the env.
    """

    reads_raw_observations = True
    has_large_batches = True

    mlp_extractor: Any
    action_net: Any
    value_net: Any

    def __init__(
        self,
        *args: Any,
        sparsity: float = 1.0,
        lot_size: float | None = None,
        n_decisions: int = 5000,
        margin: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("use_sde"):
            raise InputError("TiltPolicy does not support use_sde. Use MlpPolicy.")
        if kwargs.get("net_arch") is None:
            kwargs["net_arch"] = [8]
        kwargs.setdefault("activation_fn", nn.ReLU)
        self.sparsity, self.lot_size, self.n_decisions = sparsity, lot_size, n_decisions
        self.margin = margin
        super().__init__(*args, **kwargs)

    @staticmethod
    def read_env(venv: VecEnv) -> dict[str, Any]:
        """The arguments that the spaces do not tell."""
        if (normalizer := unwrap_vec_normalize(venv)) and normalizer.norm_obs:
            raise InputError("TiltPolicy reads its weights as they are. Set norm_obs=False.")
        if not (
            venv.has_attr("rules") and hasattr(rules := venv.get_attr("rules", 0)[0], "lot_size")
        ):
            return {}
        is_default = rules.lot_size == default_lot_size(len(venv.get_attr("assets", 0)[0]))
        settings = {
            "lot_size": None if is_default else rules.lot_size,
            "n_decisions": len(
                rules.decisions if rules.calendar else rules.days[:: rules.rebalance_every]
            ),
        }
        if (margin := rules.margin) is None:
            return settings
        limits = margin.usual_net, margin.max_gross, margin.max_short > 0, rules.max_weight
        return settings | {"margin": Exposure(*limits)._asdict()}

    def split_critic(self) -> int:
        """For `part_credit`. Returns the number of parts."""
        self.value_net = nn.Identity()
        tilt = self.mlp_extractor
        return tilt.n_assets + (tilt.orders == "weights")

    def for_observations(self: Any, size: int, venv: VecEnv | None = None) -> Any:
        """The same weights on other assets, or None if those need no change or cannot fit."""
        given = self.read_env(venv) if venv else {}
        lot_size, margin = (
            given.get("lot_size", self.lot_size),
            self.margin and given.get("margin", self.margin),
        )
        n_blocks = len(self.mlp_extractor.features) + 2
        n_assets, left_over = divmod(size - 1, n_blocks)
        is_same = (n_assets, lot_size, margin) == (
            self.mlp_extractor.n_assets,
            self.lot_size,
            self.margin,
        )
        if is_same or left_over or not n_assets:
            return None
        changes = {
            "observation_space": observation_box((n_blocks - 1) * n_assets, n_assets, bool(margin)),
            "action_space": _action_spaces(n_assets)[self.mlp_extractor.orders],
            "lot_size": lot_size,
            "margin": margin,
        }
        policy = type(self)(**self._get_constructor_parameters() | changes).to(self.device)
        policy.load_state_dict(self.state_dict())
        return policy

    @th.no_grad()
    def input_effects(self, observations: np.ndarray) -> dict[int, float]:
        """The share of wealth whose target changes when a block is replaced by its mean."""
        tilt = self.mlp_extractor
        rows = th.from_numpy(
            observations[:: 1 + len(observations) * tilt.n_assets // _MOST_ENTRIES]
        )
        targets, effects = tilt.targets(rows), {}
        for block in tilt.features:
            blind = rows.clone()
            columns = blind[:, block * tilt.n_assets : (block + 1) * tilt.n_assets]
            columns.fill_(columns.mean())
            change = tilt.targets(blind) - targets
            effects[block] = float((change.abs().sum(dim=1) + change.sum(dim=1).abs()).mean() / 2)
        return effects

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {
            name: getattr(self, name) for name in ("sparsity", "lot_size", "n_decisions", "margin")
        }
        return super()._get_constructor_parameters() | own  # type: ignore[misc]

    def _build(self: Any, lr_schedule: Schedule) -> None:
        n_assets, n_features, orders = _layout(
            self.observation_space, self.action_space, bool(self.margin)
        )
        widths = self.net_arch
        widths = {"pi": [], "vf": [], **widths} if isinstance(widths, dict) else None
        widths = widths or {"pi": self.net_arch, "vf": self.net_arch}
        lot_size = self.lot_size or default_lot_size(n_assets)
        self.mlp_extractor = Tilt(
            n_assets,
            n_features,
            orders,
            lot_size,
            widths,
            self.activation_fn,
            self.margin and Exposure(**self.margin),
        )
        self.action_net, self.value_net = nn.Identity(), MeanValue()
        # What has the assets' shape stays out of the weights, which so fit any number of them.
        if orders == "weights":
            per_weight = 1 / self.margin["max_weight"] if self.margin else 2
            log_std = math.log(per_weight * _NOISE / n_assets) + self.log_std_init
            self.register_buffer("log_std", th.full(self.action_space.shape, log_std), False)
        if orders == "one_lot":
            owners = th.eye(n_assets).repeat_interleave(2, dim=1)
            self.register_buffer("option_owners", nn.functional.pad(owners, (1, 0)), False)
        renew_optimizer(self, lr_schedule)
        self.optimizer.register_step_pre_hook(self._penalize)

    @th.no_grad()
    def _penalize(self, *_step: Any) -> None:
        """Add the slope of an L1 penalty on the input weights, which eases as SCAD's does.

        That is Fan and Li's (2001). It eases for all of a net's weights at once, or else one of
        two inputs that tell much the same would push out the other.
        """
        tilt = self.mlp_extractor
        luck = self.sparsity * _LUCK[tilt.orders] / math.sqrt(self.n_decisions)
        timing = [(weights, CASH_GAIN) for weights in tilt.exposure.parameters()]
        slopes = luck / math.sqrt(tilt.n_assets), luck * _TIMING_LUCK
        for inputs, slope in zip((tilt.scores.input_weights(), timing), slopes, strict=True):
            effects = [gain * th.atleast_2d(weights).norm(dim=1) for weights, gain in inputs]
            proof = ((th.cat(effects).max() - _DOUBTED) / (_PROVEN - _DOUBTED)).clamp(0.0, 1.0)
            for weights, gain in inputs:
                if weights.grad is not None:
                    weights.grad += (
                        slope * gain * (1 - (1 - _LEAST_PENALTY) * proof) * weights.sign()
                    )


class TiltPolicy(_Tilting, ActorCriticPolicy):
    __doc__ = f"For PPO and A2C, on any of the portfolio envs.\n\n    {_Tilting.__doc__}"


class MaskableTiltPolicy(_Tilting, MaskableActorCriticPolicy):
    """`TiltPolicy` for MaskablePPO, on the masked portfolio envs."""


def _action_spaces(n_assets: int) -> dict[Orders, spaces.Space[Any]]:
    return {
        "lots": spaces.MultiDiscrete([3] * n_assets),
        "one_lot": spaces.Discrete(2 * n_assets + 1),
        "weights": spaces.Box(-1.0, 1.0, (n_assets + 1,), np.float32),
    }


def _layout(
    observations: spaces.Space[Any], actions: spaces.Space[Any], on_margin: bool
) -> tuple[int, int, Orders]:
    """The numbers of assets and of their features, and the kind of orders."""
    if isinstance(observations, spaces.Box) and len(observations.shape) == 1:
        size, n_assets = (
            observations.shape[0],
            int(np.count_nonzero(observations.low != -FEATURE_LIMIT)) - 1,
        )
        if n_assets > 0 and (size - 1) % n_assets == 0 and size > len(PRICE_BLOCKS) * n_assets + 1:
            for orders, space in _action_spaces(n_assets).items():
                if (observations, actions) == (
                    observation_box(size - n_assets - 1, n_assets, on_margin),
                    space,
                ):
                    return n_assets, (size - 1) // n_assets - 2, orders
    raise InputError(
        "TiltPolicy needs the spaces of a portfolio env, as no wrapper has changed them. "
        "Use PerAssetPolicy or MlpPolicy."
    )
