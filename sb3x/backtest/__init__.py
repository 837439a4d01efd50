"""A run's agent beside simple strategies, on the same prices and at the same costs."""
