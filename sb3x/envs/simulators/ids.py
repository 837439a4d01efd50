"""The simulators' env ids."""

import gymnasium as gym

# Those that gfootball 2.10 bundles. `Football-v0` takes any other by name.
FOOTBALL_SCENARIOS = (
    "1_vs_1_easy",
    "5_vs_5",
    "11_vs_11_competition",
    "11_vs_11_easy_stochastic",
    "11_vs_11_hard_stochastic",
    "11_vs_11_kaggle",
    "11_vs_11_stochastic",
    "academy_3_vs_1_with_keeper",
    "academy_corner",
    "academy_counterattack_easy",
    "academy_counterattack_hard",
    "academy_empty_goal",
    "academy_empty_goal_close",
    "academy_pass_and_shoot_with_keeper",
    "academy_run_pass_and_shoot_with_keeper",
    "academy_run_to_score",
    "academy_run_to_score_with_keeper",
    "academy_single_goal_versus_lazy",
)


def register_simulators() -> None:
    gym.register("MetaDrive-v0", "sb3x.envs.simulators.driving:DrivingEnv")
    gym.register("Drones/HoverAviary-v0", "sb3x.envs.simulators.drones:HoverEnv")
    gym.register("Drones/MultiHoverAviary-v0", "sb3x.envs.simulators.drones:MultiHoverEnv")
    football = "sb3x.envs.simulators.football:FootballEnv"
    gym.register("Football-v0", football)
    for scenario in FOOTBALL_SCENARIOS:
        gym.register(f"Football/{scenario}-v0", football, kwargs={"scenario": scenario})
