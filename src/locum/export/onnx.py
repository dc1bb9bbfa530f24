"""The ONNX target: a graph of standard operators on float64, for any number of rows."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from locum import __version__
from locum.errors import LocumError, optional_module
from locum.export.contents import Contents
from locum.export.names import distinct, printable
from locum.export.program import Program, Step
from locum.export.text import Tables
from locum.files import starts_with
from locum.forms.expression import variable

_OPSET, _ML_OPSET, _IR_VERSION = 17, 2, 8
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers' limit, less room for the graph
_SMALLEST_FLOAT32 = float(np.finfo(np.float32).tiny)
_DOUBLE, _INT64, _STRING, _BOOL = 11, 7, 8, 9  # TensorProto's element types
_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "minimum": "Min",
    "maximum": "Max",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "sin": "Sin",
    "tanh": "Tanh",
    "matmul": "Gemm",  # ONNX Runtime would fold a factor beside a MatMul into it, rounded to float32
}

is_export = starts_with(rb"\x08.\x12\x05locum")  # the fields ir_version and producer_name


def files(contents: Contents, *, packed: bool = False, category_names: bool = False) -> dict[str, bytes]:
    """A graph with one named vector for each column or, if `packed`, with the matrices `x`, `y` and `std`."""
    if packed and category_names and contents.categorical:
        raise LocumError("A packed ONNX input is one matrix of numbers, so it cannot take category names.")
    x, tables = variable(len(contents.inputs)), Tables()
    program = Program.of([x], contents.express(x), tables)
    if (size := sum(array.nbytes for array in tables.arrays)) > _MOST_BYTES:
        raise LocumError(f"ONNX cannot hold this model's {size / 2**30:.2g} GB. Leave out std, or export to .c.")
    if packed:
        names = ["x", "y", *(quantity.name for quantity in contents.quantities[1:])]
    else:
        names = distinct(contents.columns, printable)
    graph = _Graph(names, tables)
    values = [graph.matrix_input(x.width) if packed else graph.column_inputs(contents, category_names)]
    for _, step in program.computed():
        values.append(graph.step(step, [values[arg] for arg in step.args]))
    for quantity, result in zip(contents.quantities, program.results, strict=True):
        graph.output(values[result], len(quantity.labels), packed)
    return {".onnx": graph.model(contents).SerializeToString()}


class _Graph:
    """Builds the graph. `names` holds the names of its inputs and then of its outputs."""

    def __init__(self, names: Sequence[str], tables: Tables) -> None:
        self.onnx = optional_module("onnx", "An export to ONNX", "onnx")
        self.names, self.tables = iter(names), tables
        # Inner names start with more underscores than any of the user's, so they cannot collide.
        self.prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.constants: dict[str, Any] = {}
        self.tiny: set[str] = set()

    def node(self, op: str, *args: str, result: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its result."""
        result = result or f"{self.prefix}v{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(op, args, [result], f"{op}_{len(self.nodes)}", **attributes))
        return result

    def table(self, number: int) -> str:
        name = f"{self.prefix}t{number}"
        if name not in self.constants:
            array = self.tables.arrays[number]
            self.constants[name] = self.onnx.numpy_helper.from_array(array, name)
            if array.size == 1 and 0 < abs(array.item()) < _SMALLEST_FLOAT32:
                self.tiny.add(name)
        return name

    def integers(self, value: int | list[int]) -> str:
        return self.table(self.tables.number(np.array(value, np.int64)))

    def cast(self, value: str, kind: int) -> str:
        return self.node("Cast", value, to=kind)

    def declare(self, ports: list[Any], kind: int, *shape: int, note: str = "") -> str:
        ports.append(self.onnx.helper.make_tensor_value_info(next(self.names), kind, ["rows", *shape], note))
        return str(ports[-1].name)

    def matrix_input(self, width: int) -> str:
        return self.declare(self.inputs, _DOUBLE, width)

    def column_inputs(self, contents: Contents, category_names: bool) -> str:
        columns = []
        for each, note in zip(contents.inputs, contents.input_notes, strict=True):
            named = category_names and bool(each.categories)
            column = self.declare(self.inputs, _STRING if named else _DOUBLE, note=note)
            if named:
                codes: dict[str, Any] = {"keys_strings": each.categories, "values_int64s": range(len(each.categories))}
                column = self.cast(self.node("LabelEncoder", column, domain="ai.onnx.ml", **codes), _DOUBLE)
            columns.append(self.node("Unsqueeze", column, self.integers([1])))
        return self.node("Concat", *columns, axis=1)

    def step(self, step: Step, args: list[str]) -> str:
        args = args if step.table is None else [*args, self.table(step.table)]
        match step.op:
            case "constant":
                return args[0]
            case "add" if any(arg in self.tiny for arg in args):
                return self.node("Sum", *args)  # ONNX Runtime drops an Add of what is zero in float32
            case "less_equal":
                return self.cast(self.node("LessOrEqual", *args), _DOUBLE)
            case "isnan":
                return self.cast(self.node("IsNaN", *args), _DOUBLE)
            case "where":
                return self.node("Where", self.cast(args[0], _BOOL), *args[1:])
            case "columns":
                return self.node("Gather", *args, axis=1)
            case "concatenate":
                return self.node("Concat", *args, axis=1)
            case "row_sum":
                return self.node("ReduceSum", *args, self.integers([1]))
            case "row_argmax":
                return self.cast(self.node("ArgMax", *args, axis=1), _DOUBLE)
            case "lookup":
                return self.node("Gather", args[1], self.cast(args[0], _INT64))
            case "pick":
                return self.node("GatherElements", args[0], self.cast(args[1], _INT64), axis=1)
        return self.node(_OPERATORS[step.op], *args)

    def output(self, value: str, width: int, packed: bool) -> None:
        if packed:
            self.node("Identity", value, result=self.declare(self.outputs, _DOUBLE, width))
            return
        for o in range(width):
            self.node("Gather", value, self.integers(o), result=self.declare(self.outputs, _DOUBLE), axis=1)

    def model(self, contents: Contents) -> Any:
        helper = self.onnx.helper
        name = contents.prefix
        graph = helper.make_graph(self.nodes, name, self.inputs, self.outputs, list(self.constants.values()))
        opsets = [helper.make_opsetid("", _OPSET)]
        if any(node.domain for node in self.nodes):
            opsets.append(helper.make_opsetid("ai.onnx.ml", _ML_OPSET))
        producer = {"producer_name": "locum", "producer_version": __version__}
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, **producer)
        columns = {
            "technique": contents.technique,
            "inputs": [each.name for each in contents.inputs],
            "outputs": contents.outputs,
            "categories": {each.name: each.categories for each in contents.inputs if each.categories},
        }
        helper.set_model_props(model, {key: json.dumps(value) for key, value in columns.items()})
        return model
