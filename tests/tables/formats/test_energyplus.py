def test_rows_without_the_monthly_variable(read):
    table = read("Date/Time,Zone:Air [C](Hourly),Gas [J](Monthly) \n 01/31  23:00:00,20.5\n 01/31  24:00:00,19.5,7\n")
    assert table["Zone:Air [C](Hourly)"].tolist() == [20.5, 19.5]
    assert table["Gas [J](Monthly)"].fillna(0).tolist() == [0, 7]
