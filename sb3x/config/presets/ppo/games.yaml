Game/*: &game
  n_envs: 128
  n_timesteps: 300_000
  eval_every: 30_000
  normalize: true
  self_play: {random_moves: 0.1}
  hyperparams: &hyperparams
    learning_rate: lin_3e-3
    n_steps: 16
    batch_size: 256
    n_epochs: 4
    gamma: 1.0
    gae_lambda: 0.6
    ent_coef: 0.1 # With little entropy, self-play narrows to a few lines, and circles among them.
    policy_kwargs: {net_arch: [128, 128], activation_fn: ReLU}
  algos:
    ppg:
      hyperparams: {n_policy_iterations: 8, n_aux_epochs: 3, aux_batch_size: 512}
    recurrent_ppo:
      hyperparams: {policy_kwargs: {lstm_hidden_size: 64, net_arch: [64]}}

Game/tictactoe_v*:
  <<: *game
  n_timesteps: 400_000
  self_play: {random_moves: 0.1, random_opening: 4}
  hyperparams: {<<: *hyperparams, gae_lambda: 0.5, ent_coef: 0.15}

Game/connect_four_v*:
  <<: *game
  n_timesteps: 2_400_000
  eval_every: 120_000
  normalize: false
  self_play: {snapshot_every: 60_000, self_share: 0.8, random_moves: 0, random_opening: 14}
  hyperparams:
    <<: *hyperparams
    learning_rate: lin_2e-3
    n_epochs: 2
    # Short returns credit the move that won or failed to block, and not the luck before it.
    gamma: 0.8
    gae_lambda: 0.4
    clip_range: 0.4
    ent_coef: 0.07
    vf_coef: 2
    max_grad_norm: 2
    policy_kwargs: {features_extractor_class: "sb3x.networks.board_cnn:BoardCNN", net_arch: []}
