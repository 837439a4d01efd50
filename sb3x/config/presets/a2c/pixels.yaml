# The values for Atari are RL Baselines3 Zoo's.
"*NoFrameskip-v4": &atari
  wrappers: [sb3x.wrappers:AtariFrames]
  n_envs: 16
  n_timesteps: 10_000_000
  hyperparams:
    ent_coef: 0.01
    vf_coef: 0.25
    policy_kwargs:
      optimizer_class: stable_baselines3.common.sb2_compat.rmsprop_tf_like:RMSpropTFLike
      optimizer_kwargs: {eps: 1e-5}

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
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams: {learning_rate: lin_1e-4, n_steps: 16, gae_lambda: 0.95}

MiniGrid-*:
  wrappers: [minigrid.wrappers:OneHotPartialObsWrapper, minigrid.wrappers:FlatObsWrapper]
  n_envs: 16
  n_timesteps: 500_000
  hyperparams: {learning_rate: 1e-3, n_steps: 8, gae_lambda: 0.95, ent_coef: 0.01}

Doom*:
  n_envs: 8
  n_timesteps: 1_000_000
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams:
    n_steps: 16
    gae_lambda: 0.95
    ent_coef: 0.01
    policy_kwargs: {features_extractor_class: "sb3x.networks.small_cnn:SmallCNN", net_arch: []}
