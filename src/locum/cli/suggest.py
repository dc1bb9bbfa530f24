import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locum.cli.arguments import CsvFile, ModelFile, check_destination, csv_destination
from locum.errors import LocumError, find_name

if TYPE_CHECKING:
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
    check_destination(output, model_file, pending)

    from locum import studies
    from locum.cli.points import input_frame
    from locum.model import load
    from locum.tables import Reading, open_table, write_csv

    model = load(model_file)
    points = studies.suggest(
        model,
        n,
        maximize=maximize,
        minimize=minimize,
        limits=_ranges(limit or [], model.outputs, "output"),
        pending=None if pending is None else input_frame(model, open_table(pending, Reading())),
        explore=explore,
        inputs=_inputs(vary or [], model),
        seed=seed,
    )
    with csv_destination(output) as stream:
        write_csv(stream, points)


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
    """An open end of a range stays where the data end."""
    names, given = model.input_names, dict[str, Any]()
    held = [text for text in texts if re.fullmatch(r"[^<>≤≥]+=.*", text)]
    for name, (low, high) in _ranges([text for text in texts if text not in held], names, "input").items():
        each = model.inputs[names.index(name)]
        given[name] = (each.low if math.isinf(low) else low, each.high if math.isinf(high) else high)
    for text in held:
        name, value = text.split("=", 1)
        each = model.inputs[find_name(name, names, "input")]
        given[each.name] = float(value) if not each.categories and re.fullmatch(_NUMBER, value) else value
    return given
