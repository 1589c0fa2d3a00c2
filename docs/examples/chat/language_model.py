"""Runs the `prefill` and `decode` signatures of a litert-torch export on one key/value cache, in place."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
from tenon.compiled_model import CompiledModel, CpuOptions, Options, TensorBuffer

# A prefill call computes its padding too, so with more padding than this for each token, decode calls are faster.
MAX_PADDING_RATIO = 8


class ContextFullError(Exception):
    pass


class Step:
    """One signature and its buffers."""

    def __init__(self, model: CompiledModel, key: str, cache: dict[str, TensorBuffer]) -> None:
        self._model, self._key = model, key
        details = model.get_input_tensor_details(key)
        if unknown := details.keys() - cache.keys() - {"tokens", "input_pos", "mask"}:
            raise ValueError(f"signature {key!r} has inputs that this example cannot fill: {sorted(unknown)}")
        self.length: int = details["tokens"]["shape"][1]
        self.mask_details = details.get("mask")
        self.inputs = {name: cache.get(name) or model.create_input_buffer_by_name(key, name) for name in details}
        self._cache = cache
        self.outputs: dict[str, TensorBuffer] = {}

    def run(self, tokens: Sequence[int], first_position: int) -> None:
        """Pads `tokens` to `length`. The mask hides the padding's cache entries until later calls overwrite them."""
        # Each cache buffer is an input and an output. Creating the other outputs compiles the signature.
        self.outputs = self.outputs or {
            name: self._cache.get(name) or self._model.create_output_buffer_by_name(self._key, name)
            for name in self._model.get_signature_list()[self._key]["outputs"]
        }
        positions = np.arange(first_position, first_position + self.length, dtype=np.int32)
        self.inputs["tokens"].write(np.array([*tokens, *[0] * (self.length - len(tokens))], np.int32))
        self.inputs["input_pos"].write(positions)
        if self.mask_details:
            mask = np.arange(self.mask_details["shape"][-1]) <= positions[:, None]
            is_boolean = self.mask_details["dtype"] == "bool"
            self.inputs["mask"].write(mask if is_boolean else np.where(mask, np.float32(0), np.float32(-1e30)))
        self._model.run_by_name(self._key, self.inputs, self.outputs)


class LanguageModel:
    def __init__(self, path: Path, thread_count: int) -> None:
        model = CompiledModel.from_file(path, options=Options(cpu_options=CpuOptions(num_threads=thread_count)))
        details = model.get_input_tensor_details("decode")
        cache = {name: model.create_input_buffer_by_name("decode", name) for name in details if "kv_cache" in name}
        self._decode = Step(model, "decode", cache)
        prefill_keys = [key for key in model.get_signature_list() if key.startswith("prefill")]
        self._prefills = sorted((Step(model, key, cache) for key in prefill_keys), key=lambda step: step.length)
        self._vocabulary_size = model.get_output_tensor_details("decode")["logits"]["shape"][-1]
        # An export without a mask input has caches of [1, positions, heads, depth].
        self.capacity: int = details["mask"]["shape"][-1] if "mask" in details else details[min(cache)]["shape"][1]
        self._cached_tokens: list[int] = []

    def _select_step(self, token_count: int) -> Step:
        """The shortest prefill that takes `token_count` tokens, or else the longest, if it fits in the cache."""
        max_length = min(self.capacity - len(self._cached_tokens), token_count * MAX_PADDING_RATIO)
        steps = [self._decode, *(step for step in self._prefills if step.length <= max_length)]
        return next((step for step in steps if step.length >= token_count), steps[-1])

    def compute_logits(self, tokens: list[int]) -> npt.NDArray[np.float32]:
        """Returns the logits of the token after `tokens`. Runs only those that follow the prefix in the cache."""
        if len(tokens) > self.capacity:
            raise ContextFullError(f"the context is full: the model holds {self.capacity} tokens")
        cached, last_position = self._cached_tokens, len(tokens) - 1
        del cached[last_position:]
        if cached != tokens[: len(cached)]:
            del cached[next(position for position, token in enumerate(cached) if token != tokens[position]) :]
        while len(cached) < last_position:
            step = self._select_step(last_position - len(cached))
            chunk = tokens[len(cached) : last_position][: step.length]
            step.run(chunk, len(cached))
            cached += chunk
        self._decode.run(tokens[-1:], last_position)
        cached.append(tokens[-1])
        return self._decode.outputs["logits"].read(self._vocabulary_size, np.float32)
