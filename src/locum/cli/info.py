from typing import TYPE_CHECKING, Any

from locum.cli.arguments import AsJson, ModelFile
from locum.cli.console import show, show_json, show_table

if TYPE_CHECKING:
    from locum.model import Model


def info(model_file: ModelFile, as_json: AsJson = False) -> None:
    """Describe a model: its inputs, its errors and the notices of its fit."""
    from locum.cli.summary import show_summary
    from locum.model import load
    from locum.model.summary import INPUT_HEADINGS, input_cells

    model = load(model_file)
    if as_json:
        show_json(_description(model))
        return
    show_summary(model)
    show()
    show_table(INPUT_HEADINGS, input_cells(model))
    if model.notices:
        show("\nNotices:")
    for notice in model.notices:
        show(f"- {notice}")


def _description(model: Model) -> dict[str, Any]:
    inputs = [
        {"name": each.name, "categories": each.categories}
        if each.categories
        else {"name": each.name, "low": each.low, "high": each.high, "distribution": each.marginal}
        for each in model.inputs
    ]
    errors = model.errors and model.errors.as_dict()
    return {"inputs": inputs, "outputs": model.outputs, "errors": errors, "details": model.details}
