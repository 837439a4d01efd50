"""From an observation's tensors to each set's rows, their presence and their edges."""

from typing import Any, NamedTuple

import torch as th
from gymnasium import spaces

from sb3x.networks.rows import row_mean
from sb3x.wrappers.set_layout import Edges, RowSet, by_key, row_width


class Rows(NamedTuple):
    values: th.Tensor
    """`[feature, row, batch]`. Those of an absent row are finite, and mean nothing."""
    present: th.Tensor
    """`[row, batch]`, of 0 and 1."""
    links: th.Tensor | None = None
    """`[batch, channel, row, other row]`. The first two channels are 1 for an edge in and an edge
    out, and each feature of the edges adds two more."""

    def pooled(self) -> th.Tensor:
        """`[feature + 1, batch]`: the mean row, and how few rows there are.

        A maximum beside the mean learnt no better on tours, and costs as much as a layer.
        """
        count = self.present.sum(0, keepdim=True)
        mean = row_mean(self.values, self.present / count.clamp(min=1.0))
        return th.cat([mean, 2.0 * (count + 1.0).rsqrt()])


def input_widths(rows: RowSet, space: spaces.Space[Any]) -> tuple[int, int]:
    """The features and the channels of what `read_rows` gives."""
    parts, edges = by_key(space), rows.edges
    width = sum(row_width(parts[key]) for key in rows.columns)
    if edges is None:
        return width, 0
    n_features = 1 if edges.is_matrix else sum(row_width(parts[key]) for key in edges.features)
    return width + 2 * (1 + n_features), 2 * (1 + n_features)


def read_rows(rows: RowSet, parts: dict[str, th.Tensor], space: spaces.Space[Any]) -> Rows:
    table = _side_by_side(rows.columns, parts, space)
    marker = rows.marker(parts)
    present = th.ones_like(table[..., 0]) if marker is None else marker.to(table.dtype)
    links = None
    if marker is not None:
        table = table.where(marker[..., None], 0.0)
    if rows.edges is not None:
        links = _links(rows.edges, parts, space, present)
        table = th.cat([table, links.sum(3).asinh().mT], 2)  # Degrees, which a mean would hide.
    return Rows(table.permute(2, 1, 0).contiguous(), present.T.contiguous(), links)


def _side_by_side(keys: tuple[str, ...], parts: dict[str, th.Tensor], space: Any) -> th.Tensor:
    """`[batch, row, feature]`."""
    own = by_key(space)
    tables = [parts[key].reshape(parts[key].shape[0], -1, row_width(own[key])) for key in keys]
    return th.cat(tables, 2) if len(tables) > 1 else tables[0]


def _links(edges: Edges, parts: dict[str, th.Tensor], space: Any, present: th.Tensor) -> th.Tensor:
    given, (size, n_rows) = parts[edges.key], present.shape
    if edges.is_matrix:
        outward = th.stack([(given != 0).to(given.dtype), given], 1)
    else:
        is_edge = ((given >= 0) & (given < n_rows)).all(2)
        if edges.present is not None:
            is_edge = is_edge & (parts[edges.present] > 0.5)
        values = th.ones_like(given[..., :1])
        if edges.features:
            values = th.cat([values, _side_by_side(edges.features, parts, space)], 2)
        values = values.where(is_edge[..., None], 0.0).mT
        cells = (given[..., 0].long() * n_rows + given[..., 1].long()) * is_edge
        outward = values.new_zeros(size, values.shape[1], n_rows * n_rows)
        outward = outward.scatter_add(2, cells[:, None].expand_as(values), values)
        outward = outward.reshape(size, -1, n_rows, n_rows)
    outward = outward.where((present[:, None, :, None] * present[:, None, None]) > 0, 0.0)
    return th.stack([outward.mT, outward], 2).flatten(1, 2)
