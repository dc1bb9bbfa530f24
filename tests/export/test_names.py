"""Users' names as identifiers."""

from locum.export.names import distinct, identifier


def test_numbered_names_do_not_collide_with_real_ones():
    assert distinct(["a", "a", "a_2", "a"]) == ["a", "a_3", "a_2", "a_4"]


def test_a_name_that_needs_no_change_keeps_itself():
    assert distinct(["Δp", "p", "-5", "5"], identifier) == ["p_2", "p", "5_2", "5"]
