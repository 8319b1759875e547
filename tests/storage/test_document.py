import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import t as student

import hmmfin as hf

VERSION_1 = Path(__file__).with_name("version_1.json")
VERSION_1_POOL = Path(__file__).with_name("version_1_pool.json")


def test_a_pool_of_version_1_keeps_its_parameters():
    entry, pool = json.loads(VERSION_1_POOL.read_text())["model"], hf.load_model(VERSION_1_POOL)
    assert [model.to_dict()["parameters"] for model in pool.models_] == [one["parameters"] for one in entry["models"]]
    assert pool.scale_.coefficients.tolist() == entry["scale"]["coefficients"]
    # The release that wrote the file forecast this volatility.
    assert pool.forecast(hf.sample_prices("sp500")).volatility == pytest.approx(0.0197968, rel=0.1)


def test_a_file_of_version_1_still_means_what_the_format_says():
    entry, values = json.loads(VERSION_1.read_text())["model"], np.array([0.01, -0.03, 0.002])
    (centre,), (scale,) = (entry["columns"]["values"][name] for name in ("centre", "scale"))
    parts = {name: np.squeeze(part) for name, part in entry["parameters"].items()}
    densities = student.pdf(values[:, None], parts["dof"], centre + scale * parts["mean"], scale * parts["cov"] ** 0.5)
    likelihood = ((parts["start"] * densities[0]) @ parts["trans"] * densities[1]) @ parts["trans"] @ densities[2]
    model = hf.load_model(VERSION_1)
    assert model.score(values) == pytest.approx(np.log(likelihood), rel=1e-12)
    assert model.summary()["annual_volatility"].round(3).tolist() == [0.104, 0.258]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut short"),
        (VERSION_1.read_bytes()[:900], "cut short"),
        (b"\x80\x04\x95pickle", "not a model file"),
        (b"[" * 100_000, "not a model file"),
        (b"[1, 2]", "not an hmmfin model"),
        (b'{"format": "other", "version": 1}', "not an hmmfin model"),
        (b'{"format": "hmmfin", "version": NaN}', "NaN is not a JSON number"),
        (b'{"format": "hmmfin", "version": true, "kind": "RegimeHMM"}', "version is True"),
        (b'{"format": "hmmfin", "version": 3}', "newer.*Upgrade"),
        (b'{"format": "hmmfin", "version": 1, "kind": "Other", "model": {}}', "kind is 'Other'"),
        (b'{"format": "hmmfin", "version": 1, "kind": "ScaledPool", "model": {}}', "is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(content, message, tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(content)
    with pytest.raises(hf.DataError, match=message):
        hf.load_model(path)


def test_an_oversized_file_is_refused(monkeypatch):
    monkeypatch.setattr("hmmfin.storage.document.MAX_BYTES", 100)
    with pytest.raises(hf.DataError, match="over the limit"):
        hf.load_model(VERSION_1)
