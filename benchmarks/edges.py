"""Whether the portfolio presets find a weak edge, and leave equal weight alone where there is none.

python benchmarks/edges.py [MARKET...] [--algo NAME] [--env ID] [--seeds N...] [--neutral]

Each seed makes its own market. The figures are test Sharpe ratios, less equal weight's.
"""

import argparse
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import markets
import numpy as np
from common import parse_tables, print_header, print_row

import sb3x
from sb3x.backtest.ensemble import open_ensemble
from sb3x.backtest.measures import against, measures
from sb3x.backtest.simulation import Simulation
from sb3x.config.resolve import resolve_config
from sb3x.envs import PortfolioEnv
from sb3x.envs.portfolio.performance import sharpe_ratio
from sb3x.envs.portfolio.targets import ExactWeights, equal_weight, follow
from sb3x.run.train import TrainingRun

NEUTRAL = {"max_short": 0.25, "max_gross": 2, "net_exposure": [-0.05, 0.05], "borrow_rate": 0.005}


class RuleWeights(ExactWeights):
    """An action of None holds, and one of all zeros sells everything."""

    def _targets(self, orders, held):
        if orders is None:
            return held
        return super()._targets(orders, held) if orders.any() else np.zeros_like(held)


def leads(kind: str, seed: int, algo: str, env: str) -> tuple[float, float, int]:
    """The agent's lead, the plain rule's, and the agent's illegal actions."""
    market = markets.make(kind, seed)
    with tempfile.TemporaryDirectory() as folder:
        kwargs = market.env_kwargs(Path(folder))
        flags = {"algo": algo, "env": env, "seed": seed, "env_kwargs": kwargs}
        run = TrainingRun(resolve_config([], flags, dry_run=False), Path(folder, "run"))
        result = run.train(progress_bar=False)
        test = PortfolioEnv(split="test", **kwargs)
    engine = RuleWeights(test.market, test.rules, test.rules.days)
    log_returns = [engine.step(market.rule(day))[0] for day in test.rules.days[:-1]]
    agent, plain = (result["test"][name]["sharpe"] for name in ("agent", "equal_weight"))
    rule = float(sharpe_ratio(np.expm1(log_returns), 252))
    print(f"{kind}, seed {seed}: {agent - plain:+.3f}", file=sys.stderr)
    return agent - plain, rule - plain, result["illegal_actions"]


def neutral_figures(seed: int, algo: str, env: str) -> list[float]:
    """A market-neutral agent's Sharpe ratio, beta and mean gross exposure, on `momentum`."""
    market = markets.make("momentum", seed)
    with tempfile.TemporaryDirectory() as folder:
        kwargs = market.env_kwargs(Path(folder)) | NEUTRAL
        run = sb3x.train(
            algo, env, seed=seed, env_kwargs=kwargs, run_dir=Path(folder, "run"), progress_bar=False
        )
        with closing(Simulation(open_ensemble(run.path, "best").first, {}, "test")) as test:
            agent = test.play(run.agent).journal
    index = follow(equal_weight, test.market, test.rules, test.days)
    gross = np.abs(agent.weights).sum(axis=1).mean()
    return [measures(agent)["sharpe"], against(agent, index)["beta"], gross]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", default="maskable_ppo")
    parser.add_argument("--env", default="Portfolio-v0")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), metavar="N")
    parser.add_argument(
        "--neutral", action="store_true", help="a long-short agent, by its own Sharpe"
    )
    args = parse_tables(parser, list(markets.KINDS))
    if args.neutral:
        print_header("Seed", "Sharpe", "Beta", "Gross exposure")
        for seed in args.seeds:
            print_row(seed, *(f"{x:.2f}" for x in neutral_figures(seed, args.algo, args.env)))
        return
    print_header("Market", "Agent", "By seed", "Plain rule", "Share of its edge", "Illegal actions")
    for kind in args.tables or markets.KINDS:
        results = [leads(kind, seed, args.algo, args.env) for seed in args.seeds]
        agents, rules, illegal = zip(*results, strict=True)
        agent, rule = statistics.mean(agents), statistics.mean(rules)
        by_seed = ", ".join(f"{lead:+.2f}" for lead in agents)
        share = f"{agent / rule:.0%}" if rule > 0 else ""
        print_row(kind, f"{agent:+.2f}", by_seed, f"{rule:+.2f}", share, sum(illegal))


if __name__ == "__main__":
    main()
