"""A warehouse's ordinary steps, without the graph that rware builds to settle every one."""

from typing import Any

from rware.warehouse import Action, Direction, RewardType

Cell = tuple[int, int]

HEADINGS = {
    Direction.UP: (0, -1),
    Direction.RIGHT: (1, 0),
    Direction.DOWN: (0, 1),
    Direction.LEFT: (-1, 0),
}
_CLOCKWISE = list(HEADINGS)
_TURNS = {
    action.value: dict(zip(_CLOCKWISE, _CLOCKWISE[by:] + _CLOCKWISE[:by], strict=True))
    for action, by in ((Action.RIGHT, 1), (Action.LEFT, -1))
}
_FORWARD, _TOGGLE_LOAD = Action.FORWARD.value, Action.TOGGLE_LOAD.value
AGENTS, SHELVES = 0, 1  # The layers of `Warehouse.grid`.


def step(house: Any, actions: list[int]) -> list[float]:
    """Leaves the house as `house.step` would, and returns the rewards.

    rware itself takes the steps that may deliver a shelf, or in which agents vie for a cell.
    """
    targets = {
        agent: target
        for agent, action in zip(house.agents, actions, strict=True)
        if action == _FORWARD and (target := _cell_ahead(house, agent))
    }
    if len(set(targets.values())) < len(targets) or _may_deliver(house, targets):
        return house.step(actions)[1]
    _drop_blocked(house, targets)
    _move(house.grid, targets)
    rewards = [0.0] * len(actions)
    for row, (agent, action) in enumerate(zip(house.agents, actions, strict=True)):
        if action in _TURNS:
            agent.dir = _TURNS[action][agent.dir]
        elif action == _TOGGLE_LOAD:
            rewards[row] = _toggle_load(house, agent)
    house._cur_steps += 1
    house._cur_inactive_steps += 1
    return rewards


def _cell_ahead(house: Any, agent: Any) -> Cell | None:
    """None if a wall is in the way, or if a standing shelf is in the way of a carried one."""
    (dx, dy), (height, width) = HEADINGS[agent.dir], house.grid_size
    x, y = agent.x + dx, agent.y + dy
    if not (0 <= x < width and 0 <= y < height):
        return None
    if agent.carrying_shelf and house.grid[SHELVES, y, x]:
        other = _agent_at(house, (x, y))
        if not (other and other.carrying_shelf):
            return None
    return x, y


def _agent_at(house: Any, cell: Cell) -> Any:
    number = house.grid.item(AGENTS, cell[1], cell[0])
    return house.agents[number - 1] if number else None


def _may_deliver(house: Any, targets: dict[Any, Cell]) -> bool:
    for agent in house.agents:
        is_wanted = agent.carrying_shelf in house.request_queue
        if is_wanted and ((agent.x, agent.y) in house.goals or targets.get(agent) in house.goals):
            return True
    return False


def _drop_blocked(house: Any, targets: dict[Any, Cell]) -> None:
    """An agent stays if the one ahead of it stays, or wants to swap places with it."""
    is_settled = False
    while not is_settled:
        is_settled = True
        for agent, target in list(targets.items()):
            ahead = _agent_at(house, target)
            if ahead and (ahead not in targets or targets[ahead] == (agent.x, agent.y)):
                del targets[agent]
                is_settled = False


def _move(grid: Any, targets: dict[Any, Cell]) -> None:
    # All leave before any arrives, since one may follow another.
    for agent in targets:
        grid[AGENTS, agent.y, agent.x] = 0
        if agent.carrying_shelf:
            grid[SHELVES, agent.y, agent.x] = 0
    for agent, (x, y) in targets.items():
        agent.x, agent.y = x, y
        grid[AGENTS, y, x] = agent.id
        if shelf := agent.carrying_shelf:
            shelf.x, shelf.y = x, y
            grid[SHELVES, y, x] = shelf.id


def _toggle_load(house: Any, agent: Any) -> float:
    """Returns the reward: two-stage tasks pay their second half for putting a shelf back."""
    if not agent.carrying_shelf:
        if number := house.grid.item(SHELVES, agent.y, agent.x):
            agent.carrying_shelf = house.shelfs[number - 1]
        return 0.0
    if house.highways[agent.y, agent.x]:
        return 0.0
    is_paid = agent.has_delivered and house.reward_type == RewardType.TWO_STAGE
    agent.carrying_shelf, agent.has_delivered = None, False
    return 0.5 * is_paid
