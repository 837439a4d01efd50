# These are for the preprocessing. REINFORCE needs far more steps here than PPO does.
"*NoFrameskip-v4": &atari
  wrappers: [sb3x.wrappers:AtariFrames]
  n_envs: 8
  n_timesteps: 10_000_000
  hyperparams: &pixels {learning_rate: 5e-4, n_steps: 128, ent_coef: 0.01}

ALE/*:
  <<: *atari
  env_kwargs: {frameskip: 1}

CarRacing-v3:
  wrappers:
    - sb3x.wrappers:FrameSkip: {frame_skip: 2}
    - sb3x.wrappers:PreprocessFrame: {size: 64}
    - sb3x.wrappers:FrameStack: {frame_stack: 2}
  n_envs: 8
  n_timesteps: 4_000_000
  hyperparams: {<<: *pixels, ent_coef: 0}

MiniGrid-*:
  wrappers: [minigrid.wrappers:OneHotPartialObsWrapper, minigrid.wrappers:FlatObsWrapper]
  n_envs: 8
  n_timesteps: 1_000_000
  hyperparams: {n_steps: 128, ent_coef: 0.01}

Doom*:
  n_envs: 8
  n_timesteps: 1_000_000
  hyperparams:
    <<: *pixels
    policy_kwargs: {features_extractor_class: "sb3x.networks.small_cnn:SmallCNN", net_arch: []}
