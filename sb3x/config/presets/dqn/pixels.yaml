# The Atari values are near those of RL Baselines3 Zoo's DQN.
"*NoFrameskip-v4": &atari
  wrappers: [sb3x.wrappers:AtariFrames]
  n_envs: 4
  n_timesteps: 10_000_000
  eval_every: 250_000
  hyperparams:
    learning_starts: 100_000
    train_freq: 1
    exploration_final_eps: 0.01
  algos:
    noisy_dqn:
      hyperparams: {exploration_final_eps: 0}
    rainbow:
      hyperparams:
        learning_rate: 6.25e-5
        learning_starts: 20_000
        target_update_interval: 8000
        exploration_final_eps: 0
        policy_kwargs: {optimizer_kwargs: {eps: 1.5e-4}}

ALE/*:
  <<: *atari
  env_kwargs: {frameskip: 1}

CarRacing-v3:
  env_kwargs: {continuous: false}
  wrappers:
    - sb3x.wrappers:FrameSkip: {frame_skip: 2}
    - sb3x.wrappers:PreprocessFrame: {size: 64}
    - sb3x.wrappers:FrameStack: {frame_stack: 2}
  n_envs: 4
  n_timesteps: 1_000_000
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams:
    buffer_size: 300_000
    learning_starts: 10_000
    train_freq: 1
    n_steps: 3
    target_update_interval: 4000

MiniGrid-*:
  wrappers: [minigrid.wrappers:OneHotPartialObsWrapper, minigrid.wrappers:FlatObsWrapper]
  n_envs: 8
  n_timesteps: 200_000
  hyperparams:
    learning_rate: 5e-4
    buffer_size: 50_000
    learning_starts: 2000
    batch_size: 64
    train_freq: 2
    n_steps: 3
    target_update_interval: 1000
    exploration_fraction: 0.3
    v_min: 0
    v_max: 1
    n_quantiles: 16

Doom*: &doom
  n_envs: 4
  n_timesteps: 500_000
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams: &doom_hyperparams
    learning_rate: lin_1e-3
    buffer_size: 100_000
    learning_starts: 2000
    batch_size: 32
    train_freq: 4
    gradient_steps: 2
    n_steps: 3
    target_update_interval: 500
    exploration_fraction: 0.3
    v_min: -5
    v_max: 5
    n_quantiles: 16
    policy_kwargs: &doom_policy
      features_extractor_class: sb3x.networks.small_cnn:SmallCNN
      net_arch: [64]
      normalize_images: false # SmallCNN standardises them.

DoomBasic-v0:
  <<: *doom
  n_timesteps: 20_000
  eval_episodes: 40
  hyperparams:
    <<: *doom_hyperparams
    policy_kwargs:
      <<: *doom_policy
      features_extractor_kwargs: {rows: [0.43, 0.62]} # Where the monster stands.
