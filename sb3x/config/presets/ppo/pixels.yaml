# PPO's and RecurrentPPO's values for Atari and CarRacing are RL Baselines3 Zoo's.
"*NoFrameskip-v4": &atari
  wrappers: [sb3x.wrappers:AtariFrames]
  n_envs: 8
  n_timesteps: 10_000_000
  hyperparams:
    learning_rate: lin_2.5e-4
    n_steps: 128
    batch_size: 256
    n_epochs: 4
    clip_range: lin_0.1
    ent_coef: 0.01
  algos:
    recurrent_ppo:
      hyperparams:
        policy_kwargs: {lstm_hidden_size: 128, enable_critic_lstm: false}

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
  hyperparams:
    learning_rate: lin_1e-4
    n_steps: 512
    batch_size: 128
    n_epochs: 10
    policy_kwargs: {net_arch: [256], activation_fn: GELU, ortho_init: false}
  # MaskablePPO has no gSDE.
  algos:
    ppo:
      hyperparams: &sde
        use_sde: true
        sde_sample_freq: 4
        policy_kwargs: {log_std_init: -2}
    ppg:
      hyperparams: {<<: *sde, n_policy_iterations: 8}
    recurrent_ppo:
      hyperparams:
        <<: *sde
        policy_kwargs: {log_std_init: -2, net_arch: [], lstm_hidden_size: 128, enable_critic_lstm: false}

MiniGrid-*:
  wrappers: [minigrid.wrappers:OneHotPartialObsWrapper, minigrid.wrappers:FlatObsWrapper]
  n_envs: 8
  n_timesteps: 300_000
  hyperparams:
    learning_rate: 1e-3
    n_steps: 128
    batch_size: 256
    n_epochs: 4
    ent_coef: 0.01
  algos:
    ppg:
      hyperparams: {n_policy_iterations: 16, n_aux_epochs: 3}
    recurrent_ppo:
      hyperparams:
        policy_kwargs: {lstm_hidden_size: 64, memory_span: 32, net_arch: [64]}
