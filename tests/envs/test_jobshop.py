import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sb3x.envs import jobshop
from sb3x.envs.jobshop import JobShopEnv
from sb3x.envs.jobshop.or_library import read_or_library
from sb3x.errors import InputError

SMALL = "3 2\n0 3 1 2\n0 1 1 5\n1 2 0 4\n"
PRIORITIES = {
    jobshop.shortest_processing_time: lambda left: -left[0],
    jobshop.most_work_remaining: sum,
    jobshop.most_operations_remaining: len,
}


def play(env, rule, seed=0):
    seen, total, is_over = env.reset(seed=seed)[0], 0.0, False
    while not is_over:
        assert np.isfinite(seen["jobs"]).all()
        seen, reward, is_over, _, info = env.step(rule(seen, env.action_masks()))
        total += reward
    assert -total == pytest.approx(info["makespan"])
    return info


def non_delay(machines, durations, priority):
    """The textbook's: of the operations that can start first, that of the highest priority."""
    starts = [[] for _ in machines]
    job_free, machine_free = [0] * len(machines), [0] * machines.shape[1]
    while todo := [
        (job, len(own)) for job, own in enumerate(starts) if len(own) < len(machine_free)
    ]:
        ready = {each: max(job_free[each[0]], machine_free[machines[each]]) for each in todo}
        job, step = min(
            todo, key=lambda each: (ready[each], -priority(durations[each[0], each[1] :]))
        )
        starts[job].append(ready[job, step])
        job_free[job] = machine_free[machines[job, step]] = starts[job][-1] + durations[job, step]
    return {"makespan": max(job_free), "starts": starts}


@given(
    st.integers(0, 1000), st.integers(1, 6), st.integers(1, 5), st.sampled_from(list(PRIORITIES))
)
def test_each_rule_makes_its_non_delay_schedule(seed, n_jobs, n_machines, rule):
    info = play(env := JobShopEnv(n_jobs, n_machines), rule, seed)
    assert info == non_delay(env.machines, env.durations, PRIORITIES[rule])


def test_a_file_is_scheduled_and_drawn(tmp_path):
    (file := tmp_path / "small.txt").write_text(SMALL)
    env = JobShopEnv(instance=file, render_mode="rgb_array")
    empty = env.render()
    info = play(env, jobshop.most_work_remaining)
    assert info == {"makespan": 9, "starts": [[1, 7], [0, 2], [0, 4]]}
    assert (env.render() != empty).any()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    st.integers(0, 1000),
    st.sampled_from(["", "# 4 by 3, of 1963\n", " +++++\n instance a\n +++++\n 4x3 by Someone\n"]),
    st.sampled_from([" ", "\t", "   "]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([0, 1]),
)
def test_a_file_reads_back_however_it_was_saved(tmp_path, seed, title, gap, encoding, first):
    rng = np.random.default_rng(seed)
    machines, durations = rng.random((4, 3)).argsort(1), rng.integers(0, 200, (4, 3))
    rows = [[4, 3], *np.stack([machines + first, durations], 2).reshape(4, -1)]
    text = title + "\r\n".join(gap + gap.join(map(str, row)) for row in rows) + "\n\n +++++\n"
    (file := tmp_path / "shop.txt").write_bytes(text.encode(encoding))
    np.testing.assert_equal(tuple(read_or_library(file)), (machines, durations))


def test_one_of_several_instances_is_picked_by_name(tmp_path):
    text = f"2 instances follow.\ninstance one\n1 1\n0 7\n+++\ninstance two\n{SMALL}"
    (file := tmp_path / "both.txt").write_text(text)
    assert JobShopEnv(instance=file, instance_name="two").n_jobs == 3
    with pytest.raises(InputError, match=r"holds one, two\. Pick one with instance_name"):
        JobShopEnv(instance=file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL.replace("1 2 0 4\n", ""), "announces 3 jobs, but it has 2"),
        (SMALL.replace("0 1 1 5", "0 1 1"), "Line 3 .* 4 whole numbers"),
        (SMALL.replace("0 1 1 5", "0 1 1 -5"), "Line 3 .* '0 1 1 -5'"),
        (SMALL.replace("0 1 1 5", "0 1 1 five"), "Line 3"),
        (SMALL.replace("0 1 1 5", "0 1 5 1"), "Line 3 .* names machine 5"),
        ("", "no line with the numbers"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message, tmp_path):
    (file := tmp_path / "shop.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        JobShopEnv(instance=file)
