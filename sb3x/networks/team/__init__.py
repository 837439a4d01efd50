"""The networks of a team. Tensors are `[batch, time, agent, ...]`."""
