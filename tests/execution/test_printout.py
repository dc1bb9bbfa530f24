import math

import pytest

import locum
from locum.execution.printout import read_outputs

STEPS = "step cl cd\n1 1.100 5.00E-01\n2 1.400 3.00E-02\n3 1.500 2.00E-02\n"


@pytest.mark.parametrize(
    "text",
    [
        '{"cd": 0.02, "cl": 1.5, "note": "cl = 7"}',
        "[1.5, 0.02]",
        'Solving\n{"cl": 1.5, "cd": 2e-2}\n',
        "step 1\ncl = 1.1\ncd = 0.5\nstep 2\ncl = 1.5\ncd = 0.02\n",
        "Result: cl=1.1, cd=0.5\nResult: cl=1.5, cd=0.02\n",
        "Final cl = 1.5\nFinal cd = 0.02\n",
        "\ufeffCL: 1.5D+00\r\nCD: 0.2000D-01 [-]\r\n",
        "cl 1.5\ncd\t0.02\n",
        "cl = 1.5\nStep 4 diverged, so it is halved\ncd = 0.02\n",
        "    cl    cd\n0  1.1  0.50\n1  1.5  0.02\n",
        "Cd : 0.02\nCl : 1.5\nCl(f) : 0.7\ndiverged: false\n",
        "part\tcl\tcd\nleft main wing\t1.1\t0.5\nwhole wing\t1.5\t0.02\n",
        "time,cl [-],cd [-]\n2026-03-01 10:00:00,1.1,0.5\n2026-03-01 10:00:05,1.5,0.02\n",
        '"forces"\n"Iteration" "cl etc.."\n("Iteration" "cl" "cd")\n1 1.1 0.5\n2 1.5 0.02\n',
        "step cl cd cm\n1 1.100 0.500-0.100\n2 1.500 0.020-0.100\n",
        "cl = 1,5\ncd = 0,02\n",
        "Mesh of 400 cells\n1.5 0.02\n\n",
        "1.5\n0.02\n",
        "cd,cl\n0.02,1.5\n",
        "# Time\tcd\tcl\n1\t0.5\t1.1\n2\t0.02\t1.5\n",
        "cl = 0\ncd = 1\n" + STEPS,
        "Settings: cl = 0, cd = 1\n\n" + STEPS + "Converged in 3 steps\n",
        STEPS + "3 steps taken\n",
        STEPS + "\n12 seconds in all\n",
        STEPS + "\nnode u v\n1 0.25 0.75\n2 0.5 0.5\n",
        STEPS + "mean 1.3 0.04\n",
        "step cl cd\n1 1.1 0.5\nWarning: limiter active\n2 1.5 0.02\n",
        "step cl cd\n1 1.1 0.5\n2 NaN NaN\nRestarting\nstep cl cd\n1 1.5 0.02\n",
        "step cl cd\n1 1.1 0.5\n2 1.2 0.4\ncl = 1.5\ncd = 0.02\n",
        "step cl\n1 1.1\n2 1.5\ncd = 0.02\n",
        "step;cl;cd\n1;1,1;0,5\n2;1,5;0,02\n",
        "case,cl,cd\nwing,1.5,0.02",
        "| step | cl | cd |\n|---|---|---|\n| 1 | 1.1 | 0.5 |\n| 2 | 1.5 | 0.02 |\n",
        "step cl cd\n1 0.11E 01 0.50E 00\n2 0.15E 01 0.20E-01\n",
        "cl = 0.15 E+01\ncd = 2.0 e -2\n",
        "initial cl = 0\ninitial cd = 1\nfinal cl = 1.5\nfinal cd = 0.02\n",
        "cl = 0\ncd = 1\ncl 1.5\ncd 0.02\n",
        "cl [-] = 1.5\ncd [-] = 0.02\n",
        "cl = 1.5\ncd = 0.02\nWriting cl\nElapsed 0.3\n",
        "cl = \x1b[1m1.5\x1b[0m\rcd = 0.02\r",
        '{"result": {"cl": 1.5, "cd": 0.02}, "mesh": {"cells": 9}}',
        '{"cl": 1.5, "cd": 0.02, "start": {"cl": 0, "cd": 1}}',
        '[{"cl": 1.1, "cd": 0.5}, {"cl": 1.5, "cd": 0.02}]',
        '{"cl": 1.1, "cd": 0.5}\n{"cl": 1.5, "cd": 0.02}\n',
    ],
)
def test_outputs_are_read_as_solvers_print_them(text):
    assert read_outputs(text.encode(), "out", ["cl", "cd"]) == {"cl": 1.5, "cd": 0.02}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cl = 1.1\ncd = 1\ncl = ******\ncd = 1\n", r"'\*+' for 'cl'"),
        ("cl = 1,234\ncd = 1\n", "not plainly one real number"),
        ("cl = 1.1\ndcd = 1\n", "no value for 'cd'"),
        ("step,cl\n3,1.5\n", "no value for"),
        ("1 2 3\n", "no value for 'cl', 'cd'"),
        ("", "It is empty"),
        ("cl = 0\ncd = 1\nstep cl cd\n1 NaN\n", "no value for"),
        (STEPS + "\n7 1.6", "spoilt or cut"),
        ("cl = 0\ncd = 1\nstep cl cd\n", "has no row in it"),
        (STEPS + "\nThe solution has diverged.\n", "After its last values"),
        (STEPS + "\0\0\0", "After its last values"),
        (STEPS + "\n9 NaN\n", "spoilt or cut"),
        ("case,cl,cd\na,1.1,0.5\nb,failed,failed\n", "spoilt or cut"),
        ("cl = 0\ncd = 1\nstep cl cd\n1 ***** *****\n", "not plainly one real number"),
        ('Solving\n{"cl": 1.1, "cd": 0.5}\n{"cl": 1.5, "cd": 0.0', "breaks off"),
        *((STEPS + last, "spoilt or cut") for last in ("4 nan\n", "4 ******\n", "4 blew up\n", "4 1.6", "4", "NaN\n")),
        (STEPS + "Warning: overflow\n4 1.6\n", "spoilt or cut"),
        (STEPS + "4 1.600 1.9", "breaks off within a number"),
        (STEPS + "4 ***** 1.90E-02\n", "not plainly one real number"),
        (STEPS + "step cl cd\n", "has no row in it"),
        ("cl,cd\n1.1,0.5\n1.5", "spoilt or cut"),
        ("cl,cd\n1.1,0.5\n1.5,\n", "'cd'"),
        ("Starting from cl = 0, cd = 1\nNo licence\n", "no value for"),
        ("cl = 0 (initial guess)\ncd (start) = 1\n", "no value for 'cl', 'cd'"),
        ("cl = 1.5, cd = 0.02\nSecond case, starting from cl = 0, cd = 1\n", "no value for"),
        ("cl = 1.1\ncd = 0.5\ncl = 1.5\n", "a value for 'cl' and none for 'cd'"),
        ("cl = 0\ncd = 1\n1.5 0.02\n", "others without labels"),
        ("cd = 1\ncl = 0\ncl (final) = 1.5\n", "Say which is meant"),
        *((f"cd = 1\ncl = {word}\n", "not plainly") for word in ("1 500", "1.5 x 10^3", "1.5-03", "1.5 + 2i", "2 e 3")),
        ('{"cl": 1.5, "cd": 0.0', "breaks off"),
        ('{"end": {"cl": 1.5, "cd": 0.02}, "start": {"cl": 0, "cd": 1}}', "'end.cl', 'start.cl'"),
    ],
)
def test_doubtful_outputs_are_never_guessed(text, message):
    with pytest.raises(locum.LocumError, match=message):
        read_outputs(text.encode(), "out", ["cl", "cd"])


