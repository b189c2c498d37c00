"""Real data sets are learned to known scores, at the models' defaults."""

import math

import numpy as np
import pytest

from helpers import long, read_safetensors


@pytest.fixture
def letter(keel_data, tmp_path):
    """The arguments that train on UCI Letter Recognition, split as is the custom."""
    rows = (keel_data / "tables/letter/letter-recognition.data").read_text().splitlines(True)
    assert len(rows) == 20_000
    (tmp_path / "train.csv").write_text("".join(rows[:16_000]))
    (tmp_path / "val.csv").write_text("".join(rows[16_000:]))
    return "train --model mlp --data train.csv --val val.csv --label 1 --out run".split()


def test_letter_is_learned(keel, letter):
    assert keel.json(*letter, "--epochs", 40)["metrics"]["accuracy"] >= 0.96


@long
def test_letter_stays_finite_for_300_epochs(keel, letter, tmp_path):
    result = keel.json(*letter, "--epochs", 300)
    weights, _ = read_safetensors(tmp_path / "run" / "weights.safetensors")
    assert math.isfinite(result["loss"])
    assert weights and all(np.isfinite(tensor).all() for tensor in weights.values())
    assert result["metrics"]["accuracy"] >= 0.96


def test_wine_quality_is_learned(keel, keel_data):
    """Predicting the mean gives an RMSE of 0.89."""
    wine = keel_data / "tables/wine-quality/winequality-white.csv"
    result = keel.json("train", "--model", "mlp", "--data", wine, "--task", "regress")
    assert result["metrics"]["rmse"] <= 0.75


@long
def test_fashion_mnist_is_learned(keel, fashion_mnist):
    result = keel.json("train", "--model", "cnn", "--data", fashion_mnist, "--epochs", 3)
    assert result["metrics"]["accuracy"] >= 0.89
