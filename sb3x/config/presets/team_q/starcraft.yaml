SMA*:
  n_envs: 64
  n_timesteps: 999_936  # Whole updates, within a million.
  eval_episodes: 256
  eval_every: 100_000
  hyperparams:
    recurrent: true
    learning_rate: 2e-3
    final_lr_fraction: 0.1
    gamma: 0.93
    td_lambda: 0.4
    buffer_size: 200_000
    learning_starts: 2000
    train_freq: 2
    tau: 0.05
    exploration_fraction: 0.2
    policy_kwargs: {layer_norm: true}
  algos:
    qmix: {hyperparams: {mixer_adds_sum: true}}
    owqmix: {hyperparams: {mixer_adds_sum: true}}
    iql: {hyperparams: {team_reward: true}}
    mfq: {hyperparams: {team_reward: true, temperature: 0.01}}
