# The envs keep their defaults, so that an agent plays a plain `gym.make(id)`.
Doom*: &doom
  n_envs: 8
  n_timesteps: 1_000_000
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams: &hyperparams
    learning_rate: lin_1e-3
    n_steps: 128
    batch_size: 128
    n_epochs: 3
    ent_coef: 0.01
    policy_kwargs: &policy
      features_extractor_class: sb3x.networks.small_cnn:SmallCNN
      net_arch: []
      normalize_images: false # SmallCNN standardises them, and the division is slow.
  algos:
    ppg: # It keeps this many rollouts of frames in memory.
      hyperparams: {n_policy_iterations: 8}

DoomBasic-v0:
  <<: *doom
  n_timesteps: 51_200
  eval_every: 25_600
  eval_episodes: 40
  hyperparams:
    <<: *hyperparams
    n_steps: 64
    policy_kwargs: &horizon
      <<: *policy
      features_extractor_kwargs: {rows: [0.43, 0.62]} # Where the monsters stand.

DoomDefendCenter-v0:
  <<: *doom
  n_timesteps: 153_600
  eval_every: 51_200
  eval_episodes: 16
  hyperparams:
    <<: *hyperparams
    gamma: 0.95
    gae_lambda: 0.9
    policy_kwargs: *horizon
