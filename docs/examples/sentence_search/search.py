"""Prints the lines of a text file that are nearest in meaning to a query.

python search.py minilm.tflite FILE QUERY
"""

import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt
import tenon
from tokenizers import Padding, Tokenizer, Truncation

BATCH_SIZE = 32
MAX_TOKENS = 256  # From the original model's configuration.


class Embedder:
    def __init__(self, path: str) -> None:
        model = tenon.Model(path)
        # Naming the dimensions makes the two inputs' shapes equal.
        shape = "[batch,length<=512]"
        self.session = model.compile(declarations={"input_ids": shape, "attention_mask": shape}).create_session()
        tokenizer = Tokenizer.from_str(bytes(model.metadata["tokenizer.json"]).decode())
        tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
        tokenizer.padding = Padding()  # To the batch's longest, so every batch has a shape of its own.
        self.tokenizer = tokenizer.compile()

    def tokenize(self, sentences: list[str]) -> dict[str, list[list[int]]]:
        encodings = self.tokenizer.encode_batch(sentences)
        return {"input_ids": [e.ids for e in encodings], "attention_mask": [e.attention_mask for e in encodings]}

    def embed(self, sentences: list[str]) -> npt.NDArray[np.float32]:
        batches = (sentences[start : start + BATCH_SIZE] for start in range(0, len(sentences), BATCH_SIZE))
        return np.concatenate([self.session.run(self.tokenize(batch))["embedding"] for batch in batches])


def main(model: str, file: str, query: str) -> None:
    lines = [line for line in Path(file).read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    embeddings = Embedder(model).embed([query, *lines])
    scores = embeddings[1:] @ embeddings[0]
    for index in np.argsort(-scores)[:5]:
        print(f"{scores[index]:.3f}  {lines[index]}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
