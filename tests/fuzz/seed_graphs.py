"""Seeds that the single-operator tests do not cover: control flow, rewritten patterns, and rare operators."""

import numpy as np
import small_models
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from models.builder import Blockwise, Model, Quantization
from models.litertlm import Section, SectionType, pack_sections

STRIDES = {"stride_h": 1, "stride_w": 1}


def make_floats(*shape):
    return np.random.default_rng(0).uniform(0.1, 1, shape).astype(np.float32)


def add_input(model, values, quantization=None):
    """An input whose dimensions may all vary, with `values` as its sample."""
    tensor = model.main.constant(values, quantization=quantization)
    table = model.main.table.tensors[tensor.index]
    table.shapeSignature = [-1] * len(table.shape)
    model.main.table.inputs.append(tensor.index)
    return tensor


def add_unary_subgraph(model, op):
    graph = model.subgraph(op)
    x = graph.input("float32", [None])
    graph.output(graph.op(op, [x, x] if op == "CONCATENATION" else [x]))
    return graph.index


def branch(model, g, x):
    branches = {
        "then_subgraph_index": add_unary_subgraph(model, "TANH"),
        "else_subgraph_index": add_unary_subgraph(model, "CONCATENATION"),
    }
    return g.op("NEG", [g.op("IF", [add_input(model, np.bool_([False])), x], g.tensor("float32"), **branches)])


def case(model, g, x):
    branches = [add_unary_subgraph(model, op) for op in ("ABS", "EXP", "CONCATENATION")]
    return g.op("STABLEHLO_CASE", [add_input(model, 1), x], g.tensor("float32"), branch_subgraph_indices=branches)


def growing_loop(model, g, x):
    condition = model.subgraph("condition")
    shape = condition.op("SHAPE", [condition.input("float32", [None])], condition.tensor("int32"))
    size = condition.op("REDUCE_PROD", [shape, condition.constant([0])])
    condition.output(condition.op("LESS", [size, condition.constant(200)], condition.tensor("bool")))
    body = add_unary_subgraph(model, "CONCATENATION")
    return g.op("WHILE", [x], cond_subgraph_index=condition.index, body_subgraph_index=body)


def composite(model, g, x):
    attributes = bytes(flexbuffers.Dumps({"epsilon": 0.5, "axes": [1, 2], "mode": "fast"}))
    body = add_unary_subgraph(model, "LOGISTIC")
    return g.op(
        "STABLEHLO_COMPOSITE", [x], name="a", decomposition_subgraph_index=body, composite_attributes=attributes
    )


def shape_arithmetic(model, g, x):
    shape = g.op("SHAPE", [x], g.tensor("int32"))
    bounds = [g.constant([value]) for value in (1, 2, 1)]
    height = g.op("STRIDED_SLICE", [shape, *bounds], shrink_axis_mask=1)
    half = g.op("FLOOR_DIV", [g.op("MUL", [height, g.op("GATHER", [shape, g.constant(2)])]), g.constant(2)])
    return g.op("RESHAPE", [x, g.op("PACK", [half, g.constant(-1)], values_count=2)])


def selection(model, g, x):
    indices = g.op("WHERE", [g.op("GREATER", [x, g.constant(0.5)], g.tensor("bool"))], g.tensor("int64"))
    return g.op("SQRT", [g.op("GATHER_ND", [x, indices])])


def convolve(g, x, padding="VALID"):
    return g.op(
        "CONV_2D", [x, g.constant(make_floats(4, 3, 3, 4)), g.constant(make_floats(4))], padding=padding, **STRIDES
    )


def padded_convolution(model, g, x):
    padded = g.op("PAD", [x, g.constant([[0, 0], [1, 1], [1, 1], [0, 0]])])
    return g.op("ADD", [g.op("RELU6", [g.op("ADD", [convolve(g, padded), g.constant(make_floats(4))])]), x])


def dilated_convolution(model, g, x):
    block = g.constant([2, 2])
    spread = g.op("SPACE_TO_BATCH_ND", [x, block, g.constant([[2, 2], [2, 2]])])
    return g.op("BATCH_TO_SPACE_ND", [convolve(g, spread), block, g.constant([[0, 0], [0, 0]])])


def dense(model, g, x):
    product = g.op("FULLY_CONNECTED", [g.op("RESHAPE", [x, g.constant([-1, 4])]), g.constant(make_floats(3, 4)), None])
    return g.op(
        "RELU", [g.op("ADD", [g.op("RESHAPE", [product, g.constant([1, -1, 2, 3])]), g.constant(make_floats(3))])]
    )


def add_row_mean(g, x):
    return g.op("MEAN", [x, g.constant([-1])], keep_dims=True)


def add_normalization(g, x, squares):
    factor = g.op("RSQRT", [g.op("ADD", [add_row_mean(g, squares), g.constant(0.01)])])
    return g.op("MUL", [g.op("MUL", [x, factor]), g.constant(make_floats(4))])


