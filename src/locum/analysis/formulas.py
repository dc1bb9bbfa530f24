"""`formula`: a polynomial model written out."""

from locum.errors import LocumError, find_name
from locum.forms.polynomial import Polynomial
from locum.model import Model
from locum.training.formula import formula_of, quoted


def formula(model: Model, output: str | None = None) -> str:
    """A line `name = …` for each output, or for the one named, in the user's names and units."""
    chosen = range(len(model.outputs)) if output is None else [find_name(output, model.outputs, "output")]
    lines = []
    for o in chosen:
        polynomial = Polynomial.of(model.form, o)
        if (text := polynomial and formula_of(polynomial, dict(enumerate(model.inputs)))) is None:
            raise LocumError(
                f"The model of {model.outputs[o]!r} is not a plain polynomial, so it has no short formula. "
                "Fit 'response_surface', 'pce' or 'sparse_pce', or export the model as code."
            )
        lines.append(f"{quoted(model.outputs[o])} = {text}")
    return "\n".join(lines)
