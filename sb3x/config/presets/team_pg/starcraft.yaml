SMA*:
  n_envs: 64
  n_timesteps: 700_000
  eval_episodes: 128
  eval_every: 70_000
  hyperparams:
    recurrent: true
    learning_rate: 2e-3
    final_lr_fraction: 0.1
    gamma: 0.97
    gae_lambda: 0.8
    ent_coef: 0.02
    n_steps: 32
    batch_size: 512
    policy_kwargs: {ortho_init: true, layer_norm: true}
  algos:
    iac: {hyperparams: {team_reward: true}}
    mfac: {hyperparams: {team_reward: true}}
    ippo: {hyperparams: {team_reward: true, n_epochs: 3}}
    mappo: {hyperparams: {team_reward: true, n_epochs: 3}}
