Doom*: &doom
  n_envs: 16
  n_timesteps: 300_000
  eval_every: 75_000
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
  for_its_network: &network
    env_kwargs: &view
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

# Shaping changes only what the learner is paid. Scores stay the game's own.
DoomBasic-v0:
  <<: *doom
  n_timesteps: 60_000
  eval_every: 30_000
  eval_episodes: 48
  hyperparams: {<<: *hyperparams, n_steps: 32, batch_size: 128, gamma: 0.95}

DoomBasicNotifications-v0:
  <<: *doom
  for_its_network: {<<: *network, env_kwargs: {<<: *view, buffers: [notifications]}}

DoomDefendCenter-v0:
  <<: *doom
  n_timesteps: 150_000
  # Unless a shot costs something, it learns to spin and fire until it has no bullets.
  env_kwargs: {<<: *buttons, reward_shaping: {AMMO2: 0.15}}
  hyperparams: &hasty {<<: *hyperparams, gamma: 0.95}

DoomDefendLine-v0:
  <<: *doom
  n_timesteps: 200_000
  env_kwargs: {<<: *buttons, reward_shaping: {HITCOUNT: 0.2, HEALTH: 0.02}}

DoomHealthGathering-v0: {<<: *doom, n_timesteps: 150_000}
DoomHealthGatheringSupreme-v0: {<<: *doom, n_timesteps: 200_000}

DoomTakeCover-v0:
  <<: *doom
  n_timesteps: 150_000
  env_kwargs: {<<: *buttons, frame_skip: 6, reward_shaping: {HEALTH: 2}}
  hyperparams: *hasty

DoomMyWayHome-v0:
  <<: *doom
  env_kwargs: {<<: *buttons, frame_skip: 8}
  hyperparams: {<<: *hyperparams, curiosity: 0.3}

DoomPredictPosition-v0:
  <<: *doom
  n_timesteps: 400_000
  eval_episodes: 64
  env_kwargs: {frame_skip: 6}
  hyperparams: {<<: *hyperparams, gae_lambda: 0.95, ent_coef: 0.02}

DoomDeadlyCorridor-v0:
  <<: *doom
  n_timesteps: 250_000
  callbacks: [{"sb3x:SkillCurriculum": {first: 1, fraction: 0.4}}]
  # The scenario pays for running ahead, into the guards' fire.
  env_kwargs: {<<: *buttons, reward_shaping: {HITCOUNT: 100, HEALTH: 1, POSITION_X: -0.7}}
  hyperparams: *hasty
