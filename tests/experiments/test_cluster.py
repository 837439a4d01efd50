"""On real Dask processes. Each is given 127.0.0.1, for its HTTP server too."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from sb3x.experiments.jobs.bundle import Bundle
from sb3x.experiments.jobs.job import Ended, Evaluated, Started
from sb3x.experiments.jobs.plan import Request
from sb3x.experiments.jobs.process import Threads, _limit
from sb3x.experiments.jobs.worker import share_of_cores
from tests.fake_jobs import skip_pages
from tests.toys import random_prices

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TINY = ["--algo", "a2c", "-n", 20, "--n-envs", 1, "--hyperparams", "eval_episodes=1"]
POLE = """
import os, pathlib, time
import gymnasium as gym

class Pole(gym.Wrapper):
    def __init__(self, fault=None, gate=None):
        super().__init__(gym.make("CartPole-v1"))
        self.fault, self.gate = fault, gate

    def step(self, action):
        if self.fault == "raise":
            raise ValueError("the pole broke")
        if self.fault == "crash":
            os._exit(9)
        while self.gate and not pathlib.Path(self.gate, "open").exists():
            pathlib.Path(self.gate, f"{os.getpid()}.waits").touch()
            time.sleep(0.05)
        return super().step(action)
"""


def wait_for(condition):
    for _ in range(6000):
        if result := condition():
            return result
        time.sleep(0.05)
    raise TimeoutError


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def sockets_of(processes):
    return {each for process in processes for each in process.net_connections("inet")}


def hosts_of(sockets):
    return {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}


def jobs_at_gate(count):
    wait_for(lambda: len(list(Path("gate").iterdir())) >= count)
    return [psutil.Process(int(file.stem)) for file in Path("gate").iterdir()]


@pytest.fixture
def pole(cli, monkeypatch):
    skip_pages(monkeypatch)
    Path("pole.py").write_text(POLE)
    Path("gate").mkdir()
    return ["--env", "pole.py:Pole", *TINY]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The address of a scheduler, and its two workers, in a folder that is not the caller's."""
    from distributed import Client

    folder, processes = tmp_path_factory.mktemp("elsewhere"), []
    quiet = {
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
        "DASK_TEMPORARY_DIRECTORY": str(folder),
    }

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        processes.append(psutil.Popen(command, cwd=folder, env=os.environ | quiet))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        file = folder / "scheduler.json"
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=300)
        assert hosts_of(sockets_of(processes)) == {"127.0.0.1"}
        yield address, processes[1:]
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


def test_workers_on_one_host_share_its_cores():
    slots = {"tcp://a:1": 1, "tcp://a:2": 2, "tcp://b:1": 1, "tcp://c:1": 16}
    assert [share_of_cores(address, slots, cores=8) for address in slots] == [2, 2, 8, 1]


def test_a_job_that_fails_or_crashes_stops_no_other(cli, pole, dask):
    grid = ["--grid", "env_kwargs.fault=raise,crash,null"]
    status, out, err = cli("sweep", *pole, *grid, "--scheduler", dask[0], "--json")
    raised, crashed, finished = json.loads(out)["jobs"]
    assert (status, finished["state"]) == (1, "finished"), err
    assert "the pole broke" in raised["error"]
    assert 'pole.py", line' in Path(raised["run"], "log.txt").read_text()
    assert "exit status 9" in crashed["error"]
    assert err.count("Retrying a2c env_kwargs.fault=crash") == 3

    cli("train", *pole, "--run-dir", "alone")
    results = [json.loads(cli("evaluate", run, "--json")[1]) for run in ("alone", finished["run"])]
    assert results[0] == results[1]
    assert results[0]["mean_return"] == finished["result"]["mean_return"]


def test_a_trial_needs_no_shared_disk_and_never_plays_the_test_split(cli, dask, monkeypatch):
    Path("own").mkdir()
    random_prices().to_csv("own/prices.csv")
    Path("own/base.py").write_text("from sb3x.envs import PortfolioEnv")
    Path("own/market.py").write_text(
        "from base import PortfolioEnv\n"
        "def make(prices, split='train'):\n"
        "    assert split != 'test'\n"
        "    return PortfolioEnv(prices, split)\n"
    )
    pack = Bundle.pack

    def pack_and_hide(*args, **kwargs):
        bundle = pack(*args, **kwargs)
        Path("own").rename("hidden")
        return bundle

    def reveal(line):
        if "scored" in line:
            Path("hidden").rename("own")

    monkeypatch.setattr(Bundle, "pack", pack_and_hide)
    monkeypatch.setattr("sb3x.experiments.tune.study.announce", reveal)
    env = ["--env", "own/market.py:make", "--env-kwargs", "prices=own/prices.csv"]
    more = ["--trials", 1, "--checkpoint-every", 10, "--scheduler", dask[0], "--json"]
    status, out, err = cli("tune", *env, *TINY, *more)
    assert status == 0, err
    best = json.loads(out)["best"]
    run = Path(best["runs"][0])
    result = json.loads((run / "result.json").read_text())
    assert (result["split"], "test" in result) == ("validation", False)
    texts = [*run.rglob("config.yaml"), run / "result.json", run / "report.html"]
    assert len(texts) > 3
    assert not any("elsewhere" in file.read_text() for file in texts)
    assert json.loads(cli("evaluate", run, "--json")[1])["mean_return"] == best["score"]


