# These values are RL Baselines3 Zoo's.
MountainCarContinuous-v0:
  n_timesteps: 50_000
  hyperparams:
    buffer_size: 50_000
    learning_starts: 0
    batch_size: 512
    train_freq: 32
    gradient_steps: 32
    gamma: 0.9999
    tau: 0.01
    ent_coef: 0.1
    use_sde: true
    policy_kwargs: {log_std_init: -3.67, net_arch: [64, 64]}

BipedalWalker-v3:
  n_timesteps: 500_000
  hyperparams:
    learning_rate: 7.3e-4
    buffer_size: 300_000
    learning_starts: 10_000
    train_freq: 64
    gradient_steps: 64
    gamma: 0.98
    tau: 0.02
    use_sde: true
    policy_kwargs: {net_arch: [400, 300]}

Ant-v*: &mujoco
  n_timesteps: 1_000_000
  hyperparams: {learning_starts: 10_000}
HalfCheetah-v*: *mujoco
Hopper-v*: *mujoco
HumanoidStandup-v*: *mujoco
Walker2d-v*: *mujoco
Humanoid-v*: {<<: *mujoco, n_timesteps: 2_000_000}
Swimmer-v*: {<<: *mujoco, hyperparams: {learning_starts: 10_000, gamma: 0.9999}}
