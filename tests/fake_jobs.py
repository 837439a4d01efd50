"""Run folders and a cluster with made-up returns, for tests of what is done with them."""

import json
from collections import deque

from sb3x.config.run_config import check_config
from sb3x.experiments.jobs.bundle import Bundle
from sb3x.experiments.jobs.job import Ended, Evaluated, Started


def run_files(config, returns, is_finished=True):
    """`returns` are those of evaluations at even gaps."""
    gap = config.n_timesteps // len(returns)
    rows = [f"{gap * count},{value},{value}\n" for count, value in enumerate(returns, 1)]
    files = {
        "config.yaml": config.to_yaml(),
        "progress.csv": "time/total_timesteps,rollout/ep_rew_mean,eval/mean_reward\n"
        + "".join(rows),
        "model.zip": "",
    }
    if is_finished:
        result = {"mean_return": max(returns), "timesteps": config.n_timesteps}
        files["result.json"] = json.dumps(result)
    return {name: text.encode() for name, text in files.items()}


def write_run(path, returns, is_finished=True, **values):
    config = check_config({"algo": "ppo", "env": "CartPole-v1", "n_timesteps": 600, **values})
    path.mkdir(parents=True)
    for name, content in run_files(config, returns, is_finished).items():
        (path / name).write_bytes(content)
    return path


class FakeCluster:
    """`score` gives a job's return, which it reaches in ten evaluations, or raises its error."""

    def __init__(self, score, slots=1):
        self.score, self.slots = score, slots
        self.started, self.stopped = [], []
        self._news = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._news.clear()

    def is_busy(self):
        return bool(self._news)

    def has_room(self):
        return len(self._news) < self.slots

    def start(self, job):
        self.started.append(job)
        self._news[job] = deque([Started("nowhere"), *self._play(job)])

    def stop(self, job):
        self.stopped.append(job)
        del self._news[job]

    def listen(self):
        job = next(iter(self._news))
        news = self._news[job] = self._news.pop(job)  # To the back, so that jobs take turns.
        if len(news) == 1:
            del self._news[job]
        yield job, news.popleft()

    def _play(self, job):
        try:
            returns = [self.score(job) - 9 + count for count in range(10)]
        except ArithmeticError as error:
            return [Ended(str(error), {"config.yaml": job.config.to_yaml().encode()})]
        gap = job.config.n_timesteps // 10
        evaluations = [Evaluated(gap * count, value) for count, value in enumerate(returns, 1)]
        digests = Bundle.pack(job.inputs, is_local=True).digests
        return [*evaluations, Ended(None, run_files(job.config, returns), digests)]


def skip_pages(monkeypatch):
    """Drawing one takes most of a command's time."""
    monkeypatch.setattr(
        "sb3x.experiments.compare.report.write_comparison", lambda path, *_: path.touch()
    )


def use_fake_cluster(monkeypatch, score, slots=1):
    skip_pages(monkeypatch)
    cluster = FakeCluster(score, slots)
    monkeypatch.setattr("sb3x.experiments.jobs.plan.Request.cluster", lambda *_: cluster)
    return cluster
