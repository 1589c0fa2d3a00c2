"""Writes the benchmark models: real architectures at real sizes, with seeded random weights.

Usage: python make_models.py OUT_DIR [NAME...]      (needs tensorflow)
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)


def spec(name: str, shape: list[int | None], dtype: Any = tf.float32) -> tf.TensorSpec:
    return tf.TensorSpec(shape, dtype, name)


def convert(fn: Callable[..., Any], specs: list[tf.TensorSpec], quantize: str = "", samples: Any = None) -> bytes:
    module = tf.Module()
    module.fn = tf.function(fn, input_signature=specs, autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.fn.get_concrete_function()], module)
    if quantize:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if quantize == "int8":
        converter.representative_dataset = samples
    return bytes(converter.convert())


def weights(*shape: int, fan_in: int = 0, gain: float = 1.0) -> tf.Tensor:
    scale = gain / np.sqrt(fan_in or np.prod(shape[:-1]))
    return tf.constant((rng.standard_normal(shape) * scale).astype(np.float32))


def dense(x: tf.Tensor, units: int) -> tf.Tensor:
    return tf.tensordot(x, weights(x.shape[-1], units), 1) + weights(units, gain=0.1)


def conv(x: tf.Tensor, channels: int, size: int = 3, stride: int = 1, act: Any = tf.nn.relu6) -> tf.Tensor:
    y = tf.nn.conv2d(x, weights(size, size, x.shape[-1], channels, gain=1.3 if act else 1), stride, "SAME")
    y += weights(channels, gain=0.1)
    return act(y) if act else y


def depthwise(x: tf.Tensor, stride: int = 1) -> tf.Tensor:
    kernel = weights(3, 3, x.shape[-1], 1, fan_in=9, gain=1.3)
    y = tf.nn.depthwise_conv2d(x, kernel, [1, stride, stride, 1], "SAME")
    return tf.nn.relu6(y + weights(x.shape[-1], gain=0.1))


def separable(x: tf.Tensor, channels: int, stride: int = 1) -> tf.Tensor:
    return conv(depthwise(x, stride), channels, 1)


def layer_norm(x: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    size = x.shape[-1]
    return (x - mean) * tf.math.rsqrt(variance + 1e-12) * (1 + weights(size, gain=0.1)) + weights(size, gain=0.1)


def pyramid(image: tf.Tensor, width: int) -> dict[int, tf.Tensor]:
    """Features by stride; the top-down path upsamples to sizes read from the tensors themselves."""
    x, levels = separable(conv(image, width // 8, stride=2), width // 4), {}
    for stride, channels, repeats in ((4, 0.5, 1), (8, 1, 1), (16, 2, 5), (32, 4, 1), (64, 4, 0)):
        x = separable(x, int(width * channels), 2)
        for _ in range(repeats):
            x = separable(x, int(width * channels))
        levels[stride] = x
    top = {64: conv(levels[64], width, 1)}
    for stride in (32, 16, 8):
        side = conv(levels[stride], width, 1)
        top[stride] = conv(side + tf.image.resize(top[stride * 2], tf.shape(side)[1:3], "nearest"), width)
    return top


def detector(width: int = 64, quantize: str = "") -> bytes:
    def fn(data: tf.Tensor) -> dict[str, tf.Tensor]:
        top = pyramid(data, width)
        return {f"out_{i}": conv(conv(top[s], width), 18, 1, act=None) for i, s in enumerate((16, 8, 64, 32))}

    return convert(fn, [spec("data", [1, None, None, 3])], quantize, lambda: images(128))


def two_stage(width: int = 64, hidden: int = 1024) -> bytes:
    """Proposals, NMS, then a head over however many boxes survive."""

    def fn(data: tf.Tensor) -> dict[str, tf.Tensor]:
        features = conv(pyramid(data, width)[16], width * 4)
        raw = tf.reshape(conv(features, 5, 1, act=None), [-1, 5])
        centre, size = tf.sigmoid(4 * raw[:, :2]), 0.03 * tf.sigmoid(raw[:, 2:4])
        boxes = tf.concat([centre - size, centre + size], 1)
        keep = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes, scores=tf.sigmoid(raw[:, 4]), max_output_size=100,
            iou_threshold=0.3, score_threshold=0.05, pad_to_max_output_size=True,
        )  # fmt: skip
        chosen = keep.selected_indices[: keep.valid_outputs]
        x = tf.gather(tf.reshape(features, [-1, width * 4]), chosen)
        x = tf.nn.relu(dense(tf.nn.relu(dense(x, hidden)), hidden))
        return {"boxes": tf.gather(boxes, chosen), "classes": tf.nn.softmax(dense(x, 91))}

    return convert(fn, [spec("data", [1, None, None, 3])])


def encoder(layers: int = 6, hidden: int = 384, heads: int = 12, vocab: int = 30522, quantize: str = "") -> bytes:
    """BERT at all-MiniLM-L6's size, with mean pooling."""

    def fn(ids: tf.Tensor, mask: tf.Tensor) -> dict[str, tf.Tensor]:
        batch, length, depth = tf.shape(ids)[0], tf.shape(ids)[1], hidden // heads
        x = tf.gather(weights(vocab, hidden, fan_in=1), ids) + weights(512, hidden, fan_in=1)[:length]
        x, keep = layer_norm(x), tf.cast(mask, tf.float32)
        bias = tf.expand_dims(tf.expand_dims(1 - keep, 1), 1) * -1e4
        for _ in range(layers):
            q, k, v = (
                tf.transpose(tf.reshape(dense(x, hidden), [batch, length, heads, depth]), [0, 2, 1, 3])
                for _ in range(3)
            )
            attention = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / depth**0.5 + bias)
            context = tf.reshape(tf.transpose(attention @ v, [0, 2, 1, 3]), [batch, length, hidden])
            x = layer_norm(x + dense(context, hidden))
            x = layer_norm(x + dense(tf.nn.gelu(dense(x, 4 * hidden)), hidden))
        pooled = tf.reduce_sum(x * tf.expand_dims(keep, -1), 1) / tf.reduce_sum(keep, 1, keepdims=True)
        return {"embedding": tf.math.l2_normalize(pooled, -1)}

    return convert(fn, [spec("ids", [None, None], tf.int32), spec("mask", [None, None], tf.int32)], quantize)


