"""Names for arrays by their number of axes. Forms and the C export read these annotations."""

import numpy as np

type Vector = np.ndarray  # float64, one axis
type Matrix = np.ndarray  # float64, two axes
type Cube = np.ndarray  # float64, three axes
type IntVector = np.ndarray  # integers, one axis
type IntMatrix = np.ndarray  # integers, two axes
type Mask = np.ndarray  # booleans

AXES = {"Vector": 1, "Matrix": 2, "Cube": 3, "IntVector": 1, "IntMatrix": 2}
