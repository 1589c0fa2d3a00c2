"""Converts all-MiniLM-L6-v2 to a .tflite file that takes any batch and any length up to 512.

python convert.py minilm.tflite
"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

sys.path.insert(0, str(Path(__file__).parents[3] / "tools"))

from models.builder import Model, Tensor

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"


class Encoder:
    """BERT, then the mean over a sentence's tokens, scaled to unit length."""

    def __init__(self) -> None:
        self.config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
        self.weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
        self.model = Model()
        self.graph = self.model.main
        self.op, self.constant = self.graph.op, self.graph.constant
        self.ids = self.graph.input("int32", [None, None], name="input_ids")
        self.mask = self.graph.input("int32", [None, None], name="attention_mask")
        self.batch_and_length = self.op("SHAPE", [self.ids], out_type="INT32")

    def weight(self, name: str) -> Tensor:
        return self.constant(self.weights[name], name=name)

    def reshape(self, x: Tensor, *last_axes: int) -> Tensor:
        """To [batch, length, *last_axes]."""
        return self.op("RESHAPE", [x, self.op("CONCATENATION", [self.batch_and_length, self.constant(last_axes)])])

    def dense(self, x: Tensor, name: str) -> Tensor:
        operands = [x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias")]
        return self.op("FULLY_CONNECTED", operands, keep_num_dims=True)

    def layer_norm(self, x: Tensor, name: str) -> Tensor:
        op, last = self.op, self.constant([-1])
        centred = op("SUB", [x, op("MEAN", [x, last], keep_dims=True)])
        variance = op("MEAN", [op("MUL", [centred, centred]), last], keep_dims=True)
        normal = op(
            "MUL", [centred, op("RSQRT", [op("ADD", [variance, self.constant(self.config["layer_norm_eps"])])])]
        )
        return op("ADD", [op("MUL", [normal, self.weight(f"{name}.weight")]), self.weight(f"{name}.bias")])

    def embed(self) -> Tensor:
        op = self.op
        words = op("GATHER", [self.weight("embeddings.word_embeddings.weight"), self.ids])
        # Every token is of type 0, so that embedding joins the positions'.
        table = self.weights["embeddings.position_embeddings.weight"]
        table = table + self.weights["embeddings.token_type_embeddings.weight"][0]
        length = op("GATHER", [self.batch_and_length, self.constant([1])])
        size = op("CONCATENATION", [length, self.constant([self.config["hidden_size"]])])
        positions = op("SLICE", [self.constant(table, name="positions"), self.constant([0, 0]), size])
        return self.layer_norm(op("ADD", [words, positions]), "embeddings.LayerNorm")

    def attend(self, x: Tensor, penalty: Tensor, name: str) -> Tensor:
        op, width, heads = self.op, self.config["hidden_size"], self.config["num_attention_heads"]
        swap = self.constant([0, 2, 1, 3])
        query, key, value = (
            op("TRANSPOSE", [self.reshape(self.dense(x, f"{name}.self.{part}"), heads, width // heads), swap])
            for part in ("query", "key", "value")
        )
        scores = op("MUL", [op("BATCH_MATMUL", [query, key], adj_y=True), self.constant((width // heads) ** -0.5)])
        mixed = op("BATCH_MATMUL", [op("SOFTMAX", [op("ADD", [scores, penalty])], beta=1.0), value])
        return self.reshape(op("TRANSPOSE", [mixed, swap]), width)

    def add_and_norm(self, x: Tensor, update: Tensor, name: str) -> Tensor:
        return self.layer_norm(self.op("ADD", [x, self.dense(update, f"{name}.dense")]), f"{name}.LayerNorm")

    def build(self) -> bytes:
        op, one = self.op, self.constant(1)
        mask = op("CAST", [self.mask], self.graph.tensor("float32"))
        penalty = op("MUL", [op("SUB", [mask, self.constant(1.0)]), self.constant(1e9)])
        penalty = op("EXPAND_DIMS", [op("EXPAND_DIMS", [penalty, one]), one])
        x = self.embed()
        for index in range(self.config["num_hidden_layers"]):
            name = f"encoder.layer.{index}"
            x = self.add_and_norm(x, self.attend(x, penalty, f"{name}.attention"), f"{name}.attention.output")
            x = self.add_and_norm(x, op("GELU", [self.dense(x, f"{name}.intermediate.dense")]), f"{name}.output")
        # At unit length, the sum is the same as the mean.
        total = op("SUM", [op("MUL", [x, self.reshape(mask, 1)]), one])
        embedding = self.graph.tensor("float32", [None, self.config["hidden_size"]], name="embedding")
        self.graph.output(op("L2_NORMALIZATION", [total], embedding))
        self.model.metadata("tokenizer.json", Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_bytes())
        return self.model.build()


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(Encoder().build())
