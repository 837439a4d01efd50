"""Runs that are stopped, killed, damaged or fed NaN."""

import errno
import json
import re
import signal
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sb3x
from sb3x.errors import Notice
from sb3x.run.checkpoint import callback, learner
from sb3x.run.evaluate import merit
from sb3x.run.folder import RunFolder
from sb3x.run.train import TrainingRun
from tests.resumes import FAMILIES, as_if_killed, assert_same_training, checkpoints, command, logs
from tests.store_runs import STORE
from tests.toys import random_prices

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]
STORED_RUNS = sorted(STORE.glob("*.tar.xz"))
OFTEN = ["--checkpoint-every", 32, "--keep-checkpoints", 9]
MISHAPS = ["--env", f"{__file__}:Mishaps", "--env-kwargs"]


class Mishaps(CartPoleEnv):
    """At its 50th step, which no evaluation env reaches, `mishap` happens."""

    def __init__(self, mishap=None):
        super().__init__()
        self.mishap, self.steps = mishap, 0
        self.lock = threading.Lock() if mishap == "unsavable" else None

    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        self.steps += 1
        mishap = self.mishap if self.steps == 50 else None
        if mishap == "observation":
            observation[2] = np.nan
        elif mishap in ("SIGINT", "SIGTERM"):
            signal.raise_signal(signal.Signals[mishap])
        reward = np.inf if mishap == "reward" else reward
        return observation, reward, terminated, self.steps % 7 == 0, info


@pytest.fixture
def run(cli, monkeypatch):
    """Gives stderr. The report, which would take most of the time, is left out."""
    monkeypatch.setattr("sb3x.run.train.write_report", lambda *_: None)

    def run(*arguments, status=0):
        outcome, _, err = cli(*arguments)
        assert outcome == status, err
        return err

    return run


@pytest.fixture
def resume(run):
    return lambda *more, status=0: run("train", "--resume", "run", *more, status=status)


def result_of(run="run"):
    result = json.loads(Path(run, "result.json").read_text())
    assert result.pop("train_seconds") > 0
    return result


@pytest.mark.parametrize("algo", FAMILIES)
def test_a_killed_run_resumes_to_the_same_weights_logs_and_result(run, resume, algo):
    run(*command(algo, *OFTEN, run="whole"))
    steps = checkpoints("whole")[1]
    as_if_killed("whole", "run", after=steps)
    err = resume()
    assert f"from step {steps}" in err
    assert "note" not in err.replace("note: The env's actions are flattened", "")
    assert_same_training("run", "whole")
    assert result_of() == result_of("whole")
    assert not list(Path("run").rglob(".*"))


@pytest.mark.parametrize("archive", STORED_RUNS, ids=lambda archive: archive.name.split(".")[0])
def test_a_stored_run_opens_repeats_its_score_and_resumes(cli, resume, archive):
    with tarfile.open(archive) as files:
        files.extractall(filter="data")
    before = logs()
    status, out, err = cli("evaluate", "run", "--json")
    assert status == 0, err
    score = json.loads(out)["mean_return"]
    assert score == pytest.approx(before["eval/mean_reward"].max(), rel=1e-3, abs=1e-5)

    err = resume("-n", 96)
    assert f"from step {before['time/total_timesteps'].max()}" in err
    assert ("no whole checkpoint" in err) == archive.name.startswith("format0")
    assert "damaged" not in err
    assert "no use for" not in err  # An attribute that a checkpoint names has been renamed.
    if "no longer fits" in err:  # Only a new version of another package may cost the episodes.
        assert re.search("the code of (?!sb3x)", err)
    assert result_of()["timesteps"] >= 96
    assert merit(result_of()) >= merit(json.loads(out))
    assert logs()[before.columns][: len(before)].equals(before)


@pytest.mark.parametrize("algo", ["pdqn", "tqc"])  # Both formats hold the same training of these.
def test_format_1_resumes_exactly_as_format_2_does(run, algo):
    for version in ("format1", "format2"):
        with tarfile.open(STORE / f"{version}-{algo}.tar.xz") as files:
            files.extractall(version, filter="data")
        run("train", "--resume", f"{version}/run", "-n", 128)
    assert_same_training("format1/run", "format2/run")


def test_a_model_alone_brings_back_its_counters_and_scaling_and_warms_up_again(run, resume):
    run(*command("rainbow", "--keep-checkpoints", 0, steps=64))
    assert "goes on from run/model.zip" in resume("-n", 88, "--keep-checkpoints", 1)
    model = sb3x.load("run", "last").model
    assert model._n_updates == 6 + 1  # Every 8 steps, but for the first 16 of each stretch.
    with zipfile.ZipFile("run/checkpoints/88/state.zip") as state:
        assert '"count": 90}' in state.read("values.json").decode()  # 64, a reset, and 24.


@pytest.mark.parametrize("algo", ["rainbow", "ars"])
def test_checkpoints_do_not_disturb_a_run(run, algo):
    run(*command(algo, "--checkpoint-every", 16))
    run(*command(algo, "--keep-checkpoints", 0, run="bare"))
    assert (len(checkpoints()), checkpoints("bare")) == (3, [])
    assert_same_training("run", "bare")


