Doom*:
  n_envs: 8
  n_timesteps: 1_000_000
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams:
    learning_rate: lin_1e-3
    n_steps: 128
    batch_size: 128
    n_epochs: 3
    ent_coef: 0.01
    policy_kwargs:
      features_extractor_class: sb3x.networks.small_cnn:SmallCNN
      net_arch: []
