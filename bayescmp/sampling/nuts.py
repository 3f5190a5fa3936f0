"""NUTS through nutpie, compiled once for each shape of model."""

import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from pytensor.compile.mode import Mode

from bayescmp import threads
from bayescmp.sampling.sample import Settings

INTERPRETED = Mode(linker="py", optimizer=None)  # for graphs that run too seldom to compile
_MOST_KEPT = 32
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
}

_compiled: dict[Hashable, Any] = {}
_lock = threading.Lock()  # PyTensor's compiler is not thread-safe


def compiled(shape: Hashable, declare: Callable[[], pm.Model]) -> Any:
    """The compiled model for this `shape`. Its `pm.Data` stay replaceable."""
    with _lock:
        if shape not in _compiled:
            if len(_compiled) == _MOST_KEPT:
                del _compiled[next(iter(_compiled))]
            # nutpie names its own mode for the log density; this one serves the initial points.
            with pytensor.config.change_flags(mode=INTERPRETED):
                _compiled[shape] = nutpie.compile_pymc_model(declare(), freeze_model=False)
        return _compiled[shape]


def sample(
    model: Any, data: Mapping[str, np.ndarray], settings: Settings, tune: int, **options: Any
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each variable's (chains · draws, cells), and the sampler's statistics."""
    running = nutpie.sample(
        model.with_data(**data),
        draws=settings.draws,
        tune=tune,
        chains=settings.chains,
        cores=min(threads.count(), settings.chains),
        seed=settings.seed,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,  # blocking, nutpie answers Ctrl-C with a shorter sample
        **options,
    )
    draws, statistics = running.wait().get_arrow_trace()

    def gather(chains: Any, name: str) -> np.ndarray:
        import pyarrow as pa

        columns = (pa.array(chain.column(name))[-settings.draws :] for chain in chains)
        flat = (each.flatten() if hasattr(each, "flatten") else each for each in columns)
        return np.concatenate([each.to_numpy(zero_copy_only=False) for each in flat])

    names = [name for name in draws[0].column_names if not name.endswith("__")]
    values = {name: gather(draws, name).reshape(settings.total, -1) for name in names}
    return values, {ours: gather(statistics, theirs) for theirs, ours in _STATISTICS.items()}
