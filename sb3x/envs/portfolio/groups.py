"""Caps on groups of assets, such as sectors. An asset may be in several."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sb3x.envs.portfolio import values
from sb3x.errors import InputError

Groups = Mapping[str, Mapping[str, Any]] | None

_GROUP_FORM = "{tech: {assets: [AAPL, MSFT], max_weight: 0.3}}"


@dataclass(frozen=True)
class GroupCaps:
    """Like the engine, its methods take and give shares of wealth as `[asset, lane]`."""

    members: np.ndarray
    """`[group, asset]`: 1 where the asset is in the group."""
    caps: np.ndarray
    names: tuple[str, ...] = ()

    def room(self, held: np.ndarray) -> np.ndarray:
        """For each asset, what the fullest of its groups could still take."""
        return self._least_by_asset(self.caps - held.T @ self.members.T)

    def limit(self, buys: np.ndarray, held: np.ndarray, wealth: Any = 1.0) -> np.ndarray:
        """`buys`, scaled down alike in each group that they would take past its cap."""
        room = np.maximum(np.multiply.outer(wealth, self.caps) - held.T @ self.members.T, 0.0)
        wanted = buys.T @ self.members.T
        factors = np.divide(room, wanted, out=np.ones_like(room), where=wanted > room)
        return buys * self._least_by_asset(factors)

    def _least_by_asset(self, by_group: np.ndarray) -> np.ndarray:
        return np.where(self.members, by_group[..., None], 1.0).min(axis=-2).T


def check_groups(groups: Groups, assets: tuple[str, ...]) -> GroupCaps | None:
    if not isinstance(groups, Mapping | None):
        raise InputError(f"groups must look like {_GROUP_FORM}, not {groups!r}.")
    if not groups:
        return None
    members, caps = [], []
    for name, group in groups.items():
        is_whole = isinstance(group, Mapping) and group.keys() == {"assets", "max_weight"}
        if not is_whole or not values.is_list(group["assets"]):
            raise InputError(
                f"The group {name!r} needs a list of assets and a max_weight, as in "
                f"{_GROUP_FORM}, but is {group!r}."
            )
        names = [values.asset(each, f"The group {name!r}", assets) for each in group["assets"]]
        members.append(np.isin(assets, names))
        caps.append(values.share(f"The max_weight of the group {name!r}", group["max_weight"]))
    return GroupCaps(np.array(members, dtype=float), np.array(caps), tuple(map(str, groups)))
