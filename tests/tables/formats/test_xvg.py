HEAD = (
    '# made by a tool\n@    title "Energies"\n@    xaxis  label "Time (ps)"\n@    yaxis  label "(kJ/mol)"\n@TYPE xy\n'
)
LEGENDS = '@ legend on\n@ s0 legend "Potential"\n@ s1 legend "Kinetic En."\n'


def test_the_legends_name_the_columns(read):
    table = read(HEAD + LEGENDS + "  0.0  -5.5  2.5\n")
    assert table.to_dict("list") == {"Time (ps)": [0], "Potential": [-5.5], "Kinetic En.": [2.5]}


def test_sets_below_each_other_are_named_in_a_column(read):
    table = read(HEAD + LEGENDS + "0 -5.5\n&\n0 2.5\n&\n")
    assert table.to_dict("list") == {"Time (ps)": [0, 0], "(kJ/mol)": [-5.5, 2.5], "set": ["Potential", "Kinetic En."]}
