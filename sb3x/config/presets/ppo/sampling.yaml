Sampling-v0:
  n_envs: 8
  n_timesteps: 60_000
  # An episode is one step.
  eval_episodes: 100
  hyperparams:
    learning_rate: lin_2e-3
    n_steps: 128
    batch_size: 256
    n_epochs: 10
