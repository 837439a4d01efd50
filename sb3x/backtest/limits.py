"""A portfolio's limits, and how near to each it came."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal

_ROUNDING = 1e-9


def limits(journal: Journal) -> list[dict[str, Any]]:
    """From the first fill on. The `breach` is how far past its limit the `extreme` was."""
    rows = []
    for name, limit, sign, values, owners in _series(journal):
        beyond = sign * (values[1:] - limit)
        row, column = np.unravel_index(beyond.argmax(), beyond.shape)
        rows_over = int((beyond > _ROUNDING).any(axis=1).sum())
        rows.append(
            {
                "name": name,
                "limit": float(limit),
                "extreme": float(values[row + 1, column]),
                "breach": float(beyond.max()) if rows_over else 0.0,
                "date": format_date(journal.dates[row + 1]),
                "asset": owners[column] if owners else None,
                "rows_over": rows_over,
            }
        )
    return rows


def _series(journal: Journal) -> Iterator[tuple[str, float, int, np.ndarray, Sequence[str]]]:
    """Each limit, with 1 for a cap or -1 for a floor, and `[row, column]` of what it limits."""
    rules, assets, weights = journal.rules, journal.market.assets, np.array(journal.weights)
    yield "Position", rules.max_weight, 1, weights, assets
    if groups := rules.groups:
        for name, members, cap in zip(groups.names, groups.members, groups.caps, strict=True):
            yield f"Group {name}", cap, 1, np.abs(weights) @ members[:, None], ()
    if margin := rules.margin:
        if margin.max_short:
            yield "Short position", margin.max_short, 1, -weights, assets
        yield "Gross exposure", margin.max_gross, 1, np.abs(weights).sum(axis=1)[:, None], ()
        if margin.net_exposure:
            (low, high), net = margin.net_exposure, weights.sum(axis=1)[:, None]
            yield "Least net exposure", low, -1, net, ()
            yield "Most net exposure", high, 1, net, ()
