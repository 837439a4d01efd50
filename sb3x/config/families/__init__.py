"""Each family of algorithms: its settings under SB3's names, and its `ALGORITHMS`."""
