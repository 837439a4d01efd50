# A step of these costs far less than an update, so they take four steps for each.
HalfCheetah-v*: &quick
  n_envs: 8
  n_timesteps: 1_000_000
  normalize: {norm_reward: false}
  eval_episodes: 8
  hyperparams: &updates
    learning_rate: 1e-3
    learning_starts: 5000
    batch_size: 128
    train_freq: 4
    gradient_steps: 8
    tau: 0.02
    ent_coef: auto_0.2
    layer_norm: true
    policy_kwargs: {net_arch: [128, 128]}

Hopper-v*:
  <<: *quick
  hyperparams: {<<: *updates, n_steps: 5, gamma: 0.995} # It must see a fall coming.

# The values below are RL Baselines3 Zoo's.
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
HumanoidStandup-v*: *mujoco
Walker2d-v*: *mujoco
Humanoid-v*: {<<: *mujoco, n_timesteps: 2_000_000}
Swimmer-v*: {<<: *mujoco, hyperparams: {learning_starts: 10_000, gamma: 0.9999}}
