"""docs/examples/chat, on tiny models."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from models.language_model import Configuration, build_language_model
from models.litertlm import CHAT_TEMPLATE, SPECIAL_TOKENS, make_tokenizer_json, pack_chat_model

sys.path.append(str(Path(__file__).parents[2] / "docs" / "examples" / "chat"))

import chat
import language_model

START_ID, END_ID = 256, 257
EXPORT_HF = Configuration("export_hf", "float32", is_mask_boolean=True, prefill_lengths=(16, 4))
GENERATIVE = Configuration("generative", "float32")


@pytest.fixture(scope="module")
def litertlm_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("litertlm")
    content = pack_chat_model(build_language_model(EXPORT_HF), EXPORT_HF.vocabulary_size)
    (directory / "model.litertlm").write_bytes(content)
    return directory


@pytest.fixture(scope="module")
def checkpoint_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("checkpoint")
    (directory / "model.tflite").write_bytes(build_language_model(GENERATIVE))
    (directory / "tokenizer.json").write_text(make_tokenizer_json(GENERATIVE.vocabulary_size))
    config = {"chat_template": CHAT_TEMPLATE, "eos_token": SPECIAL_TOKENS[1]}
    (directory / "tokenizer_config.json").write_text(json.dumps(config))
    return directory


@pytest.fixture
def run_chat(monkeypatch, capsys):
    def run(lines, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        chat.main([*map(str, arguments), "--threads", "1", "--temperature", "0"])
        return capsys.readouterr().out

    return run


def script_replies(monkeypatch, *replies):
    """Makes the model say each reply and then stop."""
    tokens = iter([token for reply in replies for token in [*reply.encode(), END_ID]])
    monkeypatch.setattr(chat, "make_sampler", lambda *arguments: lambda logits: next(tokens))


@pytest.mark.parametrize("fixture_name", ["litertlm_directory", "checkpoint_directory"])
def test_streams_whole_characters_and_runs_each_token_once(request, monkeypatch, fixture_name):
    script_replies(monkeypatch, "é€😀!", "ok")
    tokens_run, run_step = [], language_model.Step.run

    def record_step(step, tokens, first_position):
        assert first_position == len(tokens_run)
        tokens_run.extend(tokens)
        run_step(step, tokens, first_position)

    monkeypatch.setattr(language_model.Step, "run", record_step)
    conversation = chat.open_conversation(chat.parse_arguments([str(request.getfixturevalue(fixture_name))]))
    assert list(conversation.stream_reply("Hi", 20)) == ["é", "€", "😀", "!"]
    assert list(conversation.stream_reply("More", 20)) == ["o", "k"]
    turns = ["uHi", "aé€😀!", "uMore", "aok"]
    assert tokens_run == [token for turn in turns for token in [START_ID, *turn.encode(), END_ID]][:-1]


@pytest.mark.parametrize("prompt_length", [2, 5, 23, 78, 80])
def test_padded_prefill_and_a_stale_cache_do_not_change_the_logits(litertlm_directory, prompt_length):
    model = language_model.LanguageModel(litertlm_directory / "model.litertlm", 1)
    tokens = np.random.default_rng(0).integers(0, 256, prompt_length).tolist()
    expected = [model.compute_logits(tokens[: length + 1]) for length in range(prompt_length)][-1]
    model.compute_logits([tokens[0], *[7] * 60])
    np.testing.assert_allclose(model.compute_logits(tokens), expected, atol=1e-4)


def test_both_file_formats_give_the_same_conversation(run_chat, litertlm_directory, checkpoint_directory):
    lines = ["Hello there", "And again"]
    expected = run_chat(lines, checkpoint_directory / "model.tflite", "--max-tokens", 6)
    assert expected.strip()
    assert run_chat(lines, litertlm_directory, "--max-tokens", 6) == expected


def test_reports_a_full_context_and_recovers(run_chat, monkeypatch, litertlm_directory):
    script_replies(monkeypatch, "first", "x" * 7)
    output = run_chat(["a" * 80, "b" * 55, "c" * 20, "/reset", "d"], litertlm_directory)
    message = "\n[the context is full: the model holds 80 tokens. Type /reset for a new conversation.]\n"
    assert output == f"{message}first\n{message}xxxxxxx\n"


def test_names_what_is_missing(run_chat, tmp_path):
    with pytest.raises(SystemExit, match=r"has no \.litertlm or \.tflite file"):
        run_chat([], tmp_path)
    (tmp_path / "a.tflite").write_bytes(build_language_model(GENERATIVE))
    with pytest.raises(SystemExit, match=r"has no tokenizer\.json"):
        run_chat([], tmp_path)
    (tmp_path / "b.tflite").touch()
    with pytest.raises(SystemExit, match=r"--file: a\.tflite, b\.tflite"):
        run_chat([], tmp_path)
