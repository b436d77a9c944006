import os
import subprocess
import sys

from espnet_ext.allocator import KEEP_FREED_MEMORY

# The page faults of taking 24 MB again and again, once a verb has run.
COUNT_FAULTS = """
import resource, sys
from espnet_ext.cli.main import main

main(["validate", sys.argv[1]])
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(20):
    blocks = [b"x" * (8 << 20) for _ in range(3)]
    del blocks
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def test_a_command_reuses_freed_memory_unless_the_user_says_otherwise(tmp_path):
    def faults(**variables):
        plain = {name: value for name, value in os.environ.items() if name not in KEEP_FREED_MEMORY}
        command = [sys.executable, "-c", COUNT_FAULTS, tmp_path]
        return int(subprocess.run(command, env=plain | variables, capture_output=True, check=True).stdout.split()[-1])

    assert 5 * faults() < faults(MALLOC_TRIM_THRESHOLD_="0")
