import os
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
