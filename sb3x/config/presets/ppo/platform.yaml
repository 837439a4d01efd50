Platform-v0:
  n_envs: 16
  n_timesteps: 100_000
  normalize: true
  eval_episodes: 64
  hyperparams:
    learning_rate: lin_2e-3
    n_steps: 64
    batch_size: 256
    n_epochs: 8
    gamma: 0.9
    ent_coef: 0.01
