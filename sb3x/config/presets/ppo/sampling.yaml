Sampling-v0:
  n_envs: 8
  n_timesteps: 30_000
  # An episode is one step.
  eval_episodes: 100
  hyperparams:
    n_steps: 128
    batch_size: 128
    n_epochs: 10
