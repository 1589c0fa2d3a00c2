"""Non-maximum suppression, alone and at the end of an SSD detector."""

import numpy as np
import pytest
from models.builder import Model, Quantization
from single_operator import RuntimeInput, add_operand, assert_model_matches, assert_operator_matches


@pytest.mark.parametrize("sigma", [None, 0, 0.5])
@pytest.mark.parametrize(
    ("max_count", "overlap", "min_score"), [(1, 0.5, 0), (10, 0.3, 0), (80, 0.5, 0.4), (80, 1, 0.2)]
)
def test_non_max_suppression(rng, sigma, max_count, overlap, min_score):
    boxes, scores = RuntimeInput(rng.random((60, 4), np.float32)), RuntimeInput(rng.random(60, np.float32))
    operands = [boxes, scores, RuntimeInput(np.array(max_count, np.int32)), np.float32(overlap), np.float32(min_score)]
    if sigma is None:
        assert_operator_matches("NON_MAX_SUPPRESSION_V4", operands, ["int32", "int32"])
    else:
        assert_operator_matches("NON_MAX_SUPPRESSION_V5", [*operands, np.float32(sigma)], ["int32", "float32", "int32"])


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nms_iou_threshold": 0.2, "nms_score_threshold": 0.7},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 1, "nms_score_threshold": 0.99},
    ],
    ids=str,
)
def test_detection_post_process(rng, quantized, background, options):
    def operand(shape, scale, zero_point):
        if quantized:
            return RuntimeInput(rng.integers(1, 256, shape, np.uint8), Quantization(scale, zero_point))
        return RuntimeInput(np.float32((rng.uniform(1, 255, shape) - zero_point) * scale))

    operands = [operand((1, 300, 6), 0.02, 128), operand((1, 300, 11 + background), 1 / 255, 0)]
    operands.append(operand((300, 4), 1 / 255, 0))
    defaults = {"num_classes": 11, "max_detections": 12, "max_classes_per_detection": 1}
    defaults |= {"nms_iou_threshold": 0.5, "nms_score_threshold": 0.1}
    defaults |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4}
    assert_post_process_matches(operands, defaults | options)


def test_detection_post_process_reports_several_classes(rng):
    operands = [RuntimeInput(rng.random(shape, np.float32)) for shape in [(1, 50, 4), (1, 50, 6), (50, 4)]]
    options = {"num_classes": 5, "max_detections": 4, "max_classes_per_detection": 3, "nms_iou_threshold": 0.5}
    assert_post_process_matches(operands, options | {f"{axis}_scale": 5.0 for axis in "yxhw"})


def assert_post_process_matches(operands, options):
    model = Model()
    graph = model.main
    outputs = [graph.tensor("float32") for _ in range(4)]
    graph.custom("TFLite_Detection_PostProcess", [add_operand(graph, each) for each in operands], outputs, options)
    graph.output(*outputs)
    assert_model_matches(model, operands)
