import pytest

from locum import LocumError

RAW = (
    "Title: filter\nDate: Tue Feb 2 2027\nPlotname: AC Analysis\nFlags: complex\nNo. Variables: 2\nNo. Points: 2\n"
    "Variables:\n\t0\tfrequency\tfrequency\n\t1\tv(out)\tvoltage\nValues:\n"
    " 0\t1.0e+01,0.0e+00\n\t5.0e-01,-2.5e-01\n\n 1\t1.0e+02,0.0e+00\n\t2.5e-01,5.0e-01\n\n"
)


def test_each_point_is_a_row(read):
    assert read(RAW).to_dict("list") == {"frequency": [10, 100], "v(out)": [0.5 - 0.25j, 0.25 + 0.5j]}
    with pytest.raises(LocumError, match="one value for each variable"):
        read(RAW.replace("\t5.0e-01,-2.5e-01\n", ""))
