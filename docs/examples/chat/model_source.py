"""The files of a local directory, or of a repository on a model hub."""

from pathlib import Path

import huggingface_hub


class ModelSource:
    def __init__(self, location: str) -> None:
        self.location = location
        self._is_local = Path(location).is_dir()
        if self._is_local:
            self.file_names = sorted(path.name for path in Path(location).iterdir())
        else:
            self.file_names = huggingface_hub.list_repo_files(location)

    def fetch_file(self, name: str) -> Path:
        """A file of a repository is downloaded once, into the hub client's cache."""
        if name not in self.file_names:
            raise FileNotFoundError(f"{self.location} has no file {name}")
        return (
            Path(self.location, name) if self._is_local else Path(huggingface_hub.hf_hub_download(self.location, name))
        )

    def read_text(self, name: str) -> str | None:
        return self.fetch_file(name).read_text(encoding="utf-8") if name in self.file_names else None

    def find_model(self) -> str:
        """Returns the name of the only .litertlm file, or else of the only .tflite file."""
        for suffix in ".litertlm", ".tflite":
            names = [name for name in self.file_names if name.endswith(suffix)]
            if len(names) > 1:
                raise ValueError(f"{self.location} has several models. Choose one with --file: {', '.join(names)}")
            if names:
                return names[0]
        raise FileNotFoundError(
            f"{self.location} has no .litertlm or .tflite file. To convert a checkpoint, run"
            f" `litert-torch export_hf {self.location} OUTPUT_DIRECTORY`."
        )
