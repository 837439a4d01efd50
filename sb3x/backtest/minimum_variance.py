"""The long-only portfolio of least variance, in time and memory that are linear in the assets.

skfolio's `MeanRisk` gives the same weights, but forms and factors the covariance.
"""

import numpy as np
from scipy.optimize import Bounds, minimize

_LEAST_SHRINKAGE = 1e-9  # Or a perfect hedge would leave the loss without a minimum.


def minimum_variance(returns: np.ndarray) -> np.ndarray:
    """Weights for the columns of `returns`, under their Ledoit-Wolf covariance."""
    n_assets = returns.shape[1]
    # Now the covariance is `rows.T @ rows`, and its mean variance 1, which suits the tolerance.
    rows = returns - returns.mean(axis=0)
    rows *= n_assets**0.5 / np.linalg.norm(rows)
    shrinkage = _shrinkage(rows)

    # Half the variance less the sum: any holdings that minimise it, scaled to 1, are the answer.
    def loss_and_gradient(held: np.ndarray) -> tuple[float, np.ndarray]:
        risks = (1 - shrinkage) * (rows @ held @ rows) + shrinkage * held
        return held @ risks / 2 - held.sum(), risks - 1

    held = minimize(
        loss_and_gradient,
        np.full(n_assets, 1 / n_assets),
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(0, np.inf),
        options={"ftol": 0, "gtol": 1e-8},
    ).x
    return held / held.sum()


def _shrinkage(rows: np.ndarray) -> float:
    """The identity's share of the covariance (Ledoit and Wolf 2004), from products of the rows."""
    n_rows, n_assets = rows.shape
    products = rows @ rows.T
    size = np.square(products).sum()
    noise = np.square(products.diagonal()).sum() - size / n_rows
    distance = size - n_assets
    return 1.0 if distance <= noise else max(noise / distance, _LEAST_SHRINKAGE)
