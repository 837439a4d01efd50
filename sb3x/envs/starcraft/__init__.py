"""StarCraft II battles as teams, on three simulators: SMAC, SMAClite and SMAX."""
