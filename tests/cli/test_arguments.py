import pytest

from locum.cli.arguments import select_names

KNOWN = ["p_1 [Pa]", "p_2 [Pa]", "p_3 [K]", "Lift (N, output)", "a*b", "a2b"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["p_*"], KNOWN[:3]),
        (["P_? [pa]"], KNOWN[:2]),
        (["a2b, lift (N, output),", "a2b"], ["a2b", "Lift (N, output)"]),
        (["a*b"], ["a*b"]),
    ],
)
def test_lists_and_patterns_of_names(texts, expected):
    assert select_names(texts, KNOWN) == expected


def test_thousands_of_names_keep_their_order():
    known = [f"p{i}" for i in range(3000)]
    assert select_names([",".join(known[::-1]).upper()], known) == known[::-1]
