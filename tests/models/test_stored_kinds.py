"""A stored model of every kind in format 2. Run this file to write those of a new format."""

import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayescmp import Text, load, load_model, save_model
from bayescmp.methods.table import make_estimator
from bayescmp.models import saving, tags

STORED = Path(__file__).with_name(f"format{saving.FORMAT}") / "kinds.zip"
COUNTS = {"n": "poisson", "m": "multinomial", "k": "multinomial", "flag": "bernoulli"}
WORDS = {"words": Text()}
KINDS = {  # a method, its settings, and the families
    "stacked": ("stacked", {}, WORDS),
    "calibrated": ("calibrated", {}, {"x": "auto", "skewed": "auto"}),
    "complement": ("complement", {}, COUNTS),
    "base_rate": ("base_rate", {}, None),
    "named_prior": ("exact", {"prior.columns.x.mean": 2.0}, None),
    "counts": ("pymc", {}, COUNTS | {"skewed": "lognormal", "z": "binned"}),
    "declared": ("pymc", {}, {"x": "student", "z": "kernel", "n": "ordinal"}),
    "tan": ("smoothed", {"structure": "tan"}, None),
    "aode": ("exact", {"structure": "aode"}, None),
    "lda": ("hierarchical", {"structure": "lda"}, None),
    "qda": ("pymc", {"structure": "qda"}, None),
    "em": ("smoothed", {"unlabelled": "use"}, None),
    "latent": ("pymc", {"unlabelled": "use"}, None),
}


def rows(count, seed):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    x = rng.normal(y)
    X = pd.DataFrame(
        {"x": x, "z": x + rng.normal(0, 0.3, count), "flag": rng.integers(2, size=count)}
    )
    X["skewed"] = rng.lognormal(3 * y, 2)
    X["level"] = np.where(rng.random(count) < 0.2, None, np.where(x > 0.5, "u", "v"))
    X["words"] = np.where(rng.random(count) < 0.3 + 0.4 * y, "aa bb", "bb cc")
    return X.assign(**{name: rng.poisson(1 + y) for name in "nmk"}), np.array(["a", "b"])[y]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    shutil.unpack_archive(
        Path(__file__).with_name("format2") / "kinds.zip",
        folder := tmp_path_factory.mktemp("kinds"),
    )
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_it_predicts_as_it_did(stored, kind):
    X, expected = json.loads((stored / "expected.json").read_text())
    model = load_model(stored / f"{kind}.nc")
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame(X)), expected[kind], atol=1e-7)
    assert len(model.parameters())


def test_every_tag_is_in_some_stored_model(stored):
    found = set()
    for path in [*stored.glob("*.nc"), *Path(__file__).with_name("format2").glob("*.nc")]:
        with xr.open_dataset(path, engine="h5netcdf") as file:
            found |= set(
                re.findall(r'"type": "(\w+)"', file["structure"].to_numpy().tobytes().decode())
            )
    assert set(tags.CLASSES) - found == set()


def write(folder):
    (X, y), new, expected = rows(80, seed=0), rows(4, seed=1)[0], {}
    for kind, (method, settings, families) in KINDS.items():
        model = make_estimator(method, {"draws": 4, "chains": 2} | settings)
        labels = np.where(np.arange(80) < 20, y, None) if "unlabelled" in settings else y
        model.set_params(**{"families": families} if families else {}).fit(X, labels)
        save_model(model, folder / f"{kind}.nc")
        expected[kind] = model.predict_proba(new).tolist()
    (folder / "expected.json").write_text(json.dumps([new.to_dict("list"), expected]) + "\n")
    save_model(make_estimator("mle").fit(load("penguins")), folder / "from_a_file.nc")
    save_model(make_estimator("mle").fit(X[["x", "z"]].to_numpy(), y), folder / "from_an_array.nc")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write(Path(scratch))
        shutil.make_archive(str(STORED.with_suffix("")), "zip", scratch)
