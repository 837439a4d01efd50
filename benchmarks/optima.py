"""The optima of the instances in `sets.py`, from OR-Tools: `pip install ortools`."""

from itertools import pairwise, permutations

import numpy as np

_GRAIN = 2**24  # The solvers take whole numbers. A float32 from 0 to 1 is a multiple of 1 / this.


def _solve(model, seconds: float, uses_lp: bool = True):
    from ortools.sat.python import cp_model

    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 1, seconds
    solver.parameters.linearization_level = int(uses_lp)
    return solver, solver.solve(model) == cp_model.OPTIMAL


def shortest_tour(cities: np.ndarray) -> float:
    from ortools.sat.python import cp_model

    model, gaps = cp_model.CpModel(), np.linalg.norm(cities[:, None] - cities, axis=2)
    arcs = [(*pair, model.new_bool_var("")) for pair in permutations(range(len(cities)), 2)]
    model.add_circuit(arcs)
    model.minimize(sum(round(_GRAIN * gaps[start, end]) * used for start, end, used in arcs))
    solver, is_proven = _solve(model, 60)
    assert is_proven
    return solver.objective_value / _GRAIN


def makespan_bounds(machines: np.ndarray, durations: np.ndarray, seconds: float) -> list[float]:
    """A lower bound, and the best makespan found in that time. They are equal once proven."""
    from ortools.sat.python import cp_model

    model, horizon = cp_model.CpModel(), int(durations.sum())
    makespan, by_machine = model.new_int_var(0, horizon, ""), {}
    for route, times in zip(machines.tolist(), durations.tolist(), strict=True):
        starts = [model.new_int_var(0, horizon, "") for _ in route]
        for (start, after), machine, time in zip(
            pairwise([*starts, makespan]), route, times, strict=True
        ):
            model.add(start + time <= after)
            interval = model.new_fixed_size_interval_var(start, time, "")
            by_machine.setdefault(machine, []).append(interval)
    for intervals in by_machine.values():
        model.add_no_overlap(intervals)
    model.minimize(makespan)
    solver, _ = _solve(model, seconds, uses_lp=False)
    return [solver.best_objective_bound, solver.objective_value]


def best_packing(items: np.ndarray, capacity: float) -> float:
    from ortools.algorithms.python.knapsack_solver import KnapsackSolver, SolverType

    weights, values = (items.T * _GRAIN).astype(int).tolist()
    solver = KnapsackSolver(SolverType.KNAPSACK_MULTIDIMENSION_BRANCH_AND_BOUND_SOLVER, "")
    solver.init(values, [weights], [int(capacity * _GRAIN)])
    return solver.solve() / _GRAIN
