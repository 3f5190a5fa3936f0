"""Run this file to write the stored models of a new format. A released format's never change."""

import hashlib
import io
import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from sklearn.exceptions import NotFittedError

from bayescmp import BayesianNB, FrequentistNB, Prior, Text, UserError, load, load_model, save_model
from bayescmp.families.registry import FAMILIES
from bayescmp.methods.base import Ability
from bayescmp.methods.table import METHODS, SAVED_METHODS, make_estimator
from bayescmp.models import saving

STORED = Path(__file__).parent
# One column for each family, under names that netCDF itself would refuse.
BY_COLUMN = {f"{name}/列 é": name for name in FAMILIES} | {
    "declared": "categorical",
    "words": Text(min_df=2, ngrams=2),
    "flags": Text("bernoulli"),
}


def rows(count=60, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 3
    X = pd.DataFrame({name: rng.poisson(1 + y) * 1.0 for name in BY_COLUMN})
    X["declared"] = pd.Categorical(rng.choice(["u", "v/w"], count), ["v/w", "never", "u"])
    for name in "words", "flags":
        X[name] = [" ".join(rng.choice(["aa", "bb", "cc", "dé"][k:], 3)) for k in y]
    X["lognormal/列 é"] += 1
    X["another count"] = rng.poisson(3 - y)
    X.iloc[::7, 0] = np.nan
    return X, np.array(["a/b", "中", "c"])[y]


def fitted(method, **settings):
    model = make_estimator(method, {"draws": 12, "chains": 2} | settings)
    return model.set_params(families=BY_COLUMN | {"another count": "multinomial"}).fit(*rows())


def reloaded(model, folder):
    save_model(model, folder / "model.nc")
    return load_model(folder / "model.nc")


@pytest.fixture
def saved(tmp_path):
    save_model(BayesianNB("exact").fit(load("iris")), tmp_path / "iris.nc")
    return tmp_path / "iris.nc"


@pytest.mark.parametrize("method", [each for each in SAVED_METHODS if each != "base_rate"])
def test_every_method_and_family_comes_back_the_same(method, tmp_path):
    model, new = fitted(method), rows(seed=1)[0]
    loaded = reloaded(model, tmp_path)
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.predict_log_proba(new), model.predict_log_proba(new))
    pd.testing.assert_frame_equal(loaded.parameters(), model.parameters())
    if METHODS[method].can(Ability.SAMPLED):
        assert repr(loaded.diagnostics_) == repr(model.diagnostics_)
        xr.testing.assert_identical(loaded.posterior_, model.posterior_)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-5, 2**60]),
        np.array([1, 200], np.uint8),
        np.array([0.0, 2.0], np.float16),
        np.array([False, True]),
        np.array(["1", "a/b\n"]),
        np.array(["", "1"], object),
        np.array([b"no", b"yes"]),
        np.array(["2020-01-01", "2021-06-01"], "M8[ns]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_keep_their_type(labels, tmp_path):
    X = np.arange(8.0).reshape(-1, 1)
    predicted = reloaded(FrequentistNB().fit(X, labels.repeat(4)), tmp_path).predict(X)
    assert predicted.dtype == labels.dtype
    assert np.array_equal(predicted, labels.repeat(4))


@pytest.mark.parametrize(
    "X",
    [
        sparse.random_array((6, 9), density=0.5, rng=0).tocsr(),
        pd.DataFrame(index=range(6)),
        pd.DataFrame(
            {"empty": pd.array([None] * 6, "str"), "same": 1.0, "flag": [True, False] * 3}
        ),
    ],
    ids=["sparse", "no columns", "degenerate columns"],
)
def test_unusual_shapes_and_settings_come_back(X, tmp_path):
    shares, seed = pd.Series({0: 0.25, 1: 0.75}), np.random.RandomState(0)
    model = BayesianNB("exact", Prior(alpha=np.float32(2)), shares, random_state=seed)
    loaded = reloaded(model.fit(X, [0, 0, 0, 1, 1, 1]), tmp_path)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert (loaded.prior, loaded.class_prior) == (Prior(alpha=2), {0: 0.25, 1: 0.75})


def test_a_loaded_model_goes_on_learning(tmp_path):
    (X, y), families = rows(), {"words": "text", "flags": "text"}
    first = BayesianNB("exact", families=families).fit(X[:2], y[:2])
    resumed = reloaded(first, tmp_path).partial_fit(X[2:], y[2:])
    whole = BayesianNB("exact", families=families).fit(X, y)
    np.testing.assert_allclose(resumed.predict_log_proba(X), whole.predict_log_proba(X), atol=1e-9)


def test_no_training_row_is_saved(tmp_path):
    rng, sizes = np.random.default_rng(0), []
    for count in 3_000, 30_000:
        X, y = rng.normal(size=(count, 2)), np.arange(count) % 2
        loaded = reloaded(make_estimator("weighted").fit(X, y), tmp_path)
        sizes.append((tmp_path / "model.nc").stat().st_size)
    assert sizes[1] < 1.2 * sizes[0]
    with pytest.raises(UserError, match="earlier rows"):
        loaded.partial_fit(X, y)


def test_the_recipe_is_kept_and_xarray_opens_the_file(saved):
    assert load_model(saved).recipe_ == load("iris").recipe
    with xr.open_dataset(saved, engine="h5netcdf") as file:
        assert file.attrs["bayescmp_model_format"] == saving.FORMAT
        assert file["fit.statistics.rows"].values.tolist() == [50, 50, 50]


@pytest.mark.parametrize("folder", ["format1", "format2"])
def test_stored_models_predict_as_they_did_with_no_pymc(folder):
    script = (
        "import json, sys, pandas as pd, bayescmp\n"
        "X = pd.DataFrame(json.loads(sys.argv[1]))\n"
        "models = [bayescmp.load_model(path) for path in sys.argv[2:]]\n"
        "print(json.dumps([model.predict_proba(X).tolist() for model in models]))\n"
        "[(model.parameters(), bayescmp.credible_intervals(model, X)) for model in models]\n"
        "assert not {'pymc', 'pytensor', 'nutpie'} & sys.modules.keys()"
    )
    X, expected = json.loads((STORED / folder / "expected.json").read_text())
    paths = [STORED / folder / name for name in expected]
    command = [sys.executable, "-c", script, json.dumps(X), *paths]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    # Format 1's pymc leant on the closed form, where it now averages its 8 draws and nothing else.
    released = {"pymc.nc": 0.02, "hierarchical.nc": 1e-3} if folder == "format1" else {}
    for name, found in zip(expected, json.loads(done.stdout), strict=True):
        np.testing.assert_allclose(found, expected[name], 1e-7, released.get(name, 0))


def test_format_1_keeps_every_draw():
    pymc, hierarchical = (
        load_model(STORED / "format1" / f"{n}.nc") for n in ("pymc", "hierarchical")
    )
    with xr.open_dataset(STORED / "format1" / "pymc.nc", engine="h5netcdf") as file:
        drawn = pymc.posterior_.posterior["gaussian_mean"].values
        assert np.array_equal(drawn.ravel(), file["sample.points.1.mean"].values.ravel())
    with xr.open_dataset(STORED / "format1" / "hierarchical.nc", engine="h5netcdf") as file:
        drawn = hierarchical.posterior_.posterior["gaussian_prior_kappa"].values
        assert np.array_equal(drawn.ravel(), np.exp(file["learnt.hyper.0"].values[0].ravel()))


def test_a_saved_model_names_no_module(saved):
    with xr.open_dataset(saved, engine="h5netcdf") as file:
        assert b"bayescmp." not in file["structure"].values.tobytes()


def test_any_changed_byte_or_lost_end_is_noticed(saved):
    content = saved.read_bytes()
    places = [*np.random.default_rng(0).choice(len(content), 100), 0, len(content) - 1]
    for at in places:
        for damaged in content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]:
            saved.write_bytes(damaged)
            with pytest.raises(UserError, match="damaged"):
                load_model(saved)


