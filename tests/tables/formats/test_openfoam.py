import pytest

from locum import LocumError

PROBES = "# Probe 0 (0 0 1)\n# Probe 1 (0 0 2)\n"


def xyz(*stems):
    return [f"{stem}_{axis}" for stem in stems for axis in "xyz"]


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        (
            "# Forces\n# Time\tforces(pressure, viscous)\tmoment(pressure, viscous)\n",
            "((1 2 3) (4 5 6)) ((7 8 9) (10 11 12))",
            xyz("forces_pressure", "forces_viscous", "moment_pressure", "moment_viscous"),
        ),
        (
            "# Time    \t(total_x total_y total_z)\t(pressure_x pressure_y pressure_z)\n",
            "(1 2 3)\t(4 5 6)",
            xyz("total", "pressure"),
        ),
        ("# Time    \ttotal_x total_y total_z\n", "(1 2 3)", xyz("total")),
        (
            "# Time    \ttotal_x total_y total_z\tpressure_x pressure_y pressure_z\n",
            "1 2 3\t4 5 6",
            xyz("total", "pressure"),
        ),
        ("# Time    \tareaAverage(p)\tareaAverage(U)\n", "1\t(2 3 4)", ["areaAverage(p)", *xyz("areaAverage(U)")]),
        (PROBES + "#  Probe   0   1\n#   Time\n", "1 2", ["probe0", "probe1"]),
        (PROBES + "# Time   0   1\n", "(1 2 3) (4 5 6)", xyz("probe0", "probe1")),
        (PROBES, "(1 2 3) (4 5 6)", xyz("probe0", "probe1")),
        ("# Time  f(p)  m(p)\n", "(((1 2 3) (4 5 6)) ((7 8 9) (10 11 12)))", xyz("f_0", "f_1", "m_0", "m_1")),
        ("# Time  R\n", "(1 2 3 4 5 6)", ["R_xx", "R_xy", "R_xz", "R_yy", "R_yz", "R_zz"]),
    ],
)
def test_each_component_is_a_column(read, header, row, names):
    table = read(f"{header}0.5\t{row}\n{header}0.75\t{row}\n")
    assert list(table) == ["Time", *names]
    assert table.to_numpy().tolist() == [[time, *range(1, len(names) + 1)] for time in (0.5, 0.75)]


def test_absent_values_are_missing(read):
    assert read("# Time      \tp    \tk\n1\tN/A\tN/A\n2\t0.5\t0.25\n")["p"].fillna(9).tolist() == [9, 0.5]
    assert read(PROBES + "# Time 0 1\n1 -1e+300 4\n")["probe0"].isna().all()


def test_a_header_that_does_not_match_is_refused(read):
    with pytest.raises(LocumError, match="line 2"):
        read("# Time  U\n1 (1 2 3) (4 5 6)\n")


def test_vectors_under_another_header(read):
    assert list(read("# z  U\n0.5 (1 2 3)\n")) == ["z", *xyz("U")]
