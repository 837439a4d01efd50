MPE*:
  n_envs: 128
  n_timesteps: 1_200_000
  eval_episodes: 128
  hyperparams:
    learning_rate: 1e-3
    final_lr_fraction: 0.1
    gamma: 0.9
    buffer_size: 200_000
    learning_starts: 10_000
    tau: 0.02
    exploration_fraction: 0.2
