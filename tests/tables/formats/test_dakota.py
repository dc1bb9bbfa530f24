from locum.tables import Reading
from locum.tables.text import text_table


def test_the_responses_are_known_for_results():
    table = text_table(b"%eval_id interface w obj_fn nln_ineq_con_1\n1 NO_ID 0.5 2 3\n", "tabular.dat", Reading())
    assert table.names == ["eval_id", "interface", "w", "obj_fn", "nln_ineq_con_1"]
    assert (table.identifiers, table.results) == (["eval_id"], ["obj_fn", "nln_ineq_con_1"])
