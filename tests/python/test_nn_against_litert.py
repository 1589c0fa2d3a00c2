"""Convolutions, pools, matrix products, normalizations, resizes and audio features, in float32, against LiteRT."""

import itertools
import struct

import numpy as np
import pytest
import tenon
from ai_edge_litert import interpreter as litert
from layers import Layer, window
from litert_comparison import OpCase, Operand, assert_close, assert_matches_litert, random_array, run_all
from models.builder import Model

IMAGES = [(1, 9, 8, 4), (2, 12, 13, 4)]
VOLUMES = [(1, 5, 6, 7, 2), (2, 6, 5, 8, 2)]
F32 = Operand("float32")


def windowed_layers(padding, stride_h, stride_w):
    def options(activation="NONE", **others):
        return window(padding, stride_h, stride_w, activation, **others)

    dilated = {"dilation_h_factor": 2, "dilation_w_factor": 3}
    yield Layer("CONV_2D", IMAGES, (19, 3, 2, 4), options("RELU6"))
    yield Layer("CONV_2D", IMAGES, (5, 1, 1, 4), options())
    yield Layer("CONV_2D", IMAGES, (5, 2, 3, 4), options(**dilated))
    yield Layer("CONV_2D", IMAGES, (6, 3, 3, 2), options("RELU"))
    yield Layer("CONV_2D", IMAGES, (6, 1, 1, 2), options())
    yield Layer("DEPTHWISE_CONV_2D", IMAGES, (1, 3, 2, 4), options("RELU_N1_TO_1", **dilated), channel_axis=3)
    yield Layer("DEPTHWISE_CONV_2D", IMAGES, (1, 2, 3, 12), options(), channel_axis=3)
    yield Layer("CONV_3D", VOLUMES, (2, 3, 2, 2, 5), options("RELU", stride_d=2, dilation_d_factor=2), channel_axis=4)
    for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]:
        yield Layer(op, IMAGES, None, options("RELU", filter_height=3, filter_width=4))

    def strided(extent, size, stride):
        return -(-(extent if padding == "SAME" else extent - size + 1) // stride)

    for height, width in [(8, 9), (9, 7)]:
        image = [strided(height, 3, stride_h), strided(width, 2, stride_w)]
        yield Layer("TRANSPOSE_CONV", [(2, *image, 4)], (5, 3, 2, 4), options("RELU"), sizes=[2, height, width, 5])
        yield Layer(
            "CONV_3D_TRANSPOSE",
            [(1, strided(6, 3, 2), *image, 4)],
            (2, 3, 2, 5, 4),
            options(stride_d=2, dilation_d_factor=2),
            channel_axis=3,
            sizes=[1, 6, height, width, 5],
        )


LAYERS = [
    *(
        layer
        for padding, strides in itertools.product(["SAME", "VALID"], [(1, 1), (2, 3)])
        for layer in windowed_layers(padding, *strides)
    ),
    # Large enough to be packed in several chunks.
    Layer("CONV_2D", [(1, 70, 70, 16)], (4, 3, 3, 16), window("SAME", 1, 1)),
    Layer("TRANSPOSE_CONV", [(1, 70, 70, 2)], (16, 3, 3, 2), window("SAME", 1, 1), sizes=[1, 70, 70, 16]),
    Layer("FULLY_CONNECTED", [(1, 1, 300), (7, 2, 150)], (21, 300), {"fused_activation_function": "RELU"}),
    Layer("FULLY_CONNECTED", [(1, 1, 5), (7, 2, 5)], (3, 5), {"keep_num_dims": True}, has_bias=False),
    Layer("SOFTMAX", [(2, 3, 17)], None, {"beta": 0.7}),
    Layer("LOG_SOFTMAX", [(2, 3, 17)]),
    Layer("L2_NORMALIZATION", IMAGES),
    Layer("LOCAL_RESPONSE_NORMALIZATION", [(1, 2, 3, 9)], None, {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.7}),
    *(
        Layer(op, [*IMAGES, (1, 1, 1, 4)], None, options, sizes=size)
        for op in ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]
        for options in [{}, {"align_corners": True}, {"half_pixel_centers": True}]
        for size in [[18, 21], [1, 5]]
    ),
]


@pytest.mark.parametrize("layer", LAYERS, ids=str)
def test_layer(layer, rng):
    layer.assert_matches_litert(rng)


