import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locum.cli.arguments import CsvFile, ModelFile, check_destination, csv_destination, table_kind
from locum.cli.report import rows_as_in_file
from locum.errors import LocumError, find_name

if TYPE_CHECKING:
    import pandas as pd

    from locum.model import Model

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
_BELOW = re.compile(rf"(?:{_NUMBER}(?:<=?|≤))?(.+?)(?:(?:<=?|≤){_NUMBER})?")
_ABOVE = re.compile(rf"(?:{_NUMBER}(?:>=?|≥))?(.+?)(?:(?:>=?|≥){_NUMBER})?")


def suggest(
    model_file: ModelFile,
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many points.")] = 1,
    maximize: Annotated[str | None, typer.Option(metavar="OUTPUT", help="The output to make greatest.")] = None,
    minimize: Annotated[str | None, typer.Option(metavar="OUTPUT", help="The output to make least.")] = None,
    limit: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help='Such as "cd<=0.03" or "1<=cl<=2". Repeatable.')
    ] = None,
    pending: Annotated[Path | None, typer.Option(metavar="TABLE", help="Points that are being run already.")] = None,
    explore: Annotated[bool, typer.Option(help="--no-explore trusts the model, and gives its optimum.")] = True,
    vary: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="TEXT", help='A range, "0.3<=mach<=0.6", or a value, "flap=up". Repeatable.'),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides every random choice.")] = 0,
    output: CsvFile = None,
) -> None:
    """Write the points to run next, as CSV. Without an objective, those that improve the model most."""
    kind = table_kind("a table of suggestions", lambda names: names[-1].rstrip("_") == "inside")
    check_destination(output, model_file, pending, kind=kind)

    from locum import studies
    from locum.cli.points import input_frame
    from locum.model import load
    from locum.studies.suggestion import pending_points
    from locum.tables import Reading, open_table, write_csv

    model = load(model_file)
    waiting = None
    if pending is not None:
        table = open_table(pending, Reading())
        with table.numbered_rows():
            waiting = model.decode(pending_points(model, input_frame(model, table)))
    with rows_as_in_file(model):
        points = studies.suggest(
            model,
            n,
            maximize=maximize,
            minimize=minimize,
            limits=_ranges(limit or [], list(dict.fromkeys([*model.outputs, *model.input_names])), "output"),
            pending=waiting,
            explore=explore,
            inputs=_inputs(vary or [], model),
            seed=seed,
        )
    with csv_destination(output) as stream:
        write_csv(stream, _with_short_results(points, model))


def _with_short_results(points: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The predictions to six digits, or to more where an output's offset would hide its variation."""
    import numpy as np

    from locum.acquisition.digits import rounded_to

    results = points.iloc[:, len(model.inputs) :].select_dtypes(float)
    steps = np.nan_to_num(1e-5 * abs(results.to_numpy()), posinf=1.0)
    if model.runs is not None:  # each output has three columns
        spreads = np.repeat(np.nanstd(model.runs.y, axis=0), 3)
        steps[:, : len(spreads)] = np.minimum(steps[:, : len(spreads)], np.where(spreads > 0, 1e-3 * spreads, np.inf))
    points[results.columns] = rounded_to(results.to_numpy(), np.maximum(steps, 1e-300))
    return points


def _ranges(texts: Sequence[str], names: Sequence[str], what: str) -> dict[str, tuple[float, float]]:
    """Inequalities as `(low, high)` by name. Several on one name all hold."""
    ranges: dict[str, tuple[float, float]] = {}
    for text in texts:
        below, above = _BELOW.fullmatch(text), _ABOVE.fullmatch(text)
        if below and (below[1] or below[3]):
            low, name, high = below.groups()
        elif above and (above[1] or above[3]):
            high, name, low = above.groups()
        else:
            raise LocumError(f'{text!r} is no limit. Write it as "{names[0]}<=250", in quotes, with a decimal point.')
        name = names[find_name(name, names, what)]
        earlier = ranges.get(name, (-math.inf, math.inf))
        ranges[name] = max(earlier[0], float(low or "-inf")), min(earlier[1], float(high or "inf"))
    return ranges


def _inputs(texts: Sequence[str], model: Model) -> dict[str, Any]:
    """Ranges and values by name. Several values of one input are its choices."""
    names, choices = model.input_names, dict[str, list[Any]]()
    held = [text for text in texts if re.fullmatch(r"[^<>≤≥]+=.*", text)]
    ranges = _ranges([text for text in texts if text not in held], names, "input")
    for text in dict.fromkeys(held):
        name, value = text.split("=", 1)
        each = model.inputs[find_name(name, names, "input")]
        if each.name in ranges:
            raise LocumError(f"--input gives {each.name!r} both a range and a value. Keep one of them.")
        is_number = not each.categories and re.fullmatch(_NUMBER, value)
        choices.setdefault(each.name, []).append(float(value) if is_number else value)
    return ranges | {name: {"values": values} for name, values in choices.items()}