def test_a_job_is_heard_as_it_trains_and_ends_when_stopped(pole, dask):
    from sb3x.experiments.jobs.cluster import open_cluster

    flags = {"n_timesteps": 10**9, "eval_every": 10, "eval_episodes": 1}
    request = Request([], flags)
    (job,) = request.jobs(request.resolve({"algo": "a2c", "env": "pole.py:Pole"}, {}), {})
    heard = []
    with open_cluster(dask[0], None, 1) as cluster:
        cluster.start(job)
        while len(heard) < 3 and cluster.is_busy():
            heard += [news for _, news in cluster.listen()]
        assert [type(news) for news in heard] == [Started, Evaluated, Evaluated]
        # A job's process is a child of its worker's fork server.
        (process,) = [c for w in dask[1] for server in w.children() for c in server.children()]
        cluster.stop(job)
        wait_for(lambda: is_gone(process))
        assert not any(isinstance(news, Ended) for _, news in cluster.listen())


def test_a_killed_workers_job_is_retried(cli, pole, dask, monkeypatch):
    address, (victim, _) = dask
    lines, orphans = [], []

    def kill_a_busy_worker(line):
        lines.append(line)
        if line.startswith("Started") and len(lines) == 3:
            jobs_at_gate(2)
            orphans.extend(victim.children(recursive=True))
            victim.kill()
            Path("gate/open").touch()

    monkeypatch.setattr("sb3x.experiments.sweep.announce", kill_a_busy_worker)
    more = ["--env-kwargs", "gate=gate", "--seeds", 0, 1, 2, "--scheduler", address]
    status, _, err = cli("sweep", *pole, *more)
    assert status == 0, err
    assert len(list(Path("runs/sweep").glob("*/result.json"))) == 3
    assert sum(line.startswith("Retrying") for line in lines) == 1
    assert wait_for(lambda: orphans and all(map(is_gone, orphans)))


def test_the_local_cluster_keeps_to_loopback_and_ctrl_c_ends_it_all(cli, pole, monkeypatch):
    caller = psutil.Process()
    others, own_sockets = caller.children(recursive=True), sockets_of([caller])
    seen = {}

    def press_ctrl_c(line):
        if line.startswith("Started"):
            jobs_at_gate(1)
            started = [each for each in caller.children(recursive=True) if each not in others]
            # Python's own tracker of semaphores stays for as long as the caller does.
            started = [p for p in started if "resource_tracker" not in " ".join(p.cmdline())]
            seen.update(started=started, sockets=sockets_of([caller, *started]) - own_sockets)
            for process in *started, caller:
                process.send_signal(signal.SIGINT)

    monkeypatch.setattr("sb3x.experiments.sweep.announce", press_ctrl_c)
    status, _, err = cli("sweep", *pole, "--env-kwargs", "gate=gate")
    assert (status, "Run the command again" in err) == (130, True)
    assert hosts_of(seen["sockets"]) == {"127.0.0.1"}
    # The scheduler, the nanny and the worker, and the HTTP servers of two of them.
    assert sum(each.status == psutil.CONN_LISTEN for each in seen["sockets"]) == 5
    assert len(seen["started"]) >= 3
    assert all(map(is_gone, seen["started"]))


def test_an_empty_address_starts_no_default_cluster(cli, pole):
    status, _, err = cli("sweep", *pole, "--scheduler", "")
    assert (status, "--scheduler is empty" in err) == (2, True)


def test_a_job_starts_where_opencv_cannot_be_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    _limit(Threads(1, is_fixed=True))
    assert os.environ["OMP_NUM_THREADS"] == "1"


def test_a_sweep_needs_nothing_that_windows_lacks(pole):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(
        "import multiprocessing, os, signal\n"
        "del os.setsid, os.killpg, signal.pthread_sigmask, signal.SIGKILL\n"
        "multiprocessing.get_all_start_methods = lambda: ['spawn']\n"
    )
    command = [sys.executable, "-m", "sb3x", "sweep", *map(str, pole), "--json"]
    paths = os.pathsep.join([str(Path("site").absolute()), *sys.path])
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert [job["state"] for job in json.loads(done.stdout)["jobs"]] == ["finished"]