def test_a_label_within_a_longer_one_is_doubtful_unless_the_pattern_says():
    text = b"stress = 80\nyield stress = 250\n"
    with pytest.raises(locum.LocumError, match="'yield stress'"):
        read_outputs(text, "out", ["stress"])
    assert read_outputs(text, "out", ["stress", "yield stress"]) == {"stress": 80, "yield stress": 250}
    assert read_outputs(text, "out", {"s": r"^stress = (\S+)"}) == {"s": 80}
    assert math.isnan(read_outputs(b"s = 1\ns = -nan", "out", ["s"])["s"])


@pytest.mark.parametrize(
    ("word", "value"),
    [("1.0-100", 1e-100), ("2.5d3", 2500), ("1'250.5", 1250.5), ("1,250.5", 1250.5), ("−3.5", -3.5), ("4.5 mm", 4.5)],
)
def test_numbers_are_read_in_other_spellings(word, value):
    assert read_outputs(f"y = {word}\n".encode(), "out", ["y"]) == {"y": value}


def test_the_cut_row_of_a_table_without_names_is_no_bare_number():
    with pytest.raises(locum.LocumError, match="no value"):
        read_outputs(b"1 0.5\n2 0.7\n3", "out", ["y"])


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"y = ([\d.]+)", "y = 1\ny = 2.5 mm\n", 2.5),
        (r"y = (.+)", "y = 1.5 E+03\n", 1500),
        (r"^\d+,(\d+),", "1,20,3\n2,30,4\n", 30),
        (r"^.{6}(.{6})", "1.25002.5000\n", 2.5),
        (r"y = ([\d.]+)", "y = 1.5E-03\n", "has '1.5E-03'"),
        (r"y = (\S+)", "y = 1.5 E+03\n", "whole number"),
        (r"y = ([\d.]+)", "y = 1,5\n", "has '1,5'"),
        (r"y.*?([\d.]+)", "y = -1.5\n", "has '-1.5'"),
        (r"y.*(\d\.\d+)", "y = 12.5\n", "has '12.5'"),
        (r"y = ([\d.]+)", "y = 1.5\ny = NaN\n", "spoilt or cut"),
        (r"step \d+ y\s+([\d.]+)", "step 1 y 1.5\nstep 2 y *****\n", "spoilt or cut"),
        (r"^\d+ ([\d.]+)$", "1 0.5\n2 0.7\n3 failed\n", "spoilt or cut"),
    ],
)
def test_a_pattern_gives_the_whole_last_number_or_fails(pattern, text, expected):
    if isinstance(expected, str):
        with pytest.raises(locum.LocumError, match=expected):
            read_outputs(text.encode(), "out", {"y": pattern})
    else:
        assert read_outputs(text.encode(), "out", {"y": pattern}) == {"y": expected}
