import pytest

from locum import LocumError

HEAD = (
    "% Model:              coil.mph\n% Version:            COMSOL 6.3.0.290\n% Date:               Feb 2 2027, 09:00\n"
)


@pytest.mark.parametrize(
    "names",
    [
        ["r (mm)", "Coil inductance (H)", "k"],
        ["Relative permeability (1)", "Magnetic flux density norm (T)", "Loss (W)"],
        ["x", "mf.normB (T) @ freq=50 Hz", "mf.normB (T) @ freq=60 Hz", "V (V) @ t=0.125, gap=2E-3", "V (V) @ t=1"],
        ["Time (s)", "Temperature (K), Point: (0, 0.1)", "Temperature (K), Point: 12", "Flux (W)"],
    ],
)
@pytest.mark.parametrize("head", [HEAD, "% Table:              Table 1\n", ""])
def test_names_that_fill_their_column(read, names, head):
    rows = [[f"% {names[0]}", *names[1:]], range(len(names)), range(10, 10 + len(names))]
    table = read(head + "".join("".join(f"{cell!s:24} " for cell in row) + "\n" for row in rows))
    assert table.to_dict("list") == {name: [i, 10 + i] for i, name in enumerate(names)}


def test_a_sectionwise_export_is_refused(read):
    with pytest.raises(LocumError, match="Spreadsheet format"):
        read(HEAD + "% Coordinates\n0  0\n1  0\n% Elements (lines)\n1  2\n% Data (T (K))\n300\n310\n")
