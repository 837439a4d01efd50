# These values are near RL Baselines3 Zoo's.
MountainCarContinuous-v0:
  n_timesteps: 300_000
  hyperparams: {noise_type: ornstein-uhlenbeck, noise_std: 0.5}

Ant-v*: &mujoco
  n_timesteps: 1_000_000
  hyperparams: &hyperparams {learning_starts: 10_000, noise_std: 0.1}
BipedalWalker-v3: *mujoco
HalfCheetah-v*: *mujoco
Hopper-v*: *mujoco
HumanoidStandup-v*: *mujoco
Walker2d-v*: *mujoco
Humanoid-v*:
  n_timesteps: 2_000_000
  hyperparams: {<<: *hyperparams, learning_rate: 3e-4}
Swimmer-v*:
  <<: *mujoco
  hyperparams: {<<: *hyperparams, gamma: 0.9999}
