"""Many runs at once: sweeps, searches, comparisons, and the jobs behind them."""
