"""What the tests of the price reader share."""

import numpy as np
import pandas as pd

DAYS = pd.DatetimeIndex(["2021-01-13", "2021-01-14"])


def assert_same(table, expected):
    assert list(table.columns) == list(expected.columns)
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table, expected, rtol=1e-12)
