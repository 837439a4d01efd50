"""Whether one evaluation beats another, on the same episodes, by more than luck."""

from collections import defaultdict
from typing import Any

import numpy as np

# High, since the leader was picked from among some twenty evaluations.
STANDARD_ERRORS = 3.0


class Rewards:
    """An evaluation's rewards, by env and episode. Call it with `evaluate_policy`'s locals."""

    def __init__(self) -> None:
        self._episodes: dict[tuple[int, int], list[float]] = defaultdict(list)

    def __call__(self, step: dict[str, Any]) -> None:
        env = step["i"]
        self._episodes[env, int(step["episode_counts"][env])].append(float(step["reward"]))

    def clearly_beat(self, other: "Rewards") -> bool:
        """A paired test over the episodes. If those all repeat one, it is over that one's steps."""
        pairs = [(own, other._episodes.get(key, [])) for key, own in self._episodes.items()]
        leads = np.array([sum(own) - sum(others) for own, others in pairs])
        own, others = pairs[0]
        if not np.ptp(leads) and len(own) == len(others):
            leads = np.subtract(own, others)
        error = leads.std(ddof=1) / len(leads) ** 0.5 if len(leads) > 1 else 0.0
        return bool(leads.mean() > STANDARD_ERRORS * error)
