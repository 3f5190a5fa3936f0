"""Forks are tried in a new interpreter, since this one has other tests' threads."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from bayescmp import forks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")
_START = """
import multiprocessing, os, signal, time
from bayescmp import forks
parent = os.getpid()
forked = lambda: os.getpid() != parent
met = multiprocessing.Event()  # holds the parent back until the fork has taken an item
def meet():
    met.set() if forked() else met.wait(60)
with forks.allowed():
"""


def script(body, cores=2):
    code = _START + textwrap.indent(textwrap.dedent(body), "    ")
    return subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": str(cores)},
        start_new_session=True,
    )


def printed(body, cores=2):
    out, errors = script(body, cores).communicate(timeout=120)
    assert not errors
    return out.strip()


def test_unless_allowed_the_items_are_done_here_and_in_order():
    done = list(forks.share(lambda item: os.getpid(), "abc"))
    assert done == [(item, os.getpid()) for item in "abc"]


def test_one_core_has_no_fork():
    body = "print(list(forks.share(lambda _: multiprocessing.active_children(), 'ab')))"
    assert printed(body, cores=1) == "[('a', []), ('b', [])]"


def test_each_item_comes_once_and_a_fork_takes_only_what_suits_it():
    body = """
    def work(item):
        meet()
        return forked(), bytes(100_000)  # enough to fill the pipe
    done = list(forks.share(work, range(40), lambda item: item % 4 > 0))
    theirs = {item for item, (in_fork, _) in done if in_fork}
    print(sorted(dict(done)) == [*range(40)], len(done), 1 in theirs, theirs & {*range(0, 40, 4)})
    print(multiprocessing.active_children())
    """
    assert printed(body) == "True 40 True set()\n[]"


@pytest.mark.parametrize("fault", ["1 / 0", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_what_a_fork_fails_to_deliver_is_done_here(fault):
    body = f"""
    def work(item):
        meet()
        return {fault} if forked() else item * 2
    print(sorted(forks.share(work, range(3))))
    """
    assert printed(body) == "[(0, 0), (1, 2), (2, 4)]"


def test_an_error_in_a_forks_item_is_raised_here():
    _, errors = script("list(forks.share(lambda x: (meet(), 1 / x), range(3)))").communicate()
    assert errors.count("Traceback") == 1
    assert errors.endswith("ZeroDivisionError: division by zero\n")


@pytest.mark.parametrize(("send", "stop"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_a_fork_ends_with_its_parent(send, stop):
    running = script("""
    def work(item):
        if forked():
            print(os.getpid(), flush=True)
        time.sleep(600)
    list(forks.share(work, range(3), lambda item: item > 0))
    """)
    assert int(running.stdout.readline()) != running.pid
    send(running.pid, stop)
    _, errors = running.communicate(timeout=60)  # returns once the fork has closed its pipes too
    assert errors.count("Traceback") == (stop == signal.SIGINT)


def test_a_run_gives_the_same_files_on_one_core_and_on_two(tmp_path):
    def files(cores):
        (folder := tmp_path / cores).mkdir()
        line = "-m bayescmp compare iris --methods mle,exact --analyses scores,regions --out out"
        environment = os.environ | {"OMP_NUM_THREADS": cores}
        subprocess.run([sys.executable, *line.split()], cwd=folder, env=environment, check=True)
        found = [folder / "out/summary.csv", *folder.glob("out/figures/*")]
        return {each.name: each.read_bytes() for each in found}

    alone = files("1")
    assert len(alone) > 4
    assert alone == files("2")
