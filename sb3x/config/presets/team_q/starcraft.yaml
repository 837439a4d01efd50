SMA*:
  n_envs: 32
  n_timesteps: 500_000
  eval_episodes: 64
  hyperparams:
    recurrent: true
    learning_rate: 1e-3
    gamma: 0.99
    buffer_size: 100_000
    learning_starts: 2000
    train_freq: 4
    tau: 0.02
    exploration_fraction: 0.2
  algos:
    iql: {hyperparams: {team_reward: true}}
    mfq: {hyperparams: {team_reward: true}}
