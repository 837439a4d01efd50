"""How a run on a turn-based game is scored and shown."""
