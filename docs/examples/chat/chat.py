"""Chats with a language model that litert-torch has exported. Type /reset for a new conversation."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import tenon
from chat_format import ChatFormat, read_checkpoint_format, read_litertlm_format
from language_model import ContextFullError, LanguageModel
from model_source import ModelSource

Sampler = Callable[[npt.NDArray[np.float32]], int]

TOP_K = 40


def make_sampler(temperature: float, seed: int | None) -> Sampler:
    rng = np.random.default_rng(seed)

    def sample_token(logits: npt.NDArray[np.float32]) -> int:
        if temperature == 0:
            return int(logits.argmax())
        candidates = np.argpartition(logits, -TOP_K)[-TOP_K:]
        # Adding Gumbel noise and taking the maximum samples from the softmax.
        return int(candidates[np.argmax(logits[candidates] + temperature * rng.gumbel(size=TOP_K))])

    return sample_token


class Conversation:
    def __init__(self, model: LanguageModel, chat_format: ChatFormat, sample_token: Sampler) -> None:
        self._model, self._format, self._sample_token = model, chat_format, sample_token
        self.messages: list[dict[str, str]] = []

    def stream_reply(self, text: str, max_token_count: int) -> Iterator[str]:
        """Yields whole characters. If the context fills before the reply begins, `messages` is unchanged."""
        question, reply = {"role": "user", "content": text}, {"role": "assistant", "content": ""}
        tokens = self._format.encode_prompt([*self.messages, question])
        stream = self._format.tokenizer.decode_stream(skip_special_tokens=True)
        for index in range(max_token_count):
            token = self._sample_token(self._model.compute_logits(tokens))
            if index == 0:
                self.messages += [question, reply]
            if token in self._format.stop_ids:
                return
            tokens.append(token)
            if chunk := stream.step(token):  # None while a character's bytes are incomplete.
                reply["content"] += chunk
                yield chunk


def open_conversation(arguments: argparse.Namespace) -> Conversation:
    path = Path(arguments.model)
    if path.is_file():
        source = ModelSource(str(path.parent))
    elif path.suffix in (".litertlm", ".tflite"):
        raise FileNotFoundError(f"there is no file {path}")
    else:
        source = ModelSource(arguments.model)
        path = source.fetch_file(arguments.file or source.find_model())
    metadata = tenon.Model(path).metadata
    if "litertlm.hf_tokenizer_zlib" in metadata and not arguments.tokenizer:
        chat_format = read_litertlm_format(metadata)
    else:
        chat_format = read_checkpoint_format(ModelSource(arguments.tokenizer) if arguments.tokenizer else source)
    sampler = make_sampler(arguments.temperature, arguments.seed)
    return Conversation(LanguageModel(path, arguments.threads), chat_format, sampler)


def read_lines() -> Iterator[str]:
    try:
        while True:
            yield input("> " if sys.stdin.isatty() else "").strip()
    except (EOFError, KeyboardInterrupt):
        return


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a .litertlm or .tflite file, a directory, or a repository on the model hub")
    parser.add_argument("--file", help="the model's file name, if the directory or repository has several")
    parser.add_argument("--tokenizer", help="a directory or repository with the tokenizer and the chat template")
    parser.add_argument("--system", help="the system message")
    parser.add_argument("--temperature", type=float, default=0.3, help="0 always takes the most likely token")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--max-tokens", type=int, default=512, help="for each reply")
    parser.add_argument("--threads", type=int, default=min(len(os.sched_getaffinity(0)), 4))
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    try:
        conversation = open_conversation(arguments)
    except (OSError, ValueError, tenon.Error) as error:
        sys.exit(f"chat.py: {error}")
    initial_messages = [{"role": "system", "content": arguments.system}] if arguments.system else []
    conversation.messages = list(initial_messages)
    for line in filter(None, read_lines()):
        if line == "/reset":
            conversation.messages = list(initial_messages)
            continue
        try:
            for chunk in conversation.stream_reply(line, arguments.max_tokens):
                print(chunk, end="", flush=True)
            print()
        except ContextFullError as error:
            print(f"\n[{error}. Type /reset for a new conversation.]")
        except KeyboardInterrupt:
            print()


if __name__ == "__main__":
    main()
