"""What a policy must know of the portfolio envs. It needs no pandas, which is slow to load."""

import numpy as np
from gymnasium import spaces

HORIZONS = (1, 5, 20, 60, 250)
FEATURE_LIMIT = 5.0
WEIGHT_LIMIT = 10.0
PRICE_BLOCKS = (*(f"the {rows}-row return" for rows in HORIZONS), "volatility", "having a price")
"""What the first blocks hold. The user's features follow."""


def observation_box(n_market_values: int, n_assets: int, on_margin: bool = False) -> spaces.Box:
    """The market's part, then the weights and cash."""
    sizes = n_market_values, n_assets + 1
    low, high = (-WEIGHT_LIMIT, WEIGHT_LIMIT) if on_margin else (0.0, 1.0)
    return spaces.Box(
        low=np.repeat(np.array([-FEATURE_LIMIT, low], np.float32), sizes),
        high=np.repeat(np.array([FEATURE_LIMIT, high], np.float32), sizes),
    )


def default_lot_size(n_assets: int) -> float:
    return min(0.05, 1 / n_assets)
