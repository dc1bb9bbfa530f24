import numpy as np
import pytest
from scipy import stats

import locum


@pytest.mark.parametrize("seed", range(3))
def test_where_no_run_failed_the_doubt_still_holds_the_truth(seed):
    inputs = [stats.norm()] * 2
    x = locum.design(inputs, 60, seed=seed)
    y = abs(x).max(axis=1)
    spread = locum.propagate(locum.fit(x, y, "gp", inputs=inputs, effort=1), samples=2**18)
    low, high = spread.probability_doubt(4)
    assert np.max(y) < 4 and low <= 4 * stats.norm.sf(4) <= high < 0.1
    assert spread.probability_doubt(50)[1] < 1e-4
