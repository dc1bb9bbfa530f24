import pytest

from locum import LocumError, LocumWarning

LOG = """# ,P1 - span [m]
Name,P1
DP 0,1
# An edit invalidated these results.
# ,P1 - span [m],P2 - Mass, Total [kg]
Name,P1,P2
DP 0,2,20
DP 1,5,50
# An edit invalidated these results.
DP 0,3,30
DP 1,4,40
"""


def test_invalidated_runs_are_left_out_unless_asked_for(read):
    with pytest.warns(LocumWarning, match="line 9 says that the results above it were invalidated"):
        valid = read(LOG)
    assert valid["P1"].tolist() == [3, 4]
    assert valid.attrs["labels"] == {"P1": "span [m]", "P2": "Mass, Total [kg]"}
    assert read(LOG, block=1)["P1"].tolist() == [1]
    assert read(LOG, block=2)["P1"].tolist() == [2, 5, 3, 4]
    assert read(LOG, block="all")["P1"].tolist() == [1, 2, 5, 3, 4]
    with pytest.raises(LocumError, match="no block 3"):
        read(LOG, block=3)


def test_design_points_that_were_run_again_stay_in_one_table(read):
    log = "# ,P1 - span [m]\nName,P1\nDP 0,1\nDP 1,2\n# 02/02/2027 09:00:00\nDP 0,3\nDP 1,4\n"
    assert read(log)["P1"].tolist() == [1, 2, 3, 4]
