"""A declaration is refused if the graph fixes an axis that it opens."""

import numpy as np
import pytest
import tenon
from models.builder import Model


def build_operator(op, input_shape, *constants, **options):
    model = Model()
    graph = model.main
    operands = [graph.input("float32", input_shape, name="x"), *map(graph.constant, constants)]
    graph.output(graph.op(op, operands, **options))
    return model.build()


def build_branch(then_target, else_target):
    model = Model()
    for name, target in ("then", then_target), ("else", else_target):
        branch = model.subgraph(name)
        branch.output(branch.op("RESHAPE", [branch.input("float32", [1, 6]), branch.constant(target)]))
    graph = model.main
    operands = [graph.input("bool", []), graph.input("float32", [1, 6], name="x")]
    graph.output(graph.op("IF", operands, graph.tensor("float32"), then_subgraph_index=1, else_subgraph_index=2))
    return model.build()


def make_zeros(*shape):
    return np.zeros(shape, np.float32)


RESHAPE = build_operator("RESHAPE", [1, 2, 6], [1, 12])


@pytest.mark.parametrize(
    ("content", "declaration", "axis", "op", "recommends_batched"),
    [
        (RESHAPE, "[n,2,6]", 0, "RESHAPE", True),
        (RESHAPE, "[n<=4,h,w]", 0, "RESHAPE", True),
        (RESHAPE, "[n,12]", 0, "RESHAPE", True),
        (RESHAPE, "[1,2,_]", 2, "RESHAPE", False),
        (RESHAPE, "[1,h,w]", 1, "RESHAPE", False),
        (build_operator("RESHAPE", [4, 6], [24]), "[n,6]", 0, "RESHAPE", False),
        (build_operator("CONCATENATION", [1, 3], make_zeros(1, 2), axis=1), "[n,3]", 0, "CONCATENATION", True),
        (build_operator("ADD", [1, 8, 3], make_zeros(8, 3)), "[n,t,3]", 1, "ADD", False),
        (build_branch([1, 6], [6, 1]), "[n,6]", 0, "IF", True),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_refuses_axis_that_the_graph_fixes(content, declaration, axis, op, recommends_batched):
    for prepare in tenon.Model.inspect, tenon.Model.compile:
        with pytest.raises(tenon.Error, match=rf"input 'x' is declared .* axis {axis} .*{op} \(node 0\)") as error:
            prepare(tenon.Model.from_bytes(content), declarations={"x": declaration})
        assert ("--batched" in str(error.value)) == recommends_batched


@pytest.mark.parametrize(
    ("content", "declaration"),
    [
        (build_operator("RESHAPE", [1, 8], [1, -1, 4]), "[1,w]"),
        (build_operator("SLICE", [1, 8], [0, 0], [1, 8]), "[n,w]"),
        (build_operator("SLICE", [1, 8], [0, 0], [1, 4]), "[1,w<=8]"),
        (build_operator("RESHAPE", [None, 6], [1, 6]), "[n,6]"),
        (build_branch([1, 6], [-1, 6]), "[n,6]"),
        (RESHAPE, "[n<=1,2,6]"),
        (RESHAPE, "[h,w]"),
    ],
    ids=["multiples", "lower bound", "upper bound", "open in the file", "one branch", "bound of 1", "other rank"],
)
def test_accepts_axis_that_is_not_proven_fixed(content, declaration):
    interface = tenon.Model.from_bytes(content).compile(declarations={"x": declaration}).interface
    assert any(isinstance(extent, str) for extent in interface.inputs[-1].shape)


def test_batched_honours_the_refused_declaration():
    interface = tenon.Model.from_bytes(RESHAPE).inspect(declarations={"x": "[n,2,6]"}, batched=True)
    assert interface.outputs[0].shape == ("n", 12)


def test_interpreter_resizes_to_any_shape_that_fits():
    interpreter = tenon.Interpreter(model_content=RESHAPE)
    for shape in (1, 3, 4), (2, 6, 1), (1, 2, 6):
        interpreter.resize_tensor_input(0, shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.arange(12, dtype=np.float32).reshape(shape))
        interpreter.invoke()
        assert interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist() == [list(range(12))]
