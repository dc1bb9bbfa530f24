import pytest

from locum import LocumWarning

MOVED = "\n displacements (vx,vy,vz) for set TIP and time  0.{}000000E+01\n\n   7  1.0E-03  0.0E+00 -{}.0E-03\n"
TOTAL = "\n total force (fx,fy,fz) for set FIX and time  0.{}000000E+01\n\n       1.5E+00  0.0E+00  {}.0E+00\n"


def test_each_increment_gets_its_time(read):
    table = read("      S T E P       1\n" + MOVED.format(1, 2) + "\n   INCREMENT     2\n" + MOVED.format(2, 5))
    assert list(table) == ["node", "vx", "vy", "vz", "time"]
    assert table.to_numpy().tolist() == [[7, 0.001, 0, -0.002, 1], [7, 0.001, 0, -0.005, 2]]
    assert read(TOTAL.format(1, 4) + TOTAL.format(2, 8))[["time", "fz"]].to_numpy().tolist() == [[1, 4], [2, 8]]


def test_quantities_are_not_mixed(read):
    text = MOVED.format(1, 2) + MOVED.format(1, 3).replace("displacements (vx,vy,vz)", "velocities (vx,vy,vz)")
    assert read(text)["quantity"].tolist() == ["displacements", "velocities"]
    with pytest.warns(LocumWarning, match="2 tables"):
        assert list(read(MOVED.format(1, 2) + TOTAL.format(1, 4))) == ["fx", "fy", "fz"]
