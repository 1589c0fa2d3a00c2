"""How a conversation becomes tokens: the tokenizer, the chat template, and the start and stop tokens."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import jinja2.sandbox
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata
from model_source import ModelSource
from tokenizers import Tokenizer

# For a tokenizer that has these special tokens and comes without a template.
CHATML_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)
CHATML_STOP_TOKEN = "<|im_end|>"


def raise_template_error(message: str) -> NoReturn:
    raise ValueError(f"the chat template rejects the conversation: {message}")


class ChatFormat:
    """A token is passed as its text or as its id."""

    def __init__(
        self,
        tokenizer_json: str,
        template: str | None,
        stop_tokens: Iterable[str | int],
        start_token: str | int = "",
        template_variables: Mapping[str, str] | None = None,
    ) -> None:
        self.tokenizer = Tokenizer.from_str(tokenizer_json).compile()
        if not template:
            if self.tokenizer.token_to_id(CHATML_STOP_TOKEN) is None:
                raise ValueError("no chat template was found. Pass --tokenizer with the original checkpoint.")
            template, stop_tokens = CHATML_TEMPLATE, [*stop_tokens, CHATML_STOP_TOKEN]
        self._start_ids = self._encode(start_token)
        # A stop string of several tokens is a variant of one that is a single token.
        self.stop_ids = {ids[0] for ids in map(self._encode, stop_tokens) if len(ids) == 1}
        # The template comes with the model, so it runs in a sandbox.
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=template is CHATML_TEMPLATE
        )
        environment.add_extension("jinja2.ext.loopcontrols")
        variables = {"raise_exception": raise_template_error, **(template_variables or {})}
        self._template = environment.from_string(template, variables)

    def _encode(self, text: str | int) -> list[int]:
        if isinstance(text, int):
            return [text]
        return list(self.tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None).ids)

    def encode_prompt(self, messages: Sequence[Mapping[str, str]]) -> list[int]:
        """Ends where the assistant's reply begins."""
        ids = self._encode(self._template.render(messages=messages, add_generation_prompt=True))
        return ids if ids[: len(self._start_ids)] == self._start_ids else self._start_ids + ids


def read_litertlm_format(metadata: Mapping[str, bytes]) -> ChatFormat:
    """From the sections of a .litertlm file, as Model.metadata has them."""

    def get_token(token: Any) -> str | int:
        return int(token.token_ids.ids[0]) if len(token.token_ids.ids) == 1 else str(token.token_str)

    # The compressed data follows its uncompressed size, which has 8 bytes.
    tokenizer_json = zlib.decompress(metadata["litertlm.hf_tokenizer_zlib"][8:]).decode()
    settings = LlmMetadata.FromString(metadata.get("litertlm.llm_metadata", b""))
    stop_tokens = map(get_token, settings.stop_tokens)
    return ChatFormat(tokenizer_json, settings.jinja_prompt_template, stop_tokens, get_token(settings.start_token))


def read_checkpoint_format(source: ModelSource) -> ChatFormat:
    """From the files of a Transformers checkpoint. Only tokenizer.json is required."""
    tokenizer_json = source.read_text("tokenizer.json")
    if tokenizer_json is None:
        raise FileNotFoundError(f"{source.location} has no tokenizer.json. Pass --tokenizer with the checkpoint.")
    config = json.loads(source.read_text("tokenizer_config.json") or "{}")
    tokens = {name: config.get(name) or "" for name in ("bos_token", "eos_token")}
    tokens = {name: token["content"] if isinstance(token, dict) else token for name, token in tokens.items()}
    stop_ids = json.loads(source.read_text("generation_config.json") or "{}").get("eos_token_id", "")
    stop_tokens = [tokens["eos_token"], *(stop_ids if isinstance(stop_ids, list) else [stop_ids or ""])]
    template = source.read_text("chat_template.jinja") or config.get("chat_template")
    return ChatFormat(tokenizer_json, template, stop_tokens, template_variables=tokens)