COMPUTED_WEIGHTS = [
    OpCase("FULLY_CONNECTED", [F32, F32, F32], F32, [[(3, 5), (4, 5), (4,)], [(8, 2), (17, 2), (17,)]]),
    OpCase("CONV_2D", [F32, F32, F32], F32, [[(1, 5, 5, 2), (3, 2, 2, 2), (3,)]], window("SAME", 1, 1)),
    OpCase("BATCH_MATMUL", [F32, F32], F32, [[(2, 1, 7, 5), (3, 5, 18)], [(1, 2, 1, 9), (1, 9, 1)]]),
    OpCase("BATCH_MATMUL", [F32, F32], F32, [[(5, 7), (3, 5, 18)]], {"adj_x": True}),
    OpCase("BATCH_MATMUL", [F32, F32], F32, [[(3, 7, 5), (18, 5)]], {"adj_y": True}),
    OpCase("BATCH_MATMUL", [F32, F32], F32, [[(3, 5, 7), (3, 2, 5)]], {"adj_x": True, "adj_y": True}),
]


@pytest.mark.parametrize("case", COMPUTED_WEIGHTS, ids=str)
def test_weights_that_are_inputs(case, rng):
    case.assert_matches_litert(rng)


@pytest.mark.parametrize(("size", "squared"), [(64, True), (50, False)])
def test_audio_features(size, squared, rng):
    model = Model()
    graph = model.main
    spectrogram, cepstrum = graph.tensor("float32", [None]), graph.tensor("float32", [None])
    framing = {"window_size": size, "stride": 20, "magnitude_squared": squared}
    graph.custom("AudioSpectrogram", [graph.input("float32", [None, None])], [spectrogram], framing)
    band = {"lower_frequency_limit": 200, "upper_frequency_limit": 3800.0}
    counts = {"filterbank_channel_count": 12, "dct_coefficient_count": 7}
    graph.custom("Mfcc", [spectrogram, graph.constant([8000])], [cepstrum], band | counts)
    graph.output(spectrogram, cepstrum)
    assert_matches_litert(model.build(), [[random_array(rng, "float32", shape)] for shape in [(200, 2), (64, 1)]])


def mediapipe_transposed_convolution(graph, image, rng):
    constants = [graph.constant(random_array(rng, "float32", shape)) for shape in [(3, 4, 4, 4), (3,)]]
    output = graph.tensor("float32", [1, 12, 16, 3])
    graph.custom("Convolution2DTransposeBias", [image, *constants], [output], struct.pack("<3i", 1, 2, 2))
    return output


def mediapipe_pool_and_unpool(graph, image, _rng):
    options = struct.pack("<10i", 2, 2, 2, 2, 2, 0, 0, 0, 0, 0)
    pooled = [graph.tensor("float32", [1, 3, 4, 4]) for _ in range(2)]
    output = graph.tensor("float32", [1, 6, 8, 4])
    graph.custom("MaxPoolingWithArgmax2D", [image], pooled, options)
    graph.custom("MaxUnpooling2D", pooled, [output], options)
    return output


@pytest.mark.parametrize("add_layers", [mediapipe_transposed_convolution, mediapipe_pool_and_unpool])
def test_mediapipe_operators(add_layers, rng):
    """LiteRT has these only in its default delegate."""
    model = Model()
    model.main.output(add_layers(model.main, model.main.input("float32", [1, 6, 8, 4]), rng))
    content, runs = model.build(), [[random_array(rng, "float32", (1, 6, 8, 4))]]
    [[expected]] = run_all(litert.Interpreter(model_content=content), runs)
    [[actual]] = run_all(tenon.Interpreter(model_content=content), runs)
    assert_close(actual, expected, 1e-5, 0, add_layers.__name__)


def test_results_do_not_depend_on_threads(rng):
    layer = Layer("CONV_2D", [(1, 40, 40, 8)], (20, 3, 3, 8), window("SAME", 1, 1))
    content, runs = layer.build(rng), [[random_array(rng, "float32", layer.shapes[0])]]
    one, three = (
        run_all(tenon.Interpreter(model_content=content, num_threads=threads, accelerators=["reference"]), runs)
        for threads in [1, 3]
    )
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("size", [1, 4, 128])
def test_hadamard_rotation(size, rng):
    model, shape = Model(), [2, 3, 256]
    output = model.main.tensor("float32", shape)
    options = {"hadamard_size": size, "random_binary_vector": [1, -1]}
    model.main.custom("aeq.hadamard_rotation", [model.main.input("float32", shape)], [output], options)
    model.main.output(output)
    assert_matches_litert(model.build(), [[random_array(rng, "float32", shape)]])
