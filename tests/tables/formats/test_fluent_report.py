import pytest

from locum import LocumError, LocumWarning

HEAD = '"t-out-rfile"\n"Time Step" "t-out etc.."\n("Time Step" "t-out" "flow-time")\n'


def test_a_report_that_went_on_after_a_restart(read):
    table = read(f"{HEAD}1 300.5 0.1\n2 301.5 0.2\n{HEAD}3 302.5 0.3\n")
    assert table.to_dict("list") == {
        "Time Step": [1, 2, 3],
        "t-out": [300.5, 301.5, 302.5],
        "flow-time": [0.1, 0.2, 0.3],
    }


def test_a_short_row_is_left_out_only_at_the_end(read):
    with pytest.warns(LocumWarning, match=r"line 5\) is cut short"):
        assert len(read(f"{HEAD}1 300.5 0.1\n2 30")) == 1
    with pytest.raises(LocumError, match="line 4 has 2 cells"):
        read(f"{HEAD}1 0.1\n2 301.5 0.2\n")
