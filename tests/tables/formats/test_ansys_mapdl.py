def page(time, rows):
    return (
        " PRINT U    NODAL SOLUTION PER NODE\n\n  ***** POST1 NODAL DEGREE OF FREEDOM LISTING *****\n\n"
        f"  LOAD STEP=     1  SUBSTEP=     {time}\n   TIME=    {time}.0000      LOAD CASE=   0\n\n"
        f"    NODE       UX           UY\n{rows}\n"
    )


FIRST, SECOND = "       1  0.25000E-002-0.50000E-003\n", "       2 -0.75000E-002  0.0000\n"
EXTREMES = " MAXIMUM ABSOLUTE VALUES\n NODE          2            1\n VALUE  -0.75000E-002-0.50000E-003\n"


def test_pages_make_one_table_without_the_extremes(read):
    table = read(page(1, FIRST) + page(1, SECOND) + EXTREMES)
    assert table.to_dict("list") == {"NODE": [1, 2], "UX": [0.0025, -0.0075], "UY": [-0.0005, 0]}


def test_several_substeps_get_a_column_of_times(read):
    table = read(page(1, FIRST + SECOND) + EXTREMES + page(2, FIRST + SECOND) + EXTREMES)
    assert list(table) == ["NODE", "UX", "UY", "TIME"] and table["TIME"].tolist() == [1, 1, 2, 2]
