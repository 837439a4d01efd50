"""Installs what a task needs, and runs it. It needs only Python, on any system.

train     the main job
check     lint, types and the quick tests
test      all that CI runs: those, the slow tests and the docs
lint      ruff, the import layers and mypy
docs      the site, in build/docs
install   only the packages
lowest    the quick tests on the lowest versions that setup.cfg admits
newest    the quick tests on the newest Python and versions, or on the python named after it
pins      whether constraints.txt resolves from wheels, for each system and Python
"""

import configparser
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
SYSTEMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
PYTEST = ("pytest", "--numprocesses=2", "--dist=loadgroup", "--no-loadscope-reorder")
QUICK = (*PYTEST, "-m", "not slow and not gpu")


def program(name: str, venv: Path = VENV) -> Path:
    return venv / ("Scripts" if os.name == "nt" else "bin") / name


def run(name: str, *arguments: object, venv: Path = VENV) -> None:
    print(name, *arguments, flush=True)
    subprocess.run([program(name, venv), *map(str, arguments)], cwd=ROOT, check=True)


def install(target: str = ".[dev]") -> None:
    """Again only once a list of packages has changed."""
    mark = VENV / (".installed" if target == "." else ".installed-dev")
    lists = (ROOT / name for name in ("setup.cfg", "pyproject.toml", "constraints.txt"))
    if mark.exists() and all(each.stat().st_mtime <= mark.stat().st_mtime for each in lists):
        return
    if Path(sys.prefix) != VENV:  # Windows cannot replace a python that is running.
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    run("python", "-m", "pip", "install", "-c", "constraints.txt", "-e", target)
    mark.touch()


def train() -> None:
    install(".")
    run("python", "scripts/train.py", "--algo", "maskable_ppo", "--env", "Portfolio-v0")


def lint() -> None:
    install()
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    run("lint-imports")
    run("mypy")


def docs() -> None:
    install()
    run("sphinx-build", "--fail-on-warning", "--quiet", "--fresh-env", "docs", "build/docs")


def check() -> None:
    lint()
    run(*QUICK)


def test() -> None:
    install()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda task: task(), (lint, docs)))
    run(*PYTEST)


def lowest() -> None:
    _check_elsewhere("lowest", PYTHONS[0], "lowest-direct")


def newest(python: str = PYTHONS[-1]) -> None:
    _check_elsewhere("newest", python, "highest")


def _check_elsewhere(name: str, python: str, resolution: str) -> None:
    install()
    venv = ROOT / "build" / name
    run("uv", "venv", "--clear", "--python", python, venv)
    run("uv", "pip", "install", "--python", venv, "--resolution", resolution, "-e", ".[dev]")
    run(*QUICK, venv=venv)


def requirements(*extras: str) -> Iterator[str]:
    """Those of setup.cfg with these extras, read without building the package."""
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg", encoding="utf-8")

    def unfolded(lines: str) -> Iterator[str]:
        for line in lines.strip().splitlines():
            if line.startswith("sb3x["):
                for extra in line.removeprefix("sb3x[").rstrip("]").split(","):
                    yield from unfolded(setup["options.extras_require"][extra])
            else:
                yield line

    own = [f"sb3x[{extra}]" for extra in extras]
    return unfolded("\n".join([setup["options"]["install_requires"], *own]))


def pins() -> None:
    install()
    for system, python in product(SYSTEMS, PYTHONS):
        print(system, python, flush=True)
        options = f"-c constraints.txt --python-platform {system} --python-version {python}"
        subprocess.run(
            [program("uv"), *f"pip compile - --quiet --only-binary :all: {options}".split()],
            input="\n".join(requirements("dev")).encode(),
            stdout=subprocess.DEVNULL,
            env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"},
            cwd=ROOT,
            check=True,
        )


if __name__ == "__main__":
    tasks = {f.__name__: f for f in (train, check, test, lint, docs, install, lowest, newest, pins)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    try:
        tasks[sys.argv[1]](*sys.argv[2:])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
