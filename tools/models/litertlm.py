"""Packs sections into a .litertlm file, and makes a tiny tokenizer and chat metadata for one."""

import enum
import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import flatbuffers

SPECIAL_TOKENS = ("<|start|>", "<|end|>")  # Their ids follow the 256 bytes.
CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message['role'][0] }}{{ message['content'] }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>a{% endif %}"
)
_PREFIX = struct.Struct("<8s4IQ")
_TEXT_VALUE_TYPE = 9


class SectionType(enum.IntEnum):
    BINARY_DATA = 1
    TFLITE_MODEL = 3
    SENTENCEPIECE_TOKENIZER = 4
    LLM_METADATA = 5
    HF_TOKENIZER_ZLIB = 6
    TFLITE_WEIGHTS = 7


@dataclass(frozen=True)
class Section:
    type: int
    content: bytes
    model_type: str | None = None


def _write_table(builder: flatbuffers.Builder, offset: int) -> int:
    """A table whose only field is `offset`."""
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(0, offset, 0)
    return int(builder.EndObject())


def _write_vector(builder: flatbuffers.Builder, offsets: Sequence[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def _write_property(builder: flatbuffers.Builder, key: str, text: str) -> int:
    key_offset, value_offset = builder.CreateString(key), _write_table(builder, builder.CreateString(text))
    builder.StartObject(3)
    builder.PrependUOffsetTRelativeSlot(0, key_offset, 0)
    builder.PrependUint8Slot(1, _TEXT_VALUE_TYPE, 0)
    builder.PrependUOffsetTRelativeSlot(2, value_offset, 0)
    return int(builder.EndObject())


def _build_header(sections: Sequence[Section], begins: Sequence[int]) -> bytes:
    builder, tables = flatbuffers.Builder(), []
    for section, begin in zip(sections, begins, strict=True):
        properties = [_write_property(builder, "model_type", section.model_type)] if section.model_type else []
        vector = _write_vector(builder, properties)
        builder.StartObject(4)
        builder.PrependUOffsetTRelativeSlot(0, vector, 0)
        builder.PrependUint64Slot(1, begin, 0)
        builder.PrependUint64Slot(2, begin + len(section.content), 0)
        builder.PrependUint8Slot(3, section.type, 0)
        tables.append(builder.EndObject())
    system = _write_table(builder, _write_vector(builder, [_write_property(builder, "Authors", "Tenon")]))
    section_list = _write_table(builder, _write_vector(builder, tables))
    builder.StartObject(2)
    builder.PrependUOffsetTRelativeSlot(0, system, 0)
    builder.PrependUOffsetTRelativeSlot(1, section_list, 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())


def pack_sections(sections: Sequence[Section], alignment: int = 16384) -> bytes:
    """The format's own tools use the default `alignment`."""
    header_end = _PREFIX.size + len(_build_header(sections, [1] * len(sections)))
    content, begins = bytearray(header_end), []
    for section in sections:
        content += bytes(-len(content) % alignment)
        begins.append(len(content))
        content += section.content
    content[:header_end] = _PREFIX.pack(b"LITERTLM", 1, 7, 0, 0, header_end) + _build_header(sections, begins)
    return bytes(content)


def make_tokenizer_json(vocabulary_size: int) -> str:
    """A byte-level Hugging Face tokenizer without merges. A byte's id is its value."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    remapped = [byte for byte in range(256) if byte not in printable]
    tokens = [chr(byte if byte in printable else 256 + remapped.index(byte)) for byte in range(256)]
    tokens += SPECIAL_TOKENS
    tokens += [f"<unused{index}>" for index in range(len(tokens), vocabulary_size)]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return json.dumps(
        {
            "version": "1.0",
            "added_tokens": [{"id": tokens.index(token), "content": token, **flags} for token in SPECIAL_TOKENS],
            "pre_tokenizer": byte_level,
            "decoder": byte_level,
            "model": {"type": "BPE", "vocab": {token: index for index, token in enumerate(tokens)}, "merges": []},
        }
    )


def _encode_field(number: int, content: bytes) -> bytes:
    """A length-delimited Protocol Buffers field, of less than 16 KiB."""
    return bytes([number << 3 | 2, len(content) & 0x7F | 0x80, len(content) >> 7]) + content


def pack_chat_model(model: bytes, vocabulary_size: int) -> bytes:
    """Returns `model` with the sections that the converter adds: metadata and a tokenizer."""
    stop_token = _encode_field(2, SPECIAL_TOKENS[1].encode())
    tokenizer = make_tokenizer_json(vocabulary_size).encode()
    return pack_sections(
        [
            Section(SectionType.LLM_METADATA, _encode_field(2, stop_token) + _encode_field(7, CHAT_TEMPLATE.encode())),
            Section(SectionType.HF_TOKENIZER_ZLIB, struct.pack("<Q", len(tokenizer)) + zlib.compress(tokenizer)),
            Section(SectionType.TFLITE_MODEL, model, "tf_lite_prefill_decode"),
        ]
    )
