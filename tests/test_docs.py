import re
import shlex
from pathlib import Path

import nbclient
import nbformat
import pytest
from stable_baselines3.common.logger import KVWriter, Logger

import sb3x
from docs import make_algorithms
from sb3x.cli import _parse
from tests.algorithms.test_contract import BRIEF, CASES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    for block in blocks(page, "sh|bash"):
        for line in block.replace("\\\n", " ").splitlines():
            if words := shlex.split(line.partition(" > ")[0], comments=True):
                yield words


@pytest.mark.slow
@pytest.mark.parametrize(
    "code", [pytest.param(code, id=page.name) for page in PAGES for code in blocks(page, "python")]
)
def test_the_python_examples_run(code, cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Path("mlruns").absolute().as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    if "runs/my-run" in code:
        command = "train --algo maskable_ppo --env Portfolio-v0 -n 1 --run-dir runs/my-run"
        assert cli(*command.split())[0] == 0
    exec(code, {"__name__": "__main__"})


@pytest.mark.slow
def test_the_tutorial_runs_in_jupyter_to_a_report_and_an_onnx_file(tmp_path):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    assert "100%|" in outputs
    assert "<iframe srcdoc=" in outputs
    (run,) = tmp_path.glob("runs/*")
    assert (run / "policy.onnx").is_file()
    assert sb3x.Run(run).evaluate()["mean_return"] == sb3x.Run(run).result["mean_return"]


@each_page
def test_the_commands_are_valid(page, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    for program, *arguments in commands(page):
        if program == "python" and arguments[0].endswith(".py"):
            assert Path(arguments[0]).is_file(), arguments[0]
        elif program == "sb3x":
            parsed = _parse(arguments)
            if parsed.command == "train" and not (parsed.config or parsed.resume):
                status, _, error = cli(*arguments, "--dry-run")
                assert status == 0, error


@each_page
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_links_every_page():
    unlinked = [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in prose(PAGES[0])]
    assert unlinked == ["index.md"]


def test_the_table_of_algorithms_is_current():
    written = make_algorithms.PAGE.read_text("utf-8")
    assert written == make_algorithms.page(), "Run `python docs/make_algorithms.py`."


class Names(KVWriter, set):
    def write(self, key_values, key_excluded, step=0):
        self.update(key_values)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The env's actions are flattened")
def test_the_page_of_metrics_has_all_that_is_logged_and_no_more(cli):
    logged = Names()

    def learn(model, callback=None):
        model.set_logger(Logger(None, [logged]))
        model.learn(BRIEF, callback, log_interval=1).logger.dump()

    for case in {case.algorithm.name: case for case in CASES}.values():
        learn(case.model())
    rates = {"actor_learning_rate": 1e-3, "critic_learning_rate": 1e-3}
    learn(sb3x.TD3("MlpPolicy", "Pendulum-v1", learning_starts=BRIEF - 1, noise_std=0.1, **rates))
    model = sb3x.PPO(
        "MlpPolicy", "Platform-v0", n_steps=64, n_epochs=1, clip_range_vf=1.0, curiosity=1
    )
    learn(model, sb3x.EvalCallback(sb3x.make_vec_env("Platform-v0"), eval_freq=64, verbose=0))
    command = (
        "train --algo ippo --env MPESpread-v0 --env-kwargs terminate_on_success=true -n 100 "
        "--n-envs 1 --groups agent=ippo --hyperparams n_steps=32 eval_episodes=1 --run-dir run"
    )
    assert cli(*command.split())[0] == 0
    header = Path("run/progress.csv").read_text().partition("\n")[0]
    logged.update(header.replace("/agent/", "/").replace("_agent", "_GROUP").split(","))
    command = "train --algo ppo --env tests.game_probes:Kuhn -n 1 --run-dir game"
    assert cli(*command.split())[0] == 0
    columns = sb3x.Run("game").progress
    logged.update(re.sub(r"random(/p\d)?", "OPPONENT", name) for name in columns)

    first_cells = re.findall(r"^\| (`.*?`) \|", prose(ROOT / "docs/metrics.md"), re.MULTILINE)
    assert set(logged) == set(re.findall(r"`(.*?)`", " ".join(first_cells)))