def test_other_files_are_neither_opened_nor_overwritten(saved, tmp_path):
    model, table, netcdf = load_model(saved), tmp_path / "rows.csv", tmp_path / "other.nc"
    table.write_text("a,b\n1,2\n")
    xr.Dataset({"x": ("n", [1.0])}).to_netcdf(netcdf, engine="h5netcdf")
    (link := tmp_path / "link.nc").symlink_to(table)
    for path in table, netcdf, link:
        before = path.read_bytes()
        with pytest.raises(UserError, match="not a bayescmp model"):
            load_model(path)
        with pytest.raises(UserError, match="not overwritten"):
            save_model(model, path)
        assert path.read_bytes() == before
    with pytest.raises(UserError, match="is a folder"):
        save_model(model, tmp_path)
    with pytest.raises(UserError, match="No such file"):
        load_model(tmp_path / "absent.nc")


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    model = load_model(saved)
    with monkeypatch.context() as later:
        later.setattr(saving, "FORMAT", 99)
        save_model(model, saved)
    with pytest.raises(UserError, match=r"format 99.*Upgrade"):
        load_model(saved)


@pytest.mark.parametrize("name", ["collections.Counter", "bayescmp.models.schema.Schema"])
def test_a_file_can_name_only_the_classes_of_a_model(name, saved):
    with h5py.File(content := io.BytesIO(saved.read_bytes()), "r+") as file:
        structure = json.dumps({"estimator": {"type": name, "fields": {}}}).encode()
        file["structure"][...] = list(structure.ljust(len(file["structure"])))
    saved.write_bytes(content.getvalue() + hashlib.sha256(content.getvalue()).digest())
    with pytest.raises(UserError, match="not part of a model"):
        load_model(saved)


def test_a_failed_save_leaves_the_old_model(saved, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    with pytest.raises(NotFittedError):
        save_model(FrequentistNB(), saved)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        save_model(FrequentistNB().fit(load("wine")), saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


if __name__ == "__main__":
    (STORED := STORED / f"format{saving.FORMAT}").mkdir(exist_ok=True)
    new, expected = rows(3, seed=1)[0], {}
    for method in "pymc", "hierarchical", "weighted":
        save_model(model := fitted(method, draws=4), STORED / f"{method}.nc")
        expected[f"{method}.nc"] = model.predict_proba(new).tolist()
    (STORED / "expected.json").write_text(json.dumps([new.to_dict("list"), expected]) + "\n")
