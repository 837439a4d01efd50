SMA*:
  n_envs: 32
  n_timesteps: 1_000_000
  eval_episodes: 64
  hyperparams:
    recurrent: true
    learning_rate: 2e-3
    n_steps: 32
    batch_size: 512
    policy_kwargs: {ortho_init: true, layer_norm: true}
  algos:
    iac: {hyperparams: {team_reward: true}}
    mfac: {hyperparams: {team_reward: true}}
    ippo: {hyperparams: {team_reward: true, n_epochs: 3}}
    mappo: {hyperparams: {team_reward: true, n_epochs: 3}}
