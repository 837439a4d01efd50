"""`make_vec_env` and the VecEnvs behind it."""
