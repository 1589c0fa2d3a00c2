"""An index that is out of range is an error on every accelerator, and the session remains usable."""

import numpy as np
import pytest
import tenon
from accelerators import PLUGINS, run
from models.builder import Model

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
ROW = TABLE[:1]

# Operators, their operands around the indices, and the indices' shape. Each has 4 rows to choose from.
CASES = [
    ("GATHER", [TABLE], [], (1,)),
    ("GATHER_ND", [TABLE], [], (1, 1)),
    ("EMBEDDING_LOOKUP", [], [TABLE], (1,)),
    ("SCATTER_ND", [], [ROW, [4, 3]], (1, 1)),
    ("SPARSE_TO_DENSE", [], [[4], 1.0, 0.0], (1,)),
]


@pytest.mark.parametrize("accelerator", ["reference", *PLUGINS])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(("op", "before", "after", "shape"), CASES, ids=[case[0] for case in CASES])
def test_out_of_range(op, before, after, shape, dtype, accelerator):
    model = Model()
    graph = model.main
    operands = [*map(graph.constant, before), graph.input(dtype, shape), *map(graph.constant, after)]
    graph.output(graph.op("NEG", [graph.op(op, operands, graph.tensor("float32"))]))
    content = model.build()
    compiled = tenon.Model.from_bytes(content).compile(accelerators=[accelerator], on_event=pytest.fail)
    session = compiled.create_session()
    limits = np.iinfo(dtype)
    for index in 4, -1, limits.max, limits.min, limits.max // 2 + 2:
        with pytest.raises(tenon.Error, match=rf"{op} \(node 0\)") as raised:
            session.run({0: np.full(shape, index, dtype)})
        assert raised.value.code == "invalid_input"
    last = np.full(shape, 3, dtype)
    np.testing.assert_array_equal(*session.run({0: last}).values(), run(content, "reference", [last]))
