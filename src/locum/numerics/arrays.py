"""Names for arrays by their number of axes. Forms and the C export read these annotations."""

from typing import TypeAlias

import numpy as np

Vector: TypeAlias = np.ndarray  # float64, one axis
Matrix: TypeAlias = np.ndarray  # float64, two axes
Cube: TypeAlias = np.ndarray  # float64, three axes
IntVector: TypeAlias = np.ndarray  # integers, one axis
IntMatrix: TypeAlias = np.ndarray  # integers, two axes
Mask: TypeAlias = np.ndarray  # booleans

AXES = {"Vector": 1, "Matrix": 2, "Cube": 3, "IntVector": 1, "IntMatrix": 2}
