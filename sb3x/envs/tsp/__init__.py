"""The travelling salesman problem."""

from sb3x.envs.tsp.env import TSPEnv, nearest_neighbour

__all__ = ["TSPEnv", "nearest_neighbour"]
