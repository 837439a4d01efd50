"""A frame of a portfolio: its wealth so far above, and its holdings below."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

# Multiples of 16, which video encoders want.
WIDTH, HEIGHT = 640, 400
LINE, ASSET, CASH = (214, 39, 40), (31, 119, 180), (150, 150, 150)
_LEFT, _RIGHT = 48, WIDTH - 16
_WEALTH_TOP, _WEALTH_BOTTOM = 32, 200
_BARS_TOP, _BARS_BOTTOM = 240, HEIGHT - 24


def draw_frame(
    title: str, wealth: np.ndarray, n_steps: int, assets: Sequence[str], weights: np.ndarray
) -> np.ndarray:
    """`wealth` is that of the episode's steps so far, and `weights` has cash last."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    pen.text((_LEFT, 10), f"{title}    wealth {wealth[-1]:.3f}", "black")
    pen.text((_LEFT, _BARS_TOP - 22), f"holdings    cash {weights[-1]:.0%}", "black")
    _draw_wealth(pen, wealth, n_steps)
    _draw_holdings(pen, [*assets, "cash"], weights)
    return np.array(image)


def _draw_wealth(pen: ImageDraw.ImageDraw, wealth: np.ndarray, n_steps: int) -> None:
    span = min(wealth.min(), 0.95), max(wealth.max(), 1.05)
    _draw_axis(pen, _WEALTH_TOP, f"{span[1]:.2f}")
    _draw_axis(pen, _WEALTH_BOTTOM, f"{span[0]:.2f}")
    x = np.interp(np.arange(len(wealth)), (0, n_steps), (_LEFT, _RIGHT))
    y = np.interp(wealth, span, (_WEALTH_BOTTOM, _WEALTH_TOP))
    pen.line(np.column_stack([x, y]).ravel().tolist(), LINE, width=2)
    pen.ellipse((x[-1] - 3, y[-1] - 3, x[-1] + 3, y[-1] + 3), LINE)


def _draw_holdings(pen: ImageDraw.ImageDraw, names: Sequence[str], weights: np.ndarray) -> None:
    span = min(weights.min(), 0.0), weights.max()
    zero, *tops = np.interp([0.0, *weights], span, (_BARS_BOTTOM, _BARS_TOP))
    _draw_axis(pen, _BARS_TOP, f"{weights.max():.1%}")
    _draw_axis(pen, round(zero), "0%")
    width = (_RIGHT - _LEFT) / len(weights)
    for index, (name, top) in enumerate(zip(names, tops, strict=True)):
        left, colour = _LEFT + index * width, CASH if index == len(names) - 1 else ASSET
        if weights[index]:
            top, bottom = sorted((top, zero))
            pen.rectangle((left + 0.1 * width, top, left + 0.9 * width, bottom), colour)
        if width > 20:
            label = " ".join(name.split())
            while pen.textlength(label) > width:
                label = label[:-1]
            pen.text((left + width / 2, _BARS_BOTTOM + 10), label, "black", anchor="mm")


def _draw_axis(pen: ImageDraw.ImageDraw, y: int, label: str) -> None:
    pen.line((_LEFT, y, _RIGHT, y), "lightgray")
    pen.text((_LEFT - 4, y), label, "black", anchor="rm")
