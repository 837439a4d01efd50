"""Draws the README's pictures from two runs.

sb3x train --algo maskable_ppo --env Portfolio-v0 --run-dir runs/portfolio
sb3x backtest runs/portfolio
sb3x train --algo ppo --env DoomDefendCenter-v0 -n 51200 --run-dir runs/doom
python docs/make_images.py runs/portfolio runs/doom
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import DateFormatter, YearLocator
from matplotlib.figure import Figure
from PIL import Image

import sb3x
from sb3x.backtest.charts import line_style
from sb3x.backtest.summary import strategy_name
from sb3x.run.folder import RunFolder

IMAGES = Path(__file__).with_name("images")
SIZE, DPI = (5.4, 3.0), 130


def backtest(run: RunFolder) -> Figure:
    wealth = pd.read_csv(run.backtest / "wealth.csv", index_col="date", parse_dates=True)
    figure = Figure(SIZE, DPI, layout="constrained")
    axes = figure.add_subplot()
    for name in wealth.drop(columns="cash").iloc[-1].sort_values(ascending=False).index:
        label = f"{strategy_name(name)}, {wealth[name].iloc[-1] - 1:+.0%}"
        axes.plot(wealth[name], label=label, **line_style(name))
    axes.set_title("Wealth on the test split, after fees", fontsize=10)
    axes.legend(frameon=False, fontsize=9)
    axes.xaxis.set(major_locator=YearLocator(), major_formatter=DateFormatter("%Y"))
    axes.tick_params(labelsize=9)
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def doom(run: RunFolder, kills: int = 4) -> Figure:
    """The step before the agent's `kills`-th kill, or else before its episode's end."""
    agent = sb3x.load(run.path)
    with gym.make(run.read_config().env, render_mode="rgb_array") as env:
        observation, info = env.reset(seed=0)
        is_over = False
        while not is_over and info.get("score", 0) < kills:
            screen, frames = env.render(), observation
            action, _ = agent.predict(observation, deterministic=True)
            observation, _, terminated, truncated, info = env.step(action)
            is_over = terminated or truncated
    figure = Figure(SIZE, DPI, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[4, 3])
    left.imshow(screen, interpolation="nearest")
    left.set_title("The game", fontsize=10)
    framed = [np.pad(frame, 1, constant_values=255) for frame in frames]
    right.imshow(np.block([framed[:2], framed[2:]]), "gray", interpolation="nearest")
    right.set_title("What the agent observes", fontsize=10)
    for axes in (left, right):
        axes.set_axis_off()
    return figure


def save(figure: Figure, name: str) -> None:
    """With a palette, which keeps the file small."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(IMAGES / name, optimize=True)


if __name__ == "__main__":
    portfolio_run, doom_run = map(RunFolder, sys.argv[1:])
    save(backtest(portfolio_run), "backtest.png")
    save(doom(doom_run), "doom.png")
