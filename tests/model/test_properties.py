"""Seeded random tables, of awkward shapes, scales and degeneracies, with random options."""

import os

import numpy as np
import pytest
from samples import TECHNIQUES, quiet_fit

import locum

ROUNDS = int(os.environ.get("LOCUM_PROPERTY_ROUNDS", "5"))  # for each technique


def awkward(random):
    def chance(share=0.25):
        return random.random() < share

    n, d, m = random.choice([2, 3, 5, 9, 24, 45]), random.choice([1, 1, 2, 3, 6]), random.choice([1, 1, 3])
    x = random.random((n, d))
    x = np.round(x * 3) if chance() else x
    if d > 1 and chance():
        x[:, -1] = x[:, 0] if chance(0.5) else 0.1
    y = np.sin(x @ random.normal(size=(d, m)) * 2) + chance() * random.normal(0, 0.3, (n, m))
    y = [y, np.exp(6 * y), np.sign(y), np.column_stack([y[:, 1:], y[:, 1:].sum(axis=1)])][random.integers(4)]
    y[0] *= 1e4 if chance(0.1) else 1
    y[random.random(y.shape) < 0.2 * chance()] = np.nan
    x = (x + chance() * 1e4) * 10.0 ** random.integers(-12, 12, d)
    y = y * 10.0 ** random.integers(-12, 12, m)
    options = {
        "output_mode": random.choice(["independent", "joint", "linear"]).item(),
        "failed": "predict" if chance() else "drop",
        "bounds": (0, None) if chance() else None,
        "weights": random.integers(0, 4, n) if chance(0.15) else None,
        "cv": 2 if chance(0.5) else None,
    }
    return x, y, options


@pytest.mark.parametrize("name", TECHNIQUES)
def test_any_table_gives_a_sound_model_or_a_message(name, tmp_path):
    fitted = 0
    for seed in range(100 * ROUNDS):
        x, y, options = awkward(np.random.default_rng([seed, *name.encode()]))
        try:
            model = quiet_fit(x, y, name, effort=1, **options)
        except locum.LocumError as error:
            assert not any(words in str(error) for words in ("Invalid", "broke down")), seed
            continue
        used = np.isfinite(y).all(axis=1) & (options["weights"] is None or options["weights"] > 0)
        predicted, (low, high) = model.predict(x[used]), model.interval(x[used])
        assert np.isfinite([low, high]).all(), seed
        assert ((low <= predicted) & (predicted <= high)).all(), seed
        assert options["bounds"] is None or (low >= 0).all(), seed
        assert model.inside(x[used]).all(), seed
        model.save(tmp_path / "m.locum")
        np.testing.assert_array_equal(locum.load(tmp_path / "m.locum").predict(x[used]), predicted)
        if (fitted := fitted + 1) == ROUNDS:
            return
    pytest.fail("nearly every table was refused")
