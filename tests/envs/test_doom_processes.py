"""However Python or the engine ends, nothing hangs and nothing is left."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from sb3x.envs import DoomEnv

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

PLAYER = """
import sys
from sb3x.envs import DoomEnv

def play(steps):
    for _ in range(steps):
        if any(env.step(1)[2:4]):
            env.reset()

env = DoomEnv("basic")
env.reset()
try:
    print("ready", flush=True)
    while sys.argv[1] == "forever":
        play(10)
except KeyboardInterrupt:
    env.reset()
    play(10)
    print("played on")
    raise
sys.stdin.readline()
assert sys.argv[1] == "exit"
"""


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in lists for child in file.read_text().split()]
    return [each for child in children for each in (child, *descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return outcome


def shared_memory_of(pid):
    """A function that lists the engine's files in /dev/shm."""
    arguments = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    instance = arguments[arguments.index("+viz_instance_id") + 1]
    return lambda: list(Path("/dev/shm").glob(f"*{instance}"))


@pytest.fixture
def start(tmp_path):
    """Starts PLAYER as a shell would, with a working and a temporary folder of its own."""
    players = []

    def run(mode, cwd=tmp_path / "work"):
        for name in "work", "temp":
            (tmp_path / name).mkdir()
        player = subprocess.Popen(
            [sys.executable, "-c", PLAYER, mode],
            cwd=cwd,
            env={**os.environ, "TMPDIR": str(tmp_path / "temp")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        players.append(player)
        return player

    yield run
    for player in players:
        player.kill()
        player.communicate()


def assert_nothing_is_left(processes, shared_memory, tmp_path):
    eventually(lambda: not any(map(is_running, processes)))
    assert shared_memory() == []
    assert list(tmp_path.glob("*/*")) == []


@pytest.mark.parametrize(
    ("mode", "sent", "status"),
    [
        ("exit", None, 0),
        ("raise", None, 1),
        ("forever", signal.SIGINT, -signal.SIGINT),
        ("forever", signal.SIGTERM, -signal.SIGTERM),
        ("forever", signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_nothing_outlives_python(start, tmp_path, mode, sent, status):
    player = start(mode)
    assert player.stdout.readline() == "ready\n"
    keeper, engine = descendants(player.pid)
    shared_memory = shared_memory_of(engine)
    if sent:
        os.killpg(player.pid, sent)  # The whole group, as a terminal does.
    output, _ = player.communicate("\n", timeout=30)
    assert player.returncode == status
    assert output == ("played on\n" if sent == signal.SIGINT else "")
    assert_nothing_is_left([keeper, engine], shared_memory, tmp_path)


def test_nothing_outlives_a_python_that_is_killed_while_the_engine_starts(start, tmp_path):
    player = start("forever")
    eventually(lambda: len(descendants(player.pid)) == 2)
    processes = descendants(player.pid)
    shared_memory = shared_memory_of(processes[0])
    assert shared_memory()
    player.kill()
    assert_nothing_is_left(processes, shared_memory, tmp_path)


def test_the_engine_goes_when_its_keeper_is_killed_with_python(start):
    player = start("forever", cwd="/proc")  # Not even root can write there.
    assert player.stdout.readline() == "ready\n"
    keeper, engine = descendants(player.pid)
    shared_memory = shared_memory_of(engine)
    player.send_signal(signal.SIGSTOP)
    os.kill(keeper, signal.SIGKILL)
    player.kill()
    eventually(lambda: not is_running(engine))
    assert shared_memory() == []


def made_with_processes():
    before = set(descendants(os.getpid()))
    env = DoomEnv("basic")
    env.reset(seed=0)
    return env, [pid for pid in descendants(os.getpid()) if pid not in before]


@pytest.mark.parametrize("call", [lambda env: env.step(0), DoomEnv.reset], ids=["step", "reset"])
def test_a_dead_engine_is_an_error(call):
    env, (keeper, engine) = made_with_processes()
    os.kill(engine, signal.SIGKILL)
    with pytest.raises(RuntimeError, match=r"engine of basic.cfg died.*SIGKILL"):
        call(env)
    with pytest.raises(RuntimeError, match="is closed"):
        env.reset()
    env.close()
    assert not is_running(keeper)


def test_the_engine_follows_its_caller_to_a_core_and_leaves_the_caller_free():
    allowed = os.sched_getaffinity(0)
    env, (_, engine) = made_with_processes()
    with env:
        assert os.sched_getaffinity(0) == allowed
        try:
            for core in min(allowed), max(allowed):
                os.sched_setaffinity(0, {core})
                env.step(0)
                assert os.sched_getaffinity(engine) == {core}
        finally:
            os.sched_setaffinity(0, allowed)


def test_the_env_plays_where_a_core_may_not_be_chosen(monkeypatch):
    def refuse(*_):
        raise PermissionError

    for name in "sched_setaffinity", "sched_setscheduler":
        monkeypatch.setattr(os, name, refuse)
    with made_with_processes()[0] as env:
        assert env.step(0)[1] == -4


def test_an_engine_outlives_the_thread_that_made_it_but_not_its_env():
    made = []
    thread = threading.Thread(target=lambda: made.extend(made_with_processes()))
    thread.start()
    thread.join()
    time.sleep(0.3)  # For the keeper to look a few times.
    processes = made.pop()
    assert made[0].step(0)[1] == -4
    made.clear()
    assert not any(map(is_running, processes))


def test_the_engine_holds_none_of_its_owners_pipes():
    reader, writer = os.pipe2(os.O_NONBLOCK)  # Without close-on-exec, as a worker's socket is.
    with DoomEnv("basic"):
        os.close(writer)
        assert os.read(reader, 1) == b""
    os.close(reader)
