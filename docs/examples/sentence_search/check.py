"""Compares the converted model's embeddings with those of an ONNX export of the original, at several shapes.

python check.py minilm.tflite
"""

import sys

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from search import Embedder

TOLERANCE = 1e-5
BATCHES = [
    ["Hello."],
    ["A tenon fits into a mortise.", "", "Zwölf Boxkämpfer jagen Viktor quer über den großen Sylter Deich."],
    ["The same words, again and again. " * 60, "Short."],
    [f"There are {count} apples{' and a pear' * (count % 5)} in the basket." for count in range(32)],
]


def main(model: str) -> None:
    embedder = Embedder(model)
    original = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for batch in BATCHES:
        inputs = {name: np.array(rows, np.int64) for name, rows in embedder.tokenize(batch).items()}
        tokens = original.run(None, inputs | {"token_type_ids": np.zeros_like(inputs["input_ids"])})[0]
        total = (tokens * inputs["attention_mask"][..., None]).sum(axis=1)
        difference = np.abs(embedder.embed(batch) - total / np.linalg.norm(total, axis=1, keepdims=True)).max()
        print(f"shape {inputs['input_ids'].shape}: largest difference {difference:.1e}")
        if not difference <= TOLERANCE:
            sys.exit(f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main(sys.argv[1])
