"""What distances and kernel regressions are built from: the relevance of inputs, and Nyström features."""

import numpy as np

from locum.forms import Form, Kernel, KernelSum, chain
from locum.forms.elementwise import elementwise
from locum.forms.kernels import GAUSSIAN
from locum.numerics.arrays import Matrix, Vector


def input_relevance(form: Form, x: Matrix, spread: Vector | float = 1.0) -> Vector:
    """The RMS derivative by each input, over the points `x` and the outputs, each in units of its `spread`.

    Its square is the derivative-based global sensitivity measure of Sobol and Kucherenko (2009).
    """
    slopes = form.jacobian(x)[1] / np.reshape(spread, (-1, 1))
    return np.sqrt((slopes**2).mean(axis=(0, 1)))


def nystrom(centres: Matrix, scale: Vector | float, least: float) -> tuple[Form, Matrix]:
    """Gaussian kernels about the centres, with inverse length scales `scale`, and the matrix that takes them to
    features whose inner products approximate the kernel (Williams and Seeger 2001).

    The matrix has a column for each eigenvalue above `least` times the greatest, in rising order.
    """
    inputs = centres.shape[1]
    shrink = elementwise(inputs, scale=scale)
    kernels = chain(shrink, KernelSum(Kernel.radial(inputs, GAUSSIAN), shrink(centres).T))
    values, vectors = np.linalg.eigh(kernels(centres))
    kept = values > least * values[-1]
    return kernels, vectors[:, kept] / np.sqrt(values[kept])
