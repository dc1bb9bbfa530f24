"""Small instances of every form, on points in [-1, 1]. The form, file and export tests all run on them."""

import numpy as np
from scipy.spatial import ConvexHull, Delaunay

from locum.forms import Affine, Chain, Kernel, KernelSum, Posterior, Products, Quadratic, multiplied, summed
from locum.forms.activation import NEGATIVE_EXP, SILU, TANH, Activation
from locum.forms.blend import Blend, Crossfade
from locum.forms.elementwise import FILL, RECIPROCAL, elementwise
from locum.forms.grid_posterior import GridPosterior
from locum.forms.kernels import GAUSSIAN, MATERN, RATIONAL
from locum.forms.neighbours import Neighbours
from locum.forms.running_max import RunningMax
from locum.forms.simplices import Simplices
from locum.forms.tension_curve import TensionCurve
from locum.forms.tensor_product import Axis, TensorProduct, linear_basis
from locum.forms.train import Train
from locum.forms.trees import Trees


def draw(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape)


def products(outputs):
    indices = np.vstack([np.zeros(6, int), np.random.default_rng(0).integers(0, 4, (12, 6)), np.eye(6, dtype=int)])
    return Products.of(draw(6, 4) / 3, 1 + draw(6, 4) / 2, indices, draw(19, outputs) if outputs else None)


def kernel_sum(kernel, outputs=2):
    return KernelSum(kernel, draw(3, 21), draw(outputs, 21) if outputs else None)


def grouped(additive):
    return Kernel([0, 1, 3], [MATERN, GAUSSIAN], [2.5, 0], [0.3, 0.9], additive)


def rising(count):
    return 0.8 * np.sort(draw(count))


def tensor_product(*axes):
    return TensorProduct(axes, draw(2, np.prod([axis.size for axis in axes])))


def spline_axis(count, degree):
    return Axis(count + degree - 1, np.pad(rising(count), degree, "edge"))


def simplices(inputs):
    points = 0.9 * draw(30, inputs)
    planes = ConvexHull(points).equations
    facets = planes[:, :-1] / -planes[:, -1:]
    return Simplices(points, Delaunay(points).simplices, draw(30, 2), facets, draw(inputs, 2))


def grid_posterior():
    levels = draw(5, 2), draw(4, 2)
    kernel = Kernel.radial(1, MATERN, 1.5)
    kernels = [Chain((elementwise(2, sources=[j]), KernelSum(kernel, levels[j].T[[j]]))) for j in (0, 1)]
    return GridPosterior(kernels, levels, 1e-2, [3, 11])


FUNCTIONS = np.arange(FILL + 1)
LINEAR = Products.of(np.zeros((3, 2)), np.ones((3, 2)), np.eye(4, 3, -1, dtype=int))
KERNELS = kernel_sum(Kernel.radial(3, MATERN, 2.5), 0)

EXAMPLES = {
    "affine": Affine(draw(2, 3), draw(2)),
    "affine_wide": Affine(draw(20, 5), draw(20)),
    "quadratic": Quadratic(draw(5, 5), np.sign(draw(5)), 0.4),
    "elementwise": elementwise(
        3,
        FUNCTIONS,
        sources=FUNCTIONS % 3,
        shift=-2.0 * (FUNCTIONS == RECIPROCAL),
        scale=1.5,
        knee=0.3,
        gain=2,
        offset=1,
    ),
    "products": products(2),
    "products_many_outputs": products(14),
    "products_terms": products(0),
    "gaussian": kernel_sum(Kernel.radial(3, GAUSSIAN)),
    "gaussian_many_outputs": kernel_sum(Kernel.radial(3, GAUSSIAN), 18),
    **{f"matern_{nu}": kernel_sum(Kernel.radial(3, MATERN, nu)) for nu in (0.5, 1.5, 2.5, 3.5, 4.5)},
    "rational": kernel_sum(Kernel.radial(3, RATIONAL, 1.7)),
    "additive": kernel_sum(grouped(True)),
    "product": kernel_sum(grouped(False)),
    "kernels": KERNELS,
    "posterior": Posterior(KERNELS.centres.T, np.full(21, 1e-3), KERNELS, LINEAR, 1.0),
    "tensor_spline": tensor_product(spline_axis(5, 3), spline_axis(4, 2), spline_axis(6, 3)),
    "tensor_long": tensor_product(linear_basis(np.linspace(-0.9, 0.9, 45))),
    "tensor_mixed": tensor_product(Axis(3), spline_axis(5, 3), Axis(2)),
    "tensor_dense": tensor_product(Axis(6), Axis(5), Axis(7)),
    "running_max": RunningMax([3, 5]),
    "tension_curve": TensionCurve(np.linspace(-0.8, 0.8, 6), draw(6), draw(6)[::-1], [0, 0.25, 3, 0, 40]),
    "simplices": simplices(2),
    "simplices_3d": simplices(3),
    "neighbours": Neighbours(draw(25, 3), draw(25, 2), 0.5),
    "grid_posterior": grid_posterior(),
    "leverage": Posterior(draw(9, 3), np.ones(9), trend=LINEAR),
    "train": Train.of(draw(3, 4) / 3, 1 + draw(3, 4) / 2, [draw(4, 1, 2), draw(1, 2, 3), draw(3, 3, 1)]),
    "trees": Trees(3, 3, [0, -1, 2, -1, 1, 0, -1, -1, 2, -1, -1, -1, -1], draw(13) / 2),
    **{f"activation_{function}": Activation(11, function) for function in (TANH, SILU, NEGATIVE_EXP)},
    "crossfade": Crossfade(2),
    "blend": Blend(Affine(3 * draw(1, 3), draw(1)), Affine(draw(2, 3), draw(2)), kernel_sum(grouped(True))),
    "sum": summed([kernel_sum(grouped(True)), Affine(draw(2, 3), draw(2))], [0.3, -2]),
    "multiplied": multiplied(Affine(draw(2, 3), draw(2)), kernel_sum(grouped(False), 1)),
}
