Platform-v0:
  n_envs: 16
  n_timesteps: 100_000
  normalize: true
  eval_episodes: 30
  hyperparams:
    learning_rate: 1e-3
    n_steps: 64
    batch_size: 128
    n_epochs: 10
    gamma: 0.9