def test_a_run_killed_before_its_first_checkpoint_starts_again(run, resume):
    run(*command("ppo", run="whole"))
    as_if_killed("whole", "run", after=0)
    assert "starts again from step 0" in resume()
    assert_same_training("run", "whole")


def test_checkpoints_come_by_the_clock_and_take_a_bounded_share_of_it(run, monkeypatch):
    clock = type("Clock", (), {"now": 0.0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(callback, "time", clock)

    def taking(seconds, function):
        def slowly(*args):
            clock.now += seconds
            return function(*args)

        return slowly

    monkeypatch.setattr(sb3x.DQN, "_on_step", taking(5, sb3x.DQN._on_step))  # Two env steps.
    monkeypatch.setattr(learner, "write_values", taking(6, learner.write_values))
    run(*command("dqn"))
    assert checkpoints() == [72, 120, 128]  # After a minute, and then 120 s apart.


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_saves_after_the_update_and_loses_nothing(run, resume, cli, name):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may ignore it.
    run(*command("dqn", *MISHAPS, "mishap=none", run="whole"))
    arguments = command("dqn", *MISHAPS, f"mishap={name}")
    if name == "SIGINT":
        assert "sb3x train --resume run" in run(*arguments, status=130)
    else:
        with pytest.raises(SystemExit, match="143"):
            cli(*arguments)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert checkpoints() == [104]
    assert sb3x.load("run", "last").model.num_timesteps == 104
    resume()
    assert_same_training("run", "whole")


def test_a_larger_budget_continues_a_finished_run_as_if_unbroken(run, resume):
    run(*command("sac", run="whole"))
    run(*command("sac", steps=64))
    before = Path("run/model.zip").read_bytes()
    assert "finished already" in resume()
    assert "-n must be larger" in resume("-n", 32, status=2)
    assert Path("run/model.zip").read_bytes() == before
    resume("-n", 128)
    assert_same_training("run", "whole")
    assert RunFolder("run").read_config().n_timesteps == 128


def test_schedules_go_on_from_where_they_were_to_the_new_end(run, resume):
    to_the_end = "exploration_fraction=1 exploration_final_eps=0"
    run(*command("dqn", *OFTEN, run="whole", changes=to_the_end))
    as_if_killed("whole", "run", after=64)
    resume("-n", 256)
    table = logs().dropna(subset="rollout/exploration_rate")
    expected = np.interp(table["time/total_timesteps"], [0, 64, 256], [1, 0.5, 0])
    np.testing.assert_allclose(table["rollout/exploration_rate"], expected, atol=1e-12)

    events = EventAccumulator("run", purge_orphaned_data=False).Reload()
    for tag in ("rollout/exploration_rate", "eval/mean_reward"):
        steps = logs().dropna(subset=tag)["time/total_timesteps"]
        assert [event.step for event in events.Scalars(tag)] == steps.tolist()


def test_a_learning_rate_that_has_run_down_is_named_and_can_be_replaced(run, resume):
    run(*command("ppo", steps=64))
    assert "learning_rate=lin_0.01 has run down to 0" in resume("-n", 96)
    assert "run down" not in resume("-n", 128, "--hyperparams", "learning_rate=0.002")
    assert logs()["train/learning_rate"].dropna().tolist() == [0.005, 0, 0, 0.002]


def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(run, resume):
    run(*command("dqn", *OFTEN, run="whole"))
    as_if_killed("whole", "run", after=128)
    state = Path("run/checkpoints/128/state.zip")
    state.write_bytes(state.read_bytes().replace(b"arrays/1", b"arrays/0"))
    Path("run/checkpoints/96/model.zip").unlink()
    Path("run/checkpoints/64/checkpoint.json").write_text("")
    err = resume()
    assert "checkpoints/128 is damaged, and is passed over: state.zip is not as" in err
    assert "cannot read run/checkpoints/96/model.zip" in err
    assert "from step 32" in err
    assert_same_training("run", "whole")


def test_a_run_with_nothing_readable_is_left_as_it_is(run, resume):
    run(*command("dqn", steps=32, run="whole"))
    as_if_killed("whole", "run", after=32)
    manifest, before = Path("run/checkpoints/32/checkpoint.json"), logs()
    manifest.write_text(manifest.read_text().replace('"timesteps": 32', '"timesteps": 12'))
    assert "all that it saved is damaged" in resume(status=2)
    manifest.write_text('{"format_version": 3}')
    assert "newer sb3x" in resume(status=2)
    assert logs().equals(before)


def test_a_full_disk_leaves_the_last_checkpoint_whole(run, resume, monkeypatch):
    def fills_up(path, values, write=learner.write_values):
        write(path, values)
        if values["learner"].num_timesteps > 64:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(learner, "write_values", fills_up)
        assert "could not be written" in run(*command("dqn", run="whole"))
        err = run(*command("dqn", *OFTEN), status=1)
    assert "No space left" in err
    assert "Traceback" not in err
    assert sorted(path.name for path in Path("run/checkpoints").iterdir()) == ["32", "64"]
    resume()
    assert_same_training("run", "whole")


def test_a_run_has_one_writer_and_keeps_its_settings(run, resume):
    run(*command("dqn", steps=32))
    with pytest.warns(Notice, match="finished already"):
        first = TrainingRun(RunFolder("run").read_config(), Path("run"), resume=True)
    assert "another process is writing" in resume("-n", 64, status=2)
    first.close()
    assert "trained with seed=0" in resume("--seed", 1, status=2)
    assert "hyperparams.buffer_size=48" in resume("--hyperparams", "buffer_size=9", status=2)
    assert "no --config" in resume("--run-dir", "other", status=2)
    assert "is a checkpoint" in run("train", "--resume", "run/checkpoints/32", status=2)
    assert "not a run folder" in run("train", "--resume", "other", status=2)
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("n_envs: 2", "n_envs: 3"))
    assert "trained with n_envs=2" in resume("-n", 64, status=2)


def test_cuda_graph_may_change_like_the_device(run, resume):
    run(*command("dqn", steps=32))
    assert "cuda_graph has no effect" in resume("-n", 64, "--hyperparams", "cuda_graph=true")
    assert result_of()["timesteps"] == 64


def test_prices_may_move_but_not_change(run, resume):
    prices = random_prices()
    prices.to_csv("prices.csv")
    flags = ["--env", "PortfolioDiscrete-v0", "--env-kwargs", "prices=prices.csv"]
    run(*command("dqn", *flags, steps=32))
    Path("prices.csv").rename("moved.csv")
    prices.iloc[50, 1] *= 1.001
    prices.to_csv("prices.csv")
    assert "data of PortfolioDiscrete-v0 have changed" in resume("-n", 64, status=2)
    assert result_of()["timesteps"] == 32
    resume("-n", 64, "--env-kwargs", "prices=moved.csv")
    assert result_of()["timesteps"] == 64


def test_an_env_that_cannot_be_saved_starts_new_episodes(run, resume):
    run(*command("rainbow", *MISHAPS, "mishap=unsavable", steps=64))
    assert "new episodes, because their state cannot be saved" in resume("-n", 128)
    assert result_of()["timesteps"] == 128


def test_an_env_whose_code_was_mended_does_not_get_its_old_state_back(run, resume):
    Path("mine.py").write_text("from tests.toys import Gates\nclass Mine(Gates): pass\n")
    run(*command("pg", "--env", "mine.py:Mine", steps=64))
    Path("mine.py").write_text("from tests.toys import Gates\nclass Mine(Gates): mended = True\n")
    assert "the code of mine has changed" in resume("-n", 128)


@pytest.mark.parametrize(
    ("algo", "family", "mishap", "message"),
    [
        ("dqn", "rainbow", "observation", "NaN in its observation at index [2], after 100 steps"),
        ("ppg", "ppg", "reward", "inf in its reward, after 100 steps"),
        ("trpo", "pg", "observation", "NaN in its observation at index [2], after 98 steps"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning:sb3_contrib")
def test_nan_names_its_source_and_keeps_the_last_checkpoint(run, algo, family, mishap, message):
    err = run(*command(algo, *OFTEN, *MISHAPS, f"mishap={mishap}", family=family), status=1)
    assert f"Mishaps (env 0 of 2) gave {message}" in err
    assert checkpoints() == [32, 64, 96]
    for saved in (path.parent for path in Path("run").rglob("model.zip")):
        assert sb3x.load(saved, "last").predict(np.zeros(4))[0] in (0, 1)


@pytest.mark.parametrize("algo", ["sac", "tqc"])
def test_a_loss_that_blows_up_spoils_no_saved_model(run, algo):
    err = run(*command(algo, "--checkpoint-every", 8, changes="learning_rate=1e30"), status=1)
    assert "loss" in err
    assert "Lower the learning rate" in err
    assert checkpoints()
    for saved in (path.parent for path in Path("run").rglob("model.zip")):
        assert np.isfinite(sb3x.load(saved, "last").model.policy.parameters_to_vector()).all()


def test_an_evaluation_can_end_a_run_on_any_thread(run, resume):
    run(*command("ars", steps=1000, run="whole", changes="stop_at_eval_return=-1e6"))
    assert result_of("whole")["timesteps"] == 88
    as_if_killed("whole", "run", after=88)
    resume()
    assert result_of() == result_of("whole")

    config = RunFolder("run").read_config().model_copy(update={"stop_at_eval_return": None})
    training, seen = TrainingRun(config, Path("pruned")), []
    with ThreadPoolExecutor() as pool:
        job = pool.submit(training.train, lambda *args: seen.append(args) or len(seen) == 2, False)
    assert [steps for steps, _ in seen] == [88, 132]
    assert job.result()["mean_return"] == max(result["mean_return"] for _, result in seen)