def decoder(layers: int = 2, heads: int = 18, depth: int = 80, quantize: str = "drq") -> bytes:
    """One decoding step of a Llama-style block stack; the key/value cache grows by a token a step."""
    hidden = heads * depth

    def norm(x: tf.Tensor) -> tf.Tensor:
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6) * (1 + weights(hidden, gain=0.1))

    def fn(x: tf.Tensor, mask: tf.Tensor, *past: tf.Tensor) -> dict[str, tf.Tensor]:
        angle = tf.cast(tf.shape(past[0])[2], tf.float32) * np.tile(1e-4 ** (np.arange(0, depth, 2) / depth), 2)

        def rotate(t: tf.Tensor) -> tf.Tensor:
            return t * tf.cos(angle) + tf.concat([-t[..., depth // 2 :], t[..., : depth // 2]], -1) * tf.sin(angle)

        out = {}
        for layer in range(layers):
            h = norm(x)
            q, k, v = (tf.reshape(dense(h, hidden), [1, heads, 1, depth]) for _ in range(3))
            k = out[f"key{layer}"] = tf.concat([past[2 * layer], rotate(k)], 2)
            v = out[f"value{layer}"] = tf.concat([past[2 * layer + 1], v], 2)
            attention = tf.nn.softmax(tf.matmul(rotate(q), k, transpose_b=True) / depth**0.5 + mask)
            x += dense(tf.reshape(attention @ v, [1, 1, hidden]), hidden)
            h = norm(x)
            x += dense(tf.nn.silu(dense(h, 2 * hidden)) * dense(h, 2 * hidden), hidden)
        return {"hidden": x, **out}

    cache = [spec(f"past{i}", [1, heads, None, depth]) for i in range(2 * layers)]
    return convert(fn, [spec("x", [1, 1, hidden]), spec("mask", [1, 1, 1, None]), *cache], quantize)


def audio(width: int = 32) -> bytes:
    """YAMNet's layout: waveform of any length, log-mel patches, MobileNet v1."""

    def fn(waveform: tf.Tensor) -> dict[str, tf.Tensor]:
        spectrum = tf.abs(tf.signal.stft(waveform, 400, 160, 512))
        mel = tf.math.log(spectrum @ tf.signal.linear_to_mel_weight_matrix(64, 257, 16000, 125, 7500) + 1e-3)
        x = conv(tf.reshape(tf.signal.frame(mel, 96, 48, axis=0), [-1, 96, 64, 1]), width, stride=2)
        for times, stride in ((2, 1), (4, 2), (4, 1), (8, 2), (8, 1), (16, 2), *[(16, 1)] * 5, (32, 2), (32, 1)):
            x = separable(x, width * times, stride)
        return {"scores": tf.sigmoid(dense(tf.reduce_mean(x, [1, 2]), 521))}

    return convert(fn, [spec("waveform", [None])])


def ocr(width: int = 32, units: int = 128) -> bytes:
    """CRNN: convolutions over a text line of any width, then an LSTM as a WHILE loop."""

    def fn(line: tf.Tensor) -> dict[str, tf.Tensor]:
        x = line
        for times, pool in ((1, (2, 2)), (2, (2, 2)), (4, (2, 1)), (4, (2, 1))):
            x = tf.nn.max_pool2d(conv(x, width * times), pool, pool, "VALID")
        steps = tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [-1, 8 * width])
        kernel, bias = weights(8 * width + units, 4 * units), weights(4 * units, gain=0.1)

        def step(t: tf.Tensor, h: tf.Tensor, c: tf.Tensor, seen: tf.Tensor) -> tuple[tf.Tensor, ...]:
            i, f, g, o = tf.split(tf.concat([steps[t][None], h], 1) @ kernel + bias, 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            h = tf.sigmoid(o) * tf.tanh(c)
            return t + 1, h, c, tf.concat([seen, h], 0)

        zero = tf.zeros([1, units])
        seen = tf.while_loop(
            lambda t, *_: t < tf.shape(steps)[0], step, (0, zero, zero, tf.zeros([0, units])),
            shape_invariants=(tf.TensorShape([]), zero.shape, zero.shape, tf.TensorShape([None, units])),
        )[3]  # fmt: skip
        return {"characters": tf.nn.softmax(dense(seen, 96))}

    return convert(fn, [spec("line", [1, 32, None, 1])])


def upscaler(width: int = 32, blocks: int = 4) -> bytes:
    def fn(image: tf.Tensor) -> dict[str, tf.Tensor]:
        x = conv(image, width, act=tf.nn.relu)
        for _ in range(blocks):
            x += 0.1 * conv(conv(x, width, act=tf.nn.relu), width, act=None)
        base = tf.image.resize(image, tf.shape(image)[1:3] * 2)
        return {"upscaled": base + tf.nn.depth_to_space(conv(x, 12, act=None), 2)}

    return convert(fn, [spec("image", [1, None, None, 3])])


def mobilenet_v2(quantize: str = "") -> bytes:
    def fn(image: tf.Tensor) -> dict[str, tf.Tensor]:
        x = conv(depthwise(conv(image, 32, stride=2)), 16, 1, act=None)
        for channels, repeats, stride in ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)):
            for block in range(repeats):
                y = conv(depthwise(conv(x, 6 * x.shape[-1], 1), 1 if block else stride), channels, 1, act=None)
                x = x + y if block else y
        return {"logits": dense(tf.reduce_mean(conv(x, 1280, 1), [1, 2]), 1000)}

    return convert(fn, [spec("image", [1, 224, 224, 3])], quantize, lambda: images(224))


def resnet50() -> bytes:
    def fn(image: tf.Tensor) -> dict[str, tf.Tensor]:
        x = tf.nn.max_pool2d(conv(image, 64, 7, 2, tf.nn.relu), 3, 2, "SAME")
        for channels, repeats, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
            for block in range(repeats):
                stride = 1 if block else first_stride
                y = conv(conv(x, channels, 1, act=tf.nn.relu), channels, 3, stride, tf.nn.relu)
                skip = x if block else conv(x, 4 * channels, 1, stride, None)
                x = tf.nn.relu(skip + conv(y, 4 * channels, 1, act=None))
        return {"logits": dense(tf.reduce_mean(x, [1, 2]), 1000)}

    return convert(fn, [spec("image", [1, 224, 224, 3])])


def images(side: int) -> Iterator[list[np.ndarray]]:
    for _ in range(8):
        yield [rng.uniform(-1, 1, (1, side, side, 3)).astype(np.float32)]


MODELS: dict[str, Callable[[], bytes]] = {
    "detector": detector,
    "detector_int8": lambda: detector(quantize="int8"),
    "two_stage": two_stage,
    "encoder": encoder,
    "encoder_drq": lambda: encoder(quantize="drq"),
    "decoder": decoder,
    "audio": audio,
    "ocr": ocr,
    "upscaler": upscaler,
    "mobilenet_v2": mobilenet_v2,
    "mobilenet_v2_int8": lambda: mobilenet_v2("int8"),
    "resnet50": resnet50,
}

if __name__ == "__main__":
    directory = Path(sys.argv[1])
    directory.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        rng = np.random.default_rng(0)
        (directory / f"{name}.tflite").write_bytes(MODELS[name]())
