"""A typical finite-element solver: it reads an input deck, prints its progress and writes its results to a file.

python solver.py beam.inp results.txt
"""

import sys
from configparser import ConfigParser
from pathlib import Path

from locum.problems import beam

deck = ConfigParser()
deck.read_string(Path(sys.argv[1]).read_text())
problem = beam(size=deck.getfloat("mesh", "size"))
print(f"Solving on elements of size {deck['mesh']['size']}")
results = problem(**{name: deck.getfloat("modulus", name) for name in problem.inputs})
lines = [f"{name} = {value:.15e}\n" for name, value in zip(problem.outputs, results, strict=True)]
Path(sys.argv[2]).write_text("".join(lines))
