import shutil
from pathlib import Path

import pytest

from sb3x.config.run_config import check_config
from sb3x.errors import InputError
from sb3x.experiments.jobs.bundle import Bundle
from sb3x.experiments.jobs.inputs import digest, find_inputs

FILES = {
    "code/env.py": "import os, rules\nfrom pack import part\nopen('log.txt', 'a')\nA = 'level.txt'",
    "code/rules.py": "",
    "code/level.txt": "",
    "pack/__init__.py": "",
    "pack/part.py": "from . import deep",
    "pack/deep.py": "",
    "wrap.py": "",
    "prices/A.csv": "",
    "table.csv": "",
    "maps/own.wad": "",
    "maps/base.wad": "",
    "more/below/any.bin": "",
}
UNUSED = ("log.txt", "code/other.py", "pack/other.py", "prices/old/B.csv", "more/.git/HEAD")


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "my project"
    scenario = f"doom_scenario_path = own\r\ndoom_game_path = {root}/maps/base.wad\r\n"
    for name, text in {**FILES, **dict.fromkeys(UNUSED, ""), "maps/a.cfg": scenario}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    monkeypatch.chdir(root)
    paths = {"prices": f"{root}/prices", "scenario": f"{root}/maps/a.cfg", "data": ["table.csv"]}
    values = {"env": f"{root}/code/env.py:make", "wrappers": [{"wrap:Wrap": {"size": 1}}]}
    config = check_config({"algo": "ppo", "env_kwargs": {**paths, "out": "code"}, **values})
    return root, config, find_inputs(config, [Path("more")])


def test_a_runs_inputs_are_found_and_nothing_else(project):
    root, _, inputs = project
    files = {str(path.relative_to(root)) for path in inputs if path.is_file()}
    assert files == {*FILES, "maps/a.cfg"}


def test_a_new_file_changes_its_folder(project):
    before = digest(Path("prices"))
    Path("prices/C.csv").touch()
    assert digest(Path("prices")) != before
    assert Path("prices").absolute() in project[2]


def test_a_worker_uses_the_callers_files_only_if_it_has_the_same(project, tmp_path, monkeypatch):
    root, config, inputs = project
    bundle = Bundle.pack(inputs, is_local=False)
    monkeypatch.setattr("sb3x.experiments.jobs.bundle.MOST_BYTES", 10)
    too_large = Bundle.pack(inputs, is_local=False)
    assert bundle.unpack(config, tmp_path / "copies") == (config, root)
    Path("code/rules.py").write_text("changed")
    with pytest.raises(InputError, match=r"lacks .*rules\.py"):
        too_large.unpack(config, tmp_path / "copies")

    shutil.rmtree(root)
    moved, cwd = bundle.unpack(config, tmp_path / "copies")
    assert all((cwd / name).read_text() == text for name, text in FILES.items())
    assert moved.env == f"{cwd}/code/env.py:make"
    paths = {"prices": f"{cwd}/prices", "scenario": f"{cwd}/maps/a.cfg"}
    assert moved.env_kwargs == config.env_kwargs | paths
    assert f"= {cwd}/maps/base.wad\n" in (cwd / "maps/a.cfg").read_text()
