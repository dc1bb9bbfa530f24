import json

import numpy as np
import pytest


def test_validate_and_info(locum_command, model, runs):
    test = runs.assign(a=runs["a"] * 0.9)
    test.to_csv("test.csv", index=False)
    outcome = locum_command("validate", "m.locum", "test.csv", "--json")
    expected = np.sqrt(np.mean((model(test)["lift"] - test["lift"]) ** 2))
    assert json.loads(outcome.out)["lift"]["rms"] == pytest.approx(expected) and outcome.err == ""
    assert "24 of these 24 runs were used for training" in locum_command("validate", "m.locum", "runs.csv").err
    described = json.loads(locum_command("info", "m.locum", "--json").out)
    assert described["errors"]["drag"]["rrms"] == model.errors["drag"].rrms
    assert described["inputs"][2] == {"name": "alloy", "categories": ["steel", "ti"]}
