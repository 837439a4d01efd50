# Separate networks let the agents settle on different landmarks far sooner than a shared one.
MPE*:
  n_envs: 128
  n_timesteps: 1_000_000
  eval_episodes: 128
  hyperparams:
    learning_rate: 2e-3
    final_lr_fraction: 0.1
    gamma: 0.9
    share_parameters: false
    buffer_size: 200_000
    learning_starts: 10_000
    tau: 0.05
    exploration_fraction: 0.25
  algos:
    qmix:
      n_timesteps: 1_400_000
      hyperparams: &mixer {mixer_size: 8, hypernet_size: 32, mixer_adds_sum: true}
    owqmix:
      n_timesteps: 1_400_000
      hyperparams: {<<: *mixer, central_mixer_size: 64, alpha: 0.5}
    qtran:
      n_timesteps: 2_000_000
      hyperparams:
        {learning_rate: 1e-3, lambda_nopt: 5, exploration_fraction: 0.2, exploration_final_eps: 0.2}
    dcg:
      hyperparams: {message_passes: 2}
    mfq:
      hyperparams: {temperature: 0.01}
