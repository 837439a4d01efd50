import os
import platform
import subprocess
import sys

import pytest

from sb3x.fast import allocator

# In a new process, since the setting cannot be undone.
COUNT_FAULTS = f"""
import resource, runpy
runpy.run_path({allocator.__file__!r})["keep_freed_memory"]()
for _ in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    batch = [b"x" * 2**23 for _ in range(4)]
    del batch
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def faults_of_a_later_batch(**environment):
    command = [sys.executable, "-S", "-c", COUNT_FAULTS]
    return int(subprocess.check_output(command, env={"PATH": os.defpath, **environment}))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it tunes glibc alone")
def test_freed_memory_is_reused_unless_the_user_has_tuned_malloc():
    assert faults_of_a_later_batch() < 8 < faults_of_a_later_batch(MALLOC_TRIM_THRESHOLD_="0")
