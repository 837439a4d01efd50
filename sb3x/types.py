"""The types of the values that pass between envs, VecEnvs and learners."""

import numpy as np
from numpy.typing import NDArray

Observation = np.ndarray | dict[str, np.ndarray]
"""What an env shows, alone or in a batch: one array, or one for each key of a Dict."""

Masks = NDArray[np.bool_]
"""Which options are legal, along the last axis: the options of each choice in turn."""

State = tuple[np.ndarray, ...]
"""A recurrent policy's hidden state, as `predict` takes and returns it."""

AUTORESET_KEY = "is_autoreset"
"""In `info`, it marks a step that only reset its env. That is no transition to learn from."""
