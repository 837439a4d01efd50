Doom*: &doom
  n_envs: 16
  n_timesteps: 600_000
  eval_every: 100_000
  eval_episodes: 16
  env_kwargs: &buttons {button_groups: auto}
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams: &hyperparams
    learning_rate: lin_2e-3
    n_steps: 64
    batch_size: 256
    n_epochs: 3
    gamma: 0.98
    gae_lambda: 0.9
    ent_coef: 0.01
    policy_kwargs:
      features_extractor_class: sb3x.networks.small_cnn:SmallCNN
      net_arch: [64]
      normalize_images: false # SmallCNN standardises them, and the division is slow.
  for_its_network:
    env_kwargs:
      size: [20, 80]
      fovea: true
      grayscale: false
      frame_stack: 2
      # Blind to its health, an agent takes standing still for the start of an episode.
      game_variables: [HEALTH, SELECTED_WEAPON_AMMO]
    normalize: {norm_obs: true}
    hyperparams: {policy_kwargs: {features_extractor_kwargs: {centre_rows: true}}}
  algos:
    ppg: # It keeps this many rollouts of frames in memory.
      hyperparams: {n_policy_iterations: 8}
