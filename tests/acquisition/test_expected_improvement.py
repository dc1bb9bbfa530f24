import numpy as np
from scipy import integrate, stats

from locum.acquisition.expected_improvement import log_improvement


def test_log_improvement_equals_the_integral_and_keeps_falling():
    leads = np.array([3.0, 0.0, -0.99, -1.01, -6.0, -20.0])
    exact = [integrate.quad(lambda t, z=z: t * stats.norm.pdf(t - z), 0, 12, epsabs=0)[0] for z in leads]
    np.testing.assert_allclose(log_improvement(leads), np.log(exact), rtol=1e-7)
    assert (np.diff(log_improvement(-np.geomspace(1, 1e12, 200))) < 0).all()
