REPORT = """
                                                 RF:RF2 PI: LID-
                X                  Travel           1 N: 12

                 0.                 0.                 0.
               250.E-03             1.5            NoValue
                 1.                 4.5               -2.5E+03

"""


def test_wrapped_names_stay_over_their_columns(read):
    table = read(REPORT)
    assert list(table) == ["X", "Travel", "RF:RF2 PI: LID- 1 N: 12"]
    assert table.fillna(-1).to_numpy().tolist() == [[0, 0, 0], [0.25, 1.5, -1], [1, 4.5, -2500]]
