"""Caps on groups of assets, such as sectors. An asset may be in several."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class GroupCaps:
    """Like the engine, its methods take and give shares of wealth as `[asset, lane]`."""

    members: np.ndarray
    """`[group, asset]`: 1 where the asset is in the group."""
    caps: np.ndarray

    def room(self, held: np.ndarray) -> np.ndarray:
        """For each asset, what the fullest of its groups could still take."""
        return self._least_by_asset(self.caps - held.T @ self.members.T)

    def limit(self, buys: np.ndarray, held: np.ndarray) -> np.ndarray:
        """`buys`, scaled down alike in each group that they would take past its cap."""
        room = np.maximum(self.caps - held.T @ self.members.T, 0.0)
        wanted = buys.T @ self.members.T
        factors = np.divide(room, wanted, out=np.ones_like(room), where=wanted > room)
        return buys * self._least_by_asset(factors)

    def _least_by_asset(self, by_group: np.ndarray) -> np.ndarray:
        return np.where(self.members, by_group[..., None], 1.0).min(axis=-2).T
