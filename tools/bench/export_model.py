"""Exports one benchmark model from PyTorch. exported_models.py runs it in the converter's environment.

Usage: python export_model.py DIRECTORY/NAME.tflite      (also writes temporary files to DIRECTORY)
"""

import sys
from pathlib import Path
from typing import Any

from exported_models import LANGUAGE_MODELS, run_command
from huggingface_hub import snapshot_download
from model_inputs import EXPORTED_SHAPES

REPOSITORIES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "dinov2": "facebook/dinov2-small",
    "whisper_encoder": "openai/whisper-tiny",
    **dict.fromkeys(LANGUAGE_MODELS, "HuggingFaceTB/SmolLM2-135M-Instruct"),
}


def export_static_model(checkpoint: Path, output: Path) -> None:
    # Imported here, because a language model's converter is another process, which needs the memory.
    import litert_torch
    import timm
    import torch
    from safetensors.torch import load_file
    from transformers import AutoModel

    class LastHiddenState(torch.nn.Module):  # type: ignore[misc]
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, x: Any) -> Any:
            return self.model(x).last_hidden_state

    if output.stem == "resnet18":
        model = timm.create_model("resnet18")
        model.load_state_dict(load_file(checkpoint / "model.safetensors"))
    else:
        model = AutoModel.from_pretrained(checkpoint)
        model = LastHiddenState(model.encoder if output.stem == "whisper_encoder" else model)
    litert_torch.convert(model.eval(), (torch.randn(EXPORTED_SHAPES[output.stem]),)).export(str(output))


def export_language_model(checkpoint: Path, output: Path) -> None:
    directory = output.with_name("export")
    directory.mkdir()
    if recipe := LANGUAGE_MODELS[output.stem]:
        run_command(
            *(sys.executable, "-m", "litert_torch.generative.examples.smollm.convert_v2_to_tflite"),
            *("--checkpoint_path", checkpoint, "--output_path", directory, "--quantize", recipe),
            *("--prefill_seq_lens", "128", "--kv_cache_max_len", "1280"),
        )
        (result,) = directory.glob("*.tflite")
    else:
        command = Path(sys.executable).with_name("litert-torch")
        run_command(command, "export_hf", checkpoint, directory, "--keep_temporary_files")
        result = directory / "model_quantized.tflite"
    result.rename(output)


def main() -> None:
    output = Path(sys.argv[1])
    checkpoint = output.with_name("checkpoint")
    patterns = ["*.json", "*.safetensors", "*.txt"]
    snapshot_download(REPOSITORIES[output.stem], allow_patterns=patterns, local_dir=checkpoint)
    (export_language_model if output.stem in LANGUAGE_MODELS else export_static_model)(checkpoint, output)


if __name__ == "__main__":
    main()
