import pytest

from locum import LocumWarning

LOG = """LAMMPS (2 Aug 2023)
Created 500 atoms
  2 by 1 by 1 MPI processor grid
   Step          Temp          Press
         0   1.5            -4.5
WARNING: Bond too long
        50   1.25           -1.5
Loop time of 0.1 on 2 procs for 50 steps with 500 atoms
99.5% CPU use with 2 MPI tasks
   Step          Temp          Press
       100   1.125           0.5
Loop time of 0.1 on 2 procs for 50 steps with 500 atoms
"""


def test_the_thermodynamic_output_of_every_run(read):
    with pytest.warns(LocumWarning, match="lines 6 are free text"):
        table = read(LOG)
    assert table.to_dict("list") == {"Step": [0, 50, 100], "Temp": [1.5, 1.25, 1.125], "Press": [-4.5, -1.5, 0.5]}
