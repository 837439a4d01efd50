default: &default
  n_envs: 8
  n_timesteps: 200_000
  # Scaled rewards keep the returns inside a categorical head's range, and Huber's bend in place.
  normalize: true
  hyperparams: &hyperparams
    learning_rate: lin_1e-3
    buffer_size: 100_000
    learning_starts: 1000
    batch_size: 128
    train_freq: 16
    gradient_steps: 16
    n_steps: 3
    target_update_interval: 1000
    exploration_fraction: 0.2
    n_quantiles: 16
    policy_kwargs: {net_arch: [128, 128]}

CartPole-v1:
  n_envs: 8
  n_timesteps: 80_000
  normalize: true
  eval_episodes: 24
  hyperparams:
    <<: *hyperparams
    learning_rate: lin_2e-3
    target_update_interval: 256
    v_min: 0
    v_max: 10
    n_atoms: 21
    policy_kwargs: {net_arch: [64, 64]}

LunarLander-v3:
  n_envs: 8
  n_timesteps: 300_000
  normalize: true
  eval_every: 30_000
  eval_episodes: 24
  hyperparams:
    <<: *hyperparams
    buffer_size: 150_000
    gamma: 0.995
    v_min: -4
    v_max: 6
    n_atoms: 41
    target_update_interval: 512