def layer_norm(model, g, x):
    mean = add_row_mean(g, x)
    scaled = add_normalization(g, g.op("SUB", [x, mean]), g.op("SQUARED_DIFFERENCE", [x, mean]))
    return g.op("ADD", [scaled, g.constant(make_floats(4))])


def rms_norm(model, g, x):
    return add_normalization(g, x, g.op("SQUARE", [x]))


def attention(model, g, x):
    heads = g.op("TRANSPOSE", [x, g.constant([0, 2, 1, 3])])
    scores = g.op("BATCH_MATMUL", [heads, g.op("TRANSPOSE", [heads, g.constant([0, 1, 3, 2])])])
    masked = g.op("ADD", [g.op("MUL", [scores, g.constant(0.5)]), add_input(model, make_floats(1, 4))])
    return g.op("BATCH_MATMUL", [g.op("SOFTMAX", [masked], beta=1.0), heads])


def spectrum(model, g, x):
    spectrogram, coefficients = g.tensor("float32"), g.tensor("float32")
    g.custom(
        "AudioSpectrogram", [add_input(model, make_floats(40, 1))], [spectrogram], {"window_size": 16, "stride": 8}
    )
    options = {"upper_frequency_limit": 4000, "filterbank_channel_count": 4, "dct_coefficient_count": 2}
    g.custom("Mfcc", [spectrogram, g.constant(8000)], [coefficients], options)
    return coefficients


def verification(model, g, x):
    errors = g.tensor("float32")
    rounded = g.op("QUANTIZE", [x], g.tensor("int8", (), Quantization(0.01)))
    g.custom("NumericVerify", [rounded, x], [errors], {"tolerance": 1.0, "log_if_failed": True})
    return errors


def custom_attention(model, g, x):
    y = g.tensor("float32")
    g.custom(
        "odml.scaled_dot_product_attention",
        [x, x, x, add_input(model, make_floats(1, 1, 4, 4))],
        [y],
        {"logit_cap": 2.0},
    )
    return y


def implicit_cache(model, g, x):
    caches = [g.tensor("float32"), g.tensor("float32")]
    g.custom("odml.update_kv_cache", [add_input(model, np.arange(3, 7)), x, x], caches, {"kv_cache_max": 5})
    return caches[0]


def external_cache(model, g, x):
    caches, update = [g.tensor("float32"), g.tensor("float32")], add_input(model, make_floats(1, 2, 6, 4))
    g.custom("odml.update_external_kv_cache", [x, x, add_input(model, np.int32([1, 3])), update, update], caches)
    return caches[0]


def blockwise_layer(model, g, x):
    blocks = Blockwise(g.constant(make_floats(2, 2)), 0, g.constant([[-0.5]]), [2, 24])
    return g.op("FULLY_CONNECTED", [x, g.constant(np.ones((3, 32)), "int2", blocks), None])


def quant_spec_layer(model, g, x):
    spec = bytes(flexbuffers.Dumps({"spec": "cint2_fp32_int4_e8m0_drq", "act_dilation": 1.0}))
    weights = g.constant(np.ones((2, 32)), "int2", Quantization([0.1, 0.2]))
    return g.op("FULLY_CONNECTED", [x, weights, None], quant_spec=spec)


GRAPHS = [
    *(branch, case, growing_loop, composite, shape_arithmetic, selection, padded_convolution, dilated_convolution),
    *(dense, layer_norm, rms_norm, attention, spectrum, verification),
    *(custom_attention, implicit_cache, external_cache, blockwise_layer, quant_spec_layer),
]
CIRCLE_OPERATORS = {  # Their codes, and their inputs' shapes.
    -2: [(1, 2, 3, 4), (4,), (4,)],
    -5: [(2, 1, 3), (6, 3), (6,), (6, 2), (6,), (1, 2)],
    -6: [(2, 4), (4,)],
    -7: [(2, 3, 4), (3, 4), (3, 4)],
}


def build_circle_model(code, shapes):
    model = Model()
    graph = model.main
    graph.output(graph.op("ADD_N", [add_input(model, make_floats(*shape)) for shape in shapes]))
    model.table.operatorCodes = [schema.OperatorCodeT(code, None, 1, code)]
    return model.build(b"CIR0")


def generate_models():
    for build in GRAPHS:
        model = Model()
        model.main.output(build(model, model.main, add_input(model, make_floats(1, 4, 6, 4))))
        yield model.build()
    for code, shapes in CIRCLE_OPERATORS.items():
        yield build_circle_model(code, shapes)
    yield from (small_models.affine(), small_models.counter(), small_models.loop(), small_models.custom())
    sections = [
        Section(SectionType.LLM_METADATA, b"metadata"),
        Section(SectionType.TFLITE_MODEL, small_models.loop(), "tf_lite_embedder"),
        Section(SectionType.TFLITE_MODEL, small_models.affine(), "tf_lite_prefill_decode"),
        Section(SectionType.TFLITE_WEIGHTS, bytes(16), "tf_lite_prefill_decode"),
    ]
    yield pack_sections(sections, alignment=64)
