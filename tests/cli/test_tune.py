import json
from pathlib import Path

import pytest

from sb3x.config import yaml_text
from sb3x.config.registry import ALGORITHMS
from sb3x.experiments.jobs.plan import Request
from sb3x.experiments.tune.search import Search
from tests.fake_jobs import use_fake_cluster

pytestmark = pytest.mark.slow

TUNE = ["tune", "--algo", "a2c", "--env", "CartPole-v1", "-n", 1000, "--run-dir", "a %20 ?study"]


def gamma_of(job):
    return job.config.hyperparams["gamma"]


@pytest.fixture
def cluster(monkeypatch):
    return use_fake_cluster(monkeypatch, lambda job: 100 * gamma_of(job) + job.config.seed)


def tuned(cli, *arguments):
    status, out, err = cli(*TUNE, *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def test_a_search_prunes_laggards_goes_on_and_writes_its_winner(cli, cluster):
    search = ["--search", "gamma=0..1", "n_steps=log:4..1e2", "policy_kwargs.net_arch=[8],[8,8]"]
    tuned(cli, *search, "--trials", 4)
    result = tuned(cli, *search, "--trials", 10)
    gammas = [gamma_of(job) for job in cluster.started]
    assert len(set(gammas)) == len(result["trials"]) == 10
    assert not any(job.with_test for job in cluster.started)

    pruned = [trial for trial in result["trials"] if trial["state"] == "pruned"]
    assert [trial["settings"]["gamma"] for trial in pruned] == [*map(gamma_of, cluster.stopped)]
    assert min(trial["number"] for trial in pruned) >= 5
    assert result["best"]["score"] == pytest.approx(100 * max(gammas))

    text = cli("train", "--config", result["config"], "--dry-run")[1]
    assert text == Path(result["config"]).read_text()
    winner = yaml_text.parse(text, "best.yaml")
    assert (winner["hyperparams"]["gamma"], winner["eval_every"]) == (max(gammas), None)

    assert "Best config" in cli(*TUNE, *search, "--trials", 10)[1]
    assert len(cluster.started) == 10
    for change, name in ((["-n", 2000], "n_timesteps"), (["more.yaml"], "--search vf_coef")):
        Path("more.yaml").write_text("vf_coef: 0.1..1")
        status, _, err = cli(*TUNE, *search, *change)
        assert (status, f"differs in {name}" in err) == (2, True)


def test_the_default_search_starts_from_the_config_and_averages_its_seeds(cli, cluster):
    cluster.slots = 2
    result = tuned(cli, "--hyperparams", "gamma=0.5", "--seeds", 0, 4, "--trials", 3)
    assert {gamma_of(job) for job in cluster.started} == {0.5}
    assert [trial["score"] for trial in result["trials"]] == [52] * 3
    assert (result["best"]["settings"], len(result["best"]["runs"])) == ({}, 2)


def test_an_interrupted_trial_runs_again_and_does_not_count(cli, cluster):
    def interrupt_the_second(job):
        if len(cluster.started) == 2:
            raise KeyboardInterrupt
        return 1

    cluster.score = interrupt_the_second
    arguments = ["--search", "gamma=0.1..0.9", "--trials", 3]
    assert cli(*TUNE, *arguments)[0] == 130
    assert [trial["state"] for trial in tuned(cli, *arguments)["trials"]] == ["scored"] * 3
    assert gamma_of(cluster.started[1]) == gamma_of(cluster.started[2])


def test_failed_trials_do_not_end_a_search_and_equal_ones_run_once(cli, cluster):
    arguments = ["--search", "gamma=0,1", "--trials", 6]
    cluster.score = lambda job: 1 / 0
    status, _, err = cli(*TUNE, *arguments)
    assert (status, "Every trial failed. The first: division by zero" in err) == (1, True)
    cluster.score, cluster.started = lambda job: 1 / gamma_of(job), []
    states = [trial["state"] for trial in tuned(cli, *arguments)["trials"]]
    assert min(states.count("scored"), states.count("failed")) > 1
    assert [*map(gamma_of, cluster.started)].count(1) == 1


def test_a_competing_group_is_tuned_against_a_fixed_opponent(cli, cluster):
    team = ["--algo", "iql", "--env", "MPEPush-v0", "--groups", "agent=iql", "adversary=random"]
    result = tuned(cli, *team, "--search", "gamma=0.1..0.2", "--trials", 1)
    groups = cluster.started[0].config.groups
    assert groups["agent"].hyperparams["gamma"] == result["best"]["settings"]["gamma"]


@pytest.mark.parametrize("algo", sorted(ALGORITHMS.keys() - {"random"}))
def test_every_algorithm_has_a_valid_default_space(algo):
    env = "MPESpread-v0" if ALGORITHMS[algo].for_teams else "CartPole-v1"
    search = Search(Request([], {}), {"algo": algo, "env": env}, {})
    assert len(search.space) >= 2
    for end in 0, -1:
        values = {name: options.examples[end] for name, options in search.space.items()}
        assert search.config(values).hyperparams.items() >= values.items()


@pytest.mark.filterwarnings("default::sb3x.errors.Notice")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--search gamma=0.5..2", "gamma=2.0"),
        ("--search gamma=1..0", "must rise"),
        ("--search gamma=log:0..1", "from above 0"),
        ("--search gamma=0.9", "two or more values"),
        ("--search gama=0..1", "Did you mean 'gamma'"),
        ("--search env_kwargs.speed=1,2", "speed"),
        ("--search env_kwargs.split=train,test", "could not be compared"),
        ("--env Portfolio-v0 --env-kwargs split=all", "never sees the test split"),
        ("--algo iql --env MPEPush-v0", "--groups adversary=iql agent=random"),
        ("--algo random", "nothing left to tune"),
    ],
)
def test_bad_input_is_refused_before_any_trial_starts(cli, cluster, arguments, message):
    status, _, err = cli(*TUNE, *arguments.split())
    assert (status, cluster.started, list(Path().iterdir())) == (2, [], [])
    assert message in err
