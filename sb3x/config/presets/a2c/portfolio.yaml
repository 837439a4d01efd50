Portfolio*-v0:
  n_envs: 64
  n_timesteps: 1_000_000
  policy: TiltPolicy
  normalize: {norm_obs: false, norm_reward: true}
  # The validation split is one fixed episode.
  eval_episodes: 1
  hyperparams: {learning_rate: 3e-3, n_steps: 8, gamma: 0.9, gae_lambda: 0.9, ent_coef: 0.003}
  policies:
    # PPO's preset, which takes one step for each rollout too.
    TiltPolicy:
      env_kwargs: {objective: active_return, reward_parts: true}
      n_envs: 256
      model_choice: late
      hyperparams:
        part_credit: true
        learning_rate: lin_0.08_to_0.001
        use_rms_prop: false
        normalize_advantage: true
        n_steps: 32
        gamma: 0.97
        gae_lambda: 0.95
        ent_coef: 0.0
