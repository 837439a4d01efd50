"*NoFrameskip-v4": &atari
  wrappers: [sb3x.wrappers:AtariFrames]
  n_envs: 4
  n_timesteps: 5_000_000
  hyperparams: &hyperparams
    learning_starts: 20_000
    batch_size: 64
    n_steps: 3
    ent_coef: auto_0.05
    policy_kwargs: {net_arch: []}

ALE/*:
  <<: *atari
  env_kwargs: {frameskip: 1}

MiniGrid-*:
  wrappers: [minigrid.wrappers:OneHotPartialObsWrapper, minigrid.wrappers:FlatObsWrapper]
  n_envs: 8
  n_timesteps: 200_000
  hyperparams:
    <<: *hyperparams
    buffer_size: 50_000
    learning_starts: 2000
    train_freq: 2
    ent_coef: auto_0.005
    policy_kwargs: {net_arch: [64, 64]}
