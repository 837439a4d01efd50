"""What to compare a learner with."""

from gymnasium import Space

from sb3x.config.algorithm import Algorithm
from sb3x.config.fields import Count, Settings


class RandomSettings(Settings):
    stats_window_size: Count = 100


ALGORITHMS = (
    Algorithm(
        "random",
        "sb3x.algorithms.random_agent:RandomAgent",
        RandomSettings,
        (Space,),
        "random",
        "uniform over the legal actions; it learns nothing",
    ),
)
