"""What the actor-critic and the Q forms of `SetPolicy` share."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from gymnasium import spaces
from torch import nn

from sb3x.errors import InputError, unknown
from sb3x.networks.sets.encoder import SetEncoder
from sb3x.wrappers.set_actions import ActionTargets
from sb3x.wrappers.set_layout import SetLayout

_ENCODERS = ("pooled", "attention")
_NET_ARCH = (32, 32, 32)


class SetBase:
    """It takes the arguments of the algorithm's `MlpPolicy`, and these. See docs/sets.md.

    :param net_arch: the widths of the layers that each row goes through.
    :param encoder: how rows learn of each other: `pooled`, or by `attention` as well.
    :param n_heads: of the attention.
    :param sets: by a name for each set, the keys of the parts that make up its rows. By default
        each table is a set, and a vector with an entry for each of its rows joins it.
    :param present: the key of the marker that is 1 for real rows, or the marker's column; or those
        by their sets' names; or False. By default it is the part named like `present` or `mask`.
    :param edges: the key of a matrix or of a list of edges; or those by their sets' names; or
        False, which leaves them unread. By default it is the part named like `edges`.
    :param points_at: the set whose rows the action is about, or one for each of its choices, or
        False for none. By default it is the one whose size fits best.
    :param per_row: how many of a `Discrete`'s options, or of a `Box`'s numbers, each row has.
    """

    has_large_batches = True

    observation_space: Any
    action_space: Any

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        *args: Any,
        encoder: Literal["pooled", "attention"] = "pooled",
        n_heads: int = 4,
        sets: Mapping[str, Sequence[str]] | Sequence[str] | str | None = None,
        present: Mapping[str, str | int] | str | int | None = None,
        edges: Mapping[str, str] | str | bool | None = None,
        points_at: Sequence[str | bool] | str | bool | None = None,
        per_row: int | None = None,
        **kwargs: Any,
    ) -> None:
        if encoder not in _ENCODERS:
            raise unknown("encoder", encoder, _ENCODERS)
        for name in (
            "use_sde",
            "ortho_init",
            "features_extractor_class",
            "features_extractor_kwargs",
        ):
            if kwargs.get(name):
                raise InputError(f"SetPolicy makes its own layers, so it does not take {name}.")
        self._own_arguments = {
            **{"encoder": encoder, "n_heads": n_heads, "sets": sets, "present": present},
            **{"edges": edges, "points_at": points_at, "per_row": per_row},
        }
        self.layout = SetLayout.of(observation_space, sets, present, edges)
        sizes = self.layout.sizes(observation_space)
        self.actions = ActionTargets.of(action_space, sizes, points_at, per_row)
        if kwargs.get("net_arch") is None:
            kwargs["net_arch"] = list(_NET_ARCH)
        arch = kwargs["net_arch"]
        if not (widths := arch.get("pi") if isinstance(arch, dict) else arch):
            raise InputError("SetPolicy needs at least one layer in net_arch.")
        *encoder_widths, self._pointer_width = widths
        self._encoder_arguments = {
            "layout": self.layout,
            "widths": encoder_widths,
            "features_dim": 2 * self._pointer_width,
            "activation_fn": kwargs.setdefault("activation_fn", nn.SiLU),
            "n_heads": n_heads if encoder == "attention" else 0,
        }
        if encoder == "attention" and len(widths) < 3:
            raise InputError("Attention lies between the first and the last layer, so it needs 3.")
        super().__init__(observation_space, action_space, *args, **kwargs)  # type: ignore[call-arg]

    def make_features_extractor(self) -> SetEncoder:
        return SetEncoder(self.observation_space, **self._encoder_arguments)

    def for_space(self, observation_space: spaces.Space[Any]) -> Any:
        """A view of this policy, with the very same layers, for other numbers of rows."""
        view = copy.copy(self)
        view.observation_space = observation_space
        sizes = self.layout.sizes(observation_space)
        view.action_space = self.actions.space_for(self.action_space, sizes)
        return view

    def _get_constructor_parameters(self) -> dict[str, Any]:
        stock = super()._get_constructor_parameters()  # type: ignore[misc]
        unused = ("ortho_init", "features_extractor_class", "features_extractor_kwargs")
        return {key: stock[key] for key in stock if key not in unused} | self._own_arguments
