from locum.tables import Reading
from locum.tables.text import text_table


def test_the_names_say_which_columns_are_results():
    table = text_table(b"# deck\n\nHeight (ft, input), Thrust (lbf, output)\n0, 900\n", "deck.csv", Reading())
    assert table.names == ["Height (ft, input)", *table.results] and table.results == ["Thrust (lbf, output)"]
