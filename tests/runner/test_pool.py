import os
import subprocess
import sys
from functools import partial
from operator import call

import pytest

from bayescmp import threads
from bayescmp.runner import pool


def test_an_idle_worker_takes_over_half_of_a_long_queue():
    tasks = [partial(os.getpid) for _ in range(20)]
    endings = list(pool.run(call, [tasks], jobs=2))
    assert {id(each) for each, _ in endings} == set(map(id, tasks))
    assert len({process for _, process in endings} - {os.getpid()}) == 2


def test_a_task_that_kills_its_worker_fails_alone():
    tasks = [partial(str, 1), partial(os._exit, 9), partial(str, 2), partial(str, 3)]
    outcomes = dict(pool.run(call, [tasks], jobs=2))
    assert [outcomes[each] for each in tasks] == ["1", pool.WORKER_DIED, "2", "3"]


def test_workers_divide_the_cores():
    outcomes = dict(pool.run(call, [[partial(threads.count)], [partial(threads.count)]], jobs=2))
    assert list(outcomes.values()) == [max(threads.count() // 2, 1)] * 2


def test_a_workers_failure_to_write_stops_the_run(tmp_path):
    with pytest.raises(FileNotFoundError):
        list(pool.run(call, [[partial(open, tmp_path / "absent" / "cell", "w")]], jobs=1))


_FORKING = """
import sys
import numpy
from threadpoolctl import threadpool_info
from bayescmp.runner import pool

def work(task):
    return f"{'numpy' in sys.modules} {max(each['num_threads'] for each in threadpool_info())}"

print(*{said for _, said in pool.run(work, [[1, 2], [3]], jobs=2, fork=True)})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")
def test_forked_workers_inherit_the_imports_but_divide_the_cores():
    """In a new interpreter, since this one has other tests' threads."""
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    said = subprocess.check_output([sys.executable, "-c", _FORKING], env=environment, text=True)
    assert said.split() == ["True", "1"]
