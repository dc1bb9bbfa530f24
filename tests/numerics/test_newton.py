from functools import partial

import numpy as np
from scipy.optimize import rosen, rosen_der, rosen_hess

from locum.numerics.newton import DampedNewton, Step


def towards_rosenbrocks_minimum(point, damping):
    gradient, hessian = rosen_der(point), rosen_hess(point)
    move = np.linalg.solve(hessian + damping * np.eye(2), -gradient)
    return Step(point + move, rosen(point + move), -gradient @ move - 0.5 * move @ hessian @ move)


def test_it_descends_rosenbrocks_valley_from_where_newtons_own_steps_climb():
    newton, point, costs = DampedNewton(1e-6, tries=30), np.array([-1.2, 1.0]), [rosen([-1.2, 1.0])]
    while step := newton.step(costs[-1], partial(towards_rosenbrocks_minimum, point)):
        point = step.point
        costs.append(step.cost)
    np.testing.assert_allclose(point, 1.0, atol=1e-8)
    assert len(costs) < 40 and (np.diff(costs) < 0).all()


def test_a_cost_that_never_falls_is_given_up_with_growing_damping():
    tried = []

    def propose(damping):
        tried.append(damping)
        return Step(None, np.nan)

    assert DampedNewton(0.1, restart=1.0, tries=3).step(1.0, propose) is None
    assert tried == [0.1, 4.0, 16.0]


def test_a_step_that_gains_far_less_than_predicted_is_taken_with_more_damping():
    newton = DampedNewton(1.0, relax=0.5)
    assert newton.step(1.0, lambda damping: Step("there", 0.99, predicted=1.0)).point == "there"
    assert newton.damping == 2.0
