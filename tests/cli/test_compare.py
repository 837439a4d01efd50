import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import trim_mean

from sb3x.experiments.compare.report import band
from sb3x.experiments.compare.statistics import bootstrap_interval, interquartile_mean
from tests.fake_jobs import skip_pages, write_run

SCORES = st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30)


def compared(cli, *arguments):
    with pytest.MonkeyPatch.context() as monkeypatch:
        skip_pages(monkeypatch)
        status, out, err = cli("compare", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


@given(SCORES, st.integers(1, 3))
def test_the_iqm_is_scipys_trimmed_mean_when_envs_have_as_many_runs(scores, n_envs):
    strata = [np.array(scores) * (env + 1) for env in range(n_envs)]
    expected = trim_mean(np.concatenate(strata), 0.25)
    assert interquartile_mean(strata) == pytest.approx(expected, abs=1e-6)


def test_an_env_with_more_runs_weighs_no_more():
    assert interquartile_mean([np.zeros(10), np.ones(2)]) == pytest.approx(0.5)


def test_the_bootstrap_draws_within_each_env():
    assert bootstrap_interval([np.zeros(4), np.ones(4)]) == pytest.approx([0.5, 0.5])
    assert bootstrap_interval([np.array([1.0, 3.0])]) == pytest.approx([1, 3])
    assert bootstrap_interval([np.ones(1), np.ones(4)]) is None


def test_intervals_hold_the_true_value_about_as_often_as_they_claim():
    samples = np.random.default_rng(0).normal(size=(200, 20))
    intervals = np.array([bootstrap_interval([sample], 400) for sample in samples])
    assert 0.88 <= np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) <= 0.99


def test_a_short_run_is_not_drawn_past_its_end():
    rows = band([np.array([[10, 0], [30, 4]]), np.array([[10, 2], [20, 6]]), np.empty((0, 2))])
    expected = [[10, 1, 0, 2, 2], [20, 4, 2, 6, 2], [30, 4, np.nan, np.nan, 1]]
    np.testing.assert_allclose(rows, expected)


def test_runs_are_grouped_by_what_differs(cli):
    for seed, score in enumerate([0, 10, 20, 1000]):
        write_run(Path(f"runs/a{seed}"), [score, -1], seed=seed, device=["cpu", "auto"][seed % 2])
    write_run(Path("runs/deep/b"), [5], hyperparams={"learning_rate": 0.01})
    write_run(Path("runs/c"), [7], algo="dqn", n_envs=4)
    groups = compared(cli, "runs", "runs/a0")["groups"]
    assert [(group["name"], group["iqm"]) for group in groups] == [
        ("ppo learning_rate=0.0003", 15),
        ("dqn", 7),
        ("ppo learning_rate=0.01", 5),
    ]
    assert groups[0]["interval"][0] < 15 < groups[0]["interval"][1]
    assert groups[1]["interval"] is None
    assert compared(cli, "runs", "--model", "last")["groups"][0]["scores"] == [-1] * 4


def test_envs_of_any_scale_count_alike_in_the_overall_score(cli):
    scores = {("ppo", "A"): [0, 0], ("a2c", "A"): [1, 1], ("ppo", "B"): [900, 1000]}
    scores |= {("a2c", "B"): [0, 0], ("dqn", "B"): [5, 5]}
    for (algo, env), values in scores.items():
        for seed, value in enumerate(values):
            write_run(Path(f"runs/{algo}{env}{seed}"), [value], algo=algo, env=env, seed=seed)
    result = compared(cli, "runs")
    overall = {row["name"]: row["iqm"] for row in result["overall"]}
    assert overall == pytest.approx({"ppo": 0.45, "a2c": 0.5})
    assert "not ranked: dqn" in result["notes"][-1]


def test_unfinished_runs_are_named_and_not_scored(cli):
    write_run(Path("runs/whole"), [1, 2])
    cut = write_run(Path("runs/cut"), [50, 60, 70], is_finished=False, seed=1)
    (cut / "progress.csv").write_bytes((cut / "progress.csv").read_bytes() + b"8")
    (write_run(Path("runs/new"), [0], False, algo="dqn") / "progress.csv").write_text("")
    assert [group["scores"] for group in compared(cli, "runs")["groups"]] == [[2], []]
    out = cli("compare", "runs")[1]
    assert "1 of 2" in out
    assert "Unfinished, so in the curves but not the scores: runs/cut, runs/new." in out


def test_a_teams_win_rate_and_groups_get_columns(cli, monkeypatch):
    skip_pages(monkeypatch)
    for seed, wins in enumerate([0.25, 0.75]):
        result = {"mean_return": 1, "win_rate": wins, "group_returns": {"red": 2 * seed}}
        run = write_run(Path(f"runs/{seed}"), [1], seed=seed)
        (run / "result.json").write_text(json.dumps(result))
    header, row, *_ = cli("compare", "runs")[1].splitlines()
    assert header.endswith("Win rate  Return of red")
    assert row.split()[-2:] == ["0.5", "1"]


def test_the_page_stands_alone_and_keeps_text_as_text(cli):
    for seed, note in enumerate(["<script>x</script>", "$\\frac$"]):
        write_run(Path(f"runs/{seed}"), [1, 2], env="<b>-v0", env_kwargs={"note": note}, seed=seed)
    assert cli("compare", "runs", "-o", "out/page.html")[0] == 0
    page = Path("out/page.html").read_text()
    assert "<svg" in page
    assert "&lt;script&gt;x" in page
    assert not any(part in page for part in ("<script", "<b>", "src=", "<link"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "nowhere does not exist"),
        ("good -o good/config.yaml", "takes an .html file"),
        ("good bad", "Cannot compare bad"),
    ],
)
def test_bad_input_is_named(cli, arguments, message):
    write_run(Path("good"), [1])
    (write_run(Path("bad"), [1]) / "config.yaml").write_text("algo: ppo")
    status, _, err = cli("compare", *arguments.split())
    assert (status, message in err, Path("compare.html").exists()) == (2, True, False)
