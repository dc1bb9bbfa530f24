def report(time, scale):
    return f"""{"*" * 80}
Field Output Report, written Tue Feb 02 09:00:00 2027

Source 1
---------

   ODB: C:/work/lid.odb
   Step: Press
   Frame: Increment      4: Step Time =   {time}

Loc 1 : Integration point values at shell ( SNEG ) from source 1
Loc 2 : Integration point values at shell ( SPOS ) from source 1

Output sorted by column "Element Label".

Field Output reported at integration points for part: LID-1

         Element             Int         S.Mises         S.Mises           S.S11
           Label              Pt          @Loc 1          @Loc 2          @Loc 1
{"-" * 81}
               7               1     {scale}.500E+03     {scale}.250E+03              0.
               7               2     {scale}.750E+03         NoValue        -12.E-03


  Minimum                            1.500E+03     1.250E+03        -12.E-03
      At Element                             7             7               7

          Int Pt                             1             1               2

           Total                     3.250E+03     1.250E+03        -12.E-03

"""


def test_names_of_two_lines_and_no_extremes(read):
    table = read(report(0.5, 1))
    assert list(table) == ["Element Label", "Int Pt", "S.Mises @Loc 1", "S.Mises @Loc 2", "S.S11"]
    assert table.fillna(-1).to_numpy().tolist() == [[7, 1, 1500, 1250, 0], [7, 2, 1750, -1, -0.012]]


def test_appended_frames_get_a_column_of_times(read):
    table = read(report(0.5, 1) + report(1.0, 2))
    assert table["time"].tolist() == [0.5, 0.5, 1, 1] and table.shape == (4, 6)
    assert table["S.Mises @Loc 1"].tolist() == [1500, 1750, 2500, 2750]


def test_a_report_without_its_preamble(read):
    text = report(0.5, 1)
    assert read(text[text.index("         Element   ") :]).equals(read(text))
