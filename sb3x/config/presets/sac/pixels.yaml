CarRacing-v3:
  wrappers:
    - sb3x.wrappers:FrameSkip: {frame_skip: 2}
    - sb3x.wrappers:PreprocessFrame: {size: 64}
    - sb3x.wrappers:FrameStack: {frame_stack: 2}
  n_envs: 2
  n_timesteps: 1_000_000
  normalize: {norm_obs: false, norm_reward: true}
  hyperparams:
    buffer_size: 300_000
    learning_starts: 5000
    train_freq: 8
    gradient_steps: 8
    n_steps: 3
    ent_coef: auto_0.1
