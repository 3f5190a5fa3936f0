"""No upgrade, failed write or damaged file may run code other than the source's."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bayescmp
from bayescmp import BayesianNB
from bayescmp.families.base import Hyperprior
from bayescmp.families.categorical import Categorical

KERNEL = """
from bayescmp.kernels import kernel
from bayescmp.shared import scaled

@kernel
def work(x):
    return scaled(x)
"""
FORMULA = "from bayescmp.kernels import formula\n\n@formula\ndef scaled(x):\n    return {} * x\n"
SCRIPT = "from bayescmp.work import work; print(work(1.0), len(work.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with a kernel whose formula is in another file."""
    copy, ignored = tmp_path / "bayescmp", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(bayescmp.__file__).parent, copy, ignore=ignored)
    (copy / "work.py").write_text(KERNEL)
    (copy / "shared.py").write_text(FORMULA.format(2))
    return copy


def run(package, script=SCRIPT, largest_file=None, **variables):
    def limit():
        if largest_file:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    unset = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "PYTENSOR_FLAGS", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=package.parent,
        env=environment | variables,
        preexec_fn=limit,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_code_is_kept_until_a_shared_formula_changes_even_if_a_write_fails(package):
    assert [run(package), run(package)] == [["2.0", "0"], ["2.0", "1"]]
    (package / "shared.py").write_text(FORMULA.format(3))
    assert run(package, largest_file=2000) == ["3.0", "0"]
    assert run(package) == ["3.0", "0"]
    [kept] = package.glob("__pycache__/work.*")
    content = bytearray(kept.read_bytes())
    content[len(content) // 2] ^= 1
    kept.write_bytes(content)
    assert [run(package), run(package)] == [["3.0", "0"], ["3.0", "1"]]


def test_with_no_folder_to_write_to_code_is_compiled_each_time(package):
    for blocked in package / "__pycache__", package.parent / "file":
        blocked.touch()
    script = f"{SCRIPT}; import bayescmp.sampling.density"
    assert run(package, script, HOME=str(package.parent / "file" / "home")) == ["2.0", "0"]


def test_other_hyperpriors_are_other_code(monkeypatch):
    def learnt():
        model = BayesianNB("hierarchical", draws=500, random_state=0).fit([["u"], ["v"]], [0, 1])
        return np.log(model.posterior_.posterior["categorical_prior_concentration"].values).mean()

    assert abs(learnt()) < 1
    monkeypatch.setattr(Categorical, "hyperpriors", (Hyperprior("concentration", 6.0, 0.1),))
    assert learnt() == pytest.approx(6, abs=0.05)
