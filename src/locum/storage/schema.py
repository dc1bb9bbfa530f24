"""What a model file of the current format holds: each stored name, with the names of its fields.

The tests hold the classes to this table. A change to an entry needs a step in `migrations.py`, so that earlier
files still open. A new entry needs none.
"""

FORMAT = "locum model"
VERSION = 2

_FORMS = {
    "activation": "units function",
    "affine": "matrix offset",
    "blend": "gate first second",
    "chain": "links",
    "crossfade": "outputs",
    "elementwise": "inputs sources functions shift scale knee gain offset",
    "grid_posterior": "kernels levels nugget holes",
    "kernel": "bounds families shapes shares additive",
    "kernel_sum": "kernel centres weights",
    "multiply": "pairs",
    "neighbours": "points values radius",
    "posterior": "points noise kernels trend prior ridge",
    "products": "a b inputs degrees coefficients",
    "quadratic": "factor signs offset",
    "running_max": "sizes",
    "simplices": "points vertices values facets plane",
    "spline_axis": "size knots",
    "stack": "members",
    "sum": "members weights",
    "tension_curve": "nodes values slopes tensions",
    "tensor_product": "axes coefficients",
    "tensor_train": "a b sizes ranks entries",
    "trees": "inputs trees tested values",
}

_RECORDS = {
    "baseline": "point blocks reach",
    "bounds": "low high",
    "collinear_input": "input sources coefficients offset slack",
    "domain": "form fixed values ties baseline inputs",
    "error_bars": "variance noise freedom stretch logarithmic",
    "failures": "chances which",
    "input": "name low high categories marginal gaps untried",
    "marginal": "family parameters values probabilities",
    "Model": "inputs outputs form error_bars recipe details error_table runs held_out failures saved_domain",
    "options": "exact transform output_mode failed failed_value cv effort time_limit seed",
    "recipe": (
        "method options named_inputs named_outputs flat states bounds monotone base smoothing groups failure_markers"
    ),
    "runs": "inputs outputs x y weights noise_variance gradients groups",
    "technique": "name options",
}

SCHEMA = {name: frozenset(fields.split()) for name, fields in (_FORMS | _RECORDS).items()}
