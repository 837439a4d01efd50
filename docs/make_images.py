"""Draws the README's pictures from two runs.

sb3x train --algo maskable_ppo --env Portfolio-v0 --run-dir runs/portfolio
sb3x backtest runs/portfolio
sb3x train --algo ppo --env DoomDefendCenter-v0 --run-dir runs/doom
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


def doom(run: sb3x.Run, steps: int = 70) -> None:
    """The start of an episode, over the newest frame that the agent observes."""
    config, pictures = run.config, []
    with gym.make(config["env"], render_mode="rgb_array", **config["env_kwargs"]) as env:
        observation, _ = env.reset(seed=0)
        for _ in range(steps):
            seen = observation["screen"][-3:].transpose(1, 2, 0).repeat(2, 0).repeat(2, 1)
            pictures.append(Image.fromarray(np.vstack([env.render(), seen])).quantize(32))
            observation, *_ = env.step(run.agent.predict(observation, deterministic=True)[0])
        pause = 1000 / env.metadata["render_fps"]
    first, *rest = pictures
    first.save(IMAGES / "doom.gif", save_all=True, append_images=rest, duration=pause, loop=0)


def save(figure: Figure, name: str) -> None:
    """With a palette, which keeps the file small."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(IMAGES / name, optimize=True)


if __name__ == "__main__":
    portfolio_run, doom_run = sys.argv[1:]
    save(backtest(RunFolder(portfolio_run)), "backtest.png")
    doom(sb3x.Run(doom_run))
