"""The particle envs of Lowe et al. (2017), on arrays, with the rules of Farama's mpe2."""
