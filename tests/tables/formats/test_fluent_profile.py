import pytest

from locum import LocumError

PROFILE = "((inlet point 3)\n(y\n0\n0.5\n1\n)\n(x-velocity\n4 5\n6)\n)\n"


def test_each_field_is_a_column(read):
    assert read(PROFILE).to_dict("list") == {"y": [0, 0.5, 1], "x-velocity": [4, 5, 6]}
    with pytest.raises(LocumError, match="differ in length"):
        read(PROFILE.replace("4 5", "4"))
