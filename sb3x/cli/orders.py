"""`sb3x orders`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3x import api
from sb3x.cli.arguments import add_model, add_pairs, keywords
from sb3x.cli.output import print_json, print_table, quietly

_FORMATS = {
    "asset": "",
    "side": "",
    "shares": ",.10g",
    "price": ",.6g",
    "amount": ",.2f",
    "fee": ",.2f",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder, or a sweep's for its ensemble")
    add("--prices", required=True, metavar="FILE", help="closes up to today, and 250 rows before")
    add("--holdings", metavar="FILE", help="assets and shares: a broker's export, or a typed list")
    add("--cash", required=True, type=float, metavar="AMOUNT", help="such as 25000.50")
    add("--fractional", action="store_true", help="give fractions of shares")
    add_model(parser)
    add_pairs(parser, "--env-kwargs", "the env's arguments, over those of the run")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--csv", action="store_true", help="print the orders as CSV alone")
    form("--json", action="store_true", help="print the result as JSON alone")


def run(args: Namespace) -> None:
    with quietly():
        result = api.Run(args.run).orders(**keywords(args))
    (print_json if args.json else _print_csv if args.csv else _print_orders)(result)


def _print_csv(result: Mapping[str, Any]) -> None:
    import pandas as pd

    from sb3x.backtest.ledger import as_csv

    rows = [{"date": result["date"], **order} for order in result["orders"]]
    print(as_csv(pd.DataFrame(rows, columns=["date", *_FORMATS])), end="")


def _print_orders(result: Mapping[str, Any]) -> None:
    print(f"At the close of {result['date']}, the portfolio is worth {result['wealth']:,.2f}.\n")
    rows = [
        [format(order[key], spec) for key, spec in _FORMATS.items()] for order in result["orders"]
    ]
    if rows:
        print_table([[key.capitalize() for key in _FORMATS], *rows], has_figures=True)
    else:
        print("No orders.")
    print(f"\nCash after, at these prices: {result['cash_after']:,.2f}")
