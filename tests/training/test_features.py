import numpy as np
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression

from locum.forms import Affine
from locum.training.classifier import logistic
from locum.training.features import input_relevance, nystrom


def test_relevance_is_the_rms_slope_in_units_of_each_outputs_spread():
    form = Affine(np.array([[3.0, 0.0, 1.0], [40.0, 0.0, -10.0]]), np.zeros(2))
    np.testing.assert_allclose(input_relevance(form, np.eye(3), np.array([1.0, 10.0])), [12.5**0.5, 0, 1])


def test_nystrom_features_reproduce_the_kernel_among_the_centres():
    centres, points = np.random.default_rng(0).random((2, 60, 2))
    kernels, whitener = nystrom(centres, np.array([1.0, 2.0]), least=1e-12)
    features = kernels(points) @ whitener
    np.testing.assert_allclose(features @ features.T, RBF([1.0, 0.5])(points), atol=1e-5)


def test_logistic_regression_and_its_leave_one_out_loss_agree_with_scikit_learns_refits():
    random = np.random.default_rng(1)
    x = random.normal(size=(60, 3))
    marked = x @ [2, -1, 0] + random.logistic(size=60) > 0

    def theirs(rows):
        return LogisticRegression(alpha=0.5, fit_intercept=False, tol=1e-10).fit(x[rows], marked[rows]).coef_[0]

    weights, loss = logistic(x, marked, 2.0)
    held_out = np.array([x[i] @ theirs(np.arange(60) != i) for i in range(60)])
    np.testing.assert_allclose(weights, theirs(slice(None)), atol=0.05)
    np.testing.assert_allclose(loss, np.logaddexp(0, np.where(marked, -held_out, held_out)).sum(), rtol=0.02)
