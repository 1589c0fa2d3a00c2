"""The inputs of each benchmark model, at any size."""

import functools
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.generic]
Inputs = dict[str, Array]
Rng = np.random.Generator


def make_noise(rng: Rng, *shape: int) -> Array:
    return rng.uniform(-1, 1, shape).astype(np.float32)


def scale_extent(u: float, low: int, high: int, step: int = 1) -> int:
    return round((low + u * (high - low)) / step) * step


def make_photo_inputs(rng: Rng, u: float) -> Inputs:
    return {"data": make_noise(rng, 1, scale_extent(u, 192, 576, 8), scale_extent(1 - abs(u - 0.6), 128, 720, 8), 3)}


def make_sentence_inputs(rng: Rng, u: float) -> Inputs:
    ids = rng.integers(0, 30000, (1, scale_extent(u * u, 6, 256)), dtype=np.int32)
    return {"ids": ids, "mask": np.ones_like(ids)}


def make_token_inputs(rng: Rng, u: float) -> Inputs:
    past = scale_extent(u, 1, 255)
    cache = {f"past{i}": make_noise(rng, 1, 18, past, 80) for i in range(4)}
    return {"x": make_noise(rng, 1, 1, 1440), "mask": np.zeros((1, 1, 1, past + 1), np.float32), **cache}


def make_thumbnail_inputs(rng: Rng, u: float) -> Inputs:
    return {"image": make_noise(rng, 1, 224, 224, 3)}


def make_exported_inputs(shape: tuple[int, ...], rng: Rng, u: float) -> Inputs:
    return {"args_0": make_noise(rng, *shape)}


# Each generator maps a relative size u in [0, 1] to inputs.
DYNAMIC: dict[str, Callable[[Rng, float], Inputs]] = {
    "detector": make_photo_inputs,
    "detector_int8": make_photo_inputs,
    "two_stage": make_photo_inputs,
    "encoder": make_sentence_inputs,
    "encoder_drq": make_sentence_inputs,
    "decoder": make_token_inputs,
    "audio": lambda rng, u: {"waveform": make_noise(rng, scale_extent(u, 16000, 96000))},
    "ocr": lambda rng, u: {"line": make_noise(rng, 1, 32, scale_extent(u, 48, 640, 4), 1)},
    "upscaler": lambda rng, u: {"image": make_noise(rng, 1, scale_extent(u, 48, 160), scale_extent(u, 64, 200), 3)},
}
STATIC = {
    "mobilenet_v2": make_thumbnail_inputs,
    "mobilenet_v2_int8": make_thumbnail_inputs,
    "resnet50": make_thumbnail_inputs,
}
# Static models with real weights, exported from PyTorch.
EXPORTED_SHAPES = {"resnet18": (1, 3, 224, 224), "dinov2": (1, 3, 224, 224), "whisper_encoder": (1, 80, 3000)}
EXPORTED = {name: functools.partial(make_exported_inputs, shape) for name, shape in EXPORTED_SHAPES.items()}
