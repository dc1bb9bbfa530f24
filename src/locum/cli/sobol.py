import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from locum.cli.arguments import AsJson, ModelFile, select_names
from locum.cli.console import show, show_json, show_table
from locum.errors import LocumError

if TYPE_CHECKING:
    from locum.analysis import SobolIndices

_NOTABLE_PAIR = 0.01


def sobol(
    model_file: ModelFile,
    as_json: AsJson = False,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B", help="Inputs that count as one. Repeatable.")
    ] = None,
    restrict: Annotated[
        bool, typer.Option("--restrict", help="Leave out where the model has no data or runs fail.")
    ] = False,
    samples: Annotated[int | None, typer.Option(metavar="N", help="Points, where sampling is needed.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the sampling.")] = 0,
) -> None:
    """Show how much of each output's variance each input explains."""
    from locum import analysis
    from locum.model import load

    model = load(model_file)
    groups = _groups(group or [], model.input_names)
    indices = analysis.sobol(model, groups=groups, restrict=restrict, samples=samples, seed=seed)
    if as_json:
        show_json(indices.as_dict())
    else:
        _show_indices(indices, validated=model.errors is not None)


def _groups(texts: list[str], names: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, _, members = text.partition("=")
        if not (name.strip() and members.strip()):
            raise LocumError(f"--group takes a name and its inputs, as in loads=P1,P2, not {text!r}.")
        groups.setdefault(name.strip(), []).extend(select_names([members], names, "input"))
    return groups


def _show_indices(indices: SobolIndices, validated: bool) -> None:
    import numpy as np

    for output, own in indices.as_dict()["outputs"].items():
        if not own["variance"] > 0:
            show(f"{output}: constant\n")
            continue
        error = np.fmax.reduce([0.0, *own["first_error"], *own["total_error"]])
        how = "exact for the model" if indices.exact else f"sampled to ±{error:.1g}"
        show(f"{output}: standard deviation {own['variance'] ** 0.5:.4g}; indices {how}")
        order = np.argsort(-np.fmax(own["first"], own["total"]), kind="stable")
        rows = [[indices.inputs[j], *(_cell(own, kind, j, validated) for kind in ("first", "total"))] for j in order]
        show_table(["input", "first order", "total"], rows)
        _show_pairs(indices.inputs, own["second"])
        show()
    if validated:
        show("In brackets: where the simulator's own index lies, given the model's error.")
    else:
        show("The model was not validated, so how far the simulator's own indices differ is unknown.")
    failing = f", and {indices.failing:.0%} where runs fail" if indices.failing else ""
    show(f"{indices.outside:.0%} of the inputs' probability lies where the model has no data{failing}.")


def _cell(own: dict[str, Any], kind: str, j: int, validated: bool) -> str:
    if math.isnan(own[kind][j]):
        return "unknown"
    interval = f" [{own[f'{kind}_low'][j]:.3f}, {own[f'{kind}_high'][j]:.3f}]" if validated else ""
    return f"{own[kind][j]:.4f}{interval}"


def _show_pairs(names: tuple[str, ...], second: list[list[float]]) -> None:
    pairs = [(second[i][j], names[j], names[i]) for i in range(len(names)) for j in range(i)]
    if notable := sorted((pair for pair in pairs if pair[0] >= _NOTABLE_PAIR), reverse=True)[:5]:
        show("Pairs: " + "; ".join(f"{one} with {other} {share:.3f}" for share, one, other in notable))
