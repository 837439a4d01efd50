"""Whether the portfolio presets find a weak edge, and leave equal weight alone where there is none.

python benchmarks/edges.py [MARKET...] [--algo NAME] [--env ID] [--seeds N...]

Each seed makes its own market. The figures are test Sharpe ratios, less equal weight's.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import markets
import numpy as np
from common import parse_tables, print_header, print_row

from sb3x.config.resolve import resolve_config
from sb3x.envs import PortfolioEnv
from sb3x.envs.portfolio.performance import sharpe_ratio
from sb3x.envs.portfolio.targets import ExactWeights
from sb3x.run.train import TrainingRun


class RuleWeights(ExactWeights):
    """An action of None holds, and one of all zeros sells everything."""

    def _targets(self, actions, held):
        if actions is None:
            return held
        return super()._targets(actions, held) if actions.any() else np.zeros_like(held)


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
    agent, equal_weight = (result["test"][name]["sharpe"] for name in ("agent", "equal_weight"))
    rule = float(sharpe_ratio(np.expm1(log_returns), 252))
    print(f"{kind}, seed {seed}: {agent - equal_weight:+.3f}", file=sys.stderr)
    return agent - equal_weight, rule - equal_weight, result["illegal_actions"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", default="maskable_ppo")
    parser.add_argument("--env", default="Portfolio-v0")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), metavar="N")
    args = parse_tables(parser, list(markets.KINDS))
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
