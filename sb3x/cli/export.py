"""`sb3x export`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from sb3x import api
from sb3x.cli.arguments import add_pairs, add_run_or_zip, keywords, whole_number
from sb3x.cli.output import print_json, print_table, quietly


def add_arguments(parser: ArgumentParser) -> None:
    add_run_or_zip(parser)
    add = parser.add_argument
    where = "an .onnx file or a folder; by default RUN/policy.onnx. A .json goes beside it"
    add("-o", "--output", type=Path, metavar="PATH", help=where)
    how_many = "how many to check it on; 1000 by default"
    add("--observations", type=whole_number, default=1000, metavar="N", help=how_many)
    add_pairs(parser, "--env-kwargs", "the env's arguments for the check, over those of the run")
    add("--json", action="store_true", help="print the paths and the description as JSON alone")


def run(args: Namespace) -> None:
    with quietly():
        path = api.Run(args.run).export(**keywords(args))
    beside = path.with_suffix(".json")
    result = {"onnx": str(path), "json": str(beside), **json.loads(beside.read_bytes())}
    if args.json:
        print_json(result)
        return
    print_table(
        [
            ["Policy", f"{result['algo']} on {result['env']}, the {result['model']} model"],
            *(["Input", _signature(spec)] for spec in result["inputs"]),
            *(["Output", _signature(spec)] for spec in result["outputs"]),
            ["Check", _verdict(result["check"])],
            ["Written", f"{result['onnx']} and {result['json']}"],
        ]
    )


def _signature(spec: dict[str, Any]) -> str:
    return f"{spec['name']}: {spec['dtype']} [{', '.join(map(str, spec['shape']))}]"


def _verdict(check: dict[str, Any]) -> str:
    kind = "real" if check["source"] == "env" else "random"
    verdict = f"the same action on {check['same_actions']:,} of {check['observations']:,}"
    verdict += f" {kind} observations"
    if check["largest_difference"] is not None:
        verdict += f", to within {check['largest_difference']:.1e}"
    return verdict + ("; the rest are near-ties" if check["near_ties"] else "")
