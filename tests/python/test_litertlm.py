"""Opening .litertlm files: their models, their other sections, and damage to them."""

import struct

import litert_lm_builder
import numpy as np
import pytest
import small_models
import tenon
from ai_edge_litert import schema_py_generated as schema
from command import call_json
from models.builder import Model
from models.litertlm import Section, SectionType, pack_sections

MAIN = Section(SectionType.TFLITE_MODEL, small_models.affine(), "tf_lite_prefill_decode")
TOKENIZER = Section(SectionType.SENTENCEPIECE_TOKENIZER, b"pieces")
MAIN_BEGIN = 16384  # If it is the first section.


def open_sections(*sections):
    return tenon.Model.from_bytes(pack_sections(sections))


def run_signature(model, key, inputs):
    return next(iter(model.compile(signature=key).create_session().run(inputs).values())).tolist()


def build_external_model():
    """y = x times a [2, 2] matrix, which is at offset 16 of the weights section."""
    model = Model()
    graph = model.main
    weights = graph.tensor("float32", [2, 2])
    graph.table.tensors[weights.index].externalBuffer = 0x80000000
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [1, 2], name="x"), weights, None]))
    model.table.externalBuffers = [schema.ExternalBufferT(id=0x80000000, group=0, offset=16, length=16)]
    model.table.externalBufferGroups = [schema.ExternalBufferGroupT("tflite_weights")]
    return model.build()


def test_opens_a_file_that_the_formats_own_builder_wrote(tmp_path):
    (tmp_path / "model.tflite").write_bytes(MAIN.content)
    (tmp_path / "tokenizer.model").write_bytes(TOKENIZER.content)
    builder = litert_lm_builder.LitertLmFileBuilder()
    builder.add_system_metadata(litert_lm_builder.Metadata("count", 3, litert_lm_builder.DType.INT32))
    builder.add_sentencepiece_tokenizer(str(tmp_path / "tokenizer.model"))
    builder.add_tflite_model(str(tmp_path / "model.tflite"), litert_lm_builder.TfLiteModelType.EMBEDDER)
    builder.add_tflite_model(str(tmp_path / "model.tflite"), litert_lm_builder.TfLiteModelType.PREFILL_DECODE)
    path = tmp_path / "model.litertlm"
    with path.open("wb") as stream:
        builder.build(stream)

    for model in tenon.Model(path), tenon.Model.from_bytes(path.read_bytes()):
        assert model.signatures == ["f", "tf_lite_embedder/f"]
        assert model.metadata == {
            "labels": b"cat\ndog",
            "litertlm.sentencepiece_tokenizer": b"pieces",
            "tf_lite_embedder/labels": b"cat\ndog",
        }
        assert run_signature(model, None, {"a": [[1, 1, 1]], "b": [[0, 1, 2]]}) == [[1, 4, 9]]
    assert list(tenon.Interpreter(path).get_signature_list()) == ["f", "tf_lite_embedder/f"]
    assert call_json("inspect", path)["metadata"]["litertlm.sentencepiece_tokenizer"] == {"bytes": 6}


@pytest.mark.parametrize("model_type", ["tf_lite_prefill_decode", "TF_LITE_PREFILL_DECODE", None])
def test_prefill_and_decode_model_is_the_main_one(model_type):
    embedder = Section(SectionType.TFLITE_MODEL, small_models.loop(), "tf_lite_embedder")
    model = open_sections(embedder, Section(SectionType.TFLITE_MODEL, MAIN.content, model_type), embedder)
    assert model.signatures == ["f", "tf_lite_embedder/main", "tf_lite_embedder#2/main"]
    assert [tensor.name for tensor in model.inspect().inputs] == ["a", "b"]
    assert run_signature(model, "tf_lite_embedder/main", {"limit": 5}) == 5


def test_first_model_is_the_main_one_if_none_is_for_prefill_and_decode():
    assert open_sections(Section(SectionType.TFLITE_MODEL, MAIN.content, "tf_lite_text_encoder")).signatures == ["f"]


def test_each_model_reads_its_own_weights_section():
    sections = []
    for model_type, first_value in ("tf_lite_prefill_decode", 1), ("tf_lite_aux", 5):
        weights = bytes(16) + np.float32([first_value, 2, 3, 4]).tobytes()
        sections += [
            Section(SectionType.TFLITE_MODEL, build_external_model(), model_type),
            Section(SectionType.TFLITE_WEIGHTS, weights, model_type),
        ]
    model = open_sections(*sections)
    assert run_signature(model, None, {"x": [[1, 10]]}) == [[21, 43]]
    assert run_signature(model, "tf_lite_aux/main", {"x": [[1, 10]]}) == [[25, 43]]
    assert model.metadata == {}
    with pytest.raises(tenon.Error, match="16 bytes at offset 16 exceed"):
        open_sections(sections[0], Section(SectionType.TFLITE_WEIGHTS, bytes(31)))


def test_unknown_and_repeated_sections_become_metadata():
    metadata = open_sections(MAIN, TOKENIZER, TOKENIZER, Section(200, b"new"), Section(4, b"x", "tf_lite_aux")).metadata
    assert sorted(metadata) == [
        "labels",
        "litertlm.section_type_200",
        "litertlm.sentencepiece_tokenizer",
        "litertlm.sentencepiece_tokenizer#2",
        "tf_lite_aux/litertlm.sentencepiece_tokenizer",
    ]


def test_unsupported_secondary_model_becomes_metadata():
    newer = Model()
    newer.table.version = 4
    model = open_sections(MAIN, Section(SectionType.TFLITE_MODEL, newer.build(), "tf_lite_vision_encoder"))
    assert model.signatures == ["f"]
    with pytest.raises(tenon.Error, match="format version 4"):
        tenon.Model.from_bytes(model.metadata["tf_lite_vision_encoder/litertlm.tflite_model"])


def test_file_is_mapped_and_not_copied(tmp_path):
    path = tmp_path / "model.litertlm"
    path.write_bytes(pack_sections([MAIN, Section(SectionType.BINARY_DATA, bytes(1 << 20))]))
    model = tenon.Model(path)
    with open("/proc/self/maps") as maps:
        assert str(path) in maps.read()
    assert model.signatures == ["f"]


def replace_offset(content, old, new):
    assert content.count(struct.pack("<Q", old), 32, MAIN_BEGIN) == 1
    return content.replace(struct.pack("<Q", old), struct.pack("<Q", new), 1)


DAMAGE = {
    "prefix_truncated": (lambda c: c[:20], "truncated: its prefix"),
    "header_truncated": (lambda c: c[:60], "truncated: its header"),
    "section_truncated": (lambda c: c[:-1], "truncated: a section ends at offset 32774, but the file has 32773"),
    "header_end_too_small": (lambda c: c[:24] + struct.pack("<Q", 8) + c[32:], "header .* is damaged"),
    "header_end_overflows": (lambda c: c[:24] + bytes([255] * 8) + c[32:], "truncated: its header"),
    "root_offset_invalid": (lambda c: c[:32] + bytes([255] * 4) + c[36:], "header .* is damaged"),
    "begin_after_end": (lambda c: replace_offset(c, 32768, 2**63), "ends before it begins"),
    "overlaps_header": (lambda c: replace_offset(c, MAIN_BEGIN, 64), "overlaps"),
    "overlaps_section": (lambda c: replace_offset(c, 32768, MAIN_BEGIN + 64), "overlaps"),
    "model_misaligned": (lambda c: replace_offset(c, MAIN_BEGIN, MAIN_BEGIN + 1), "not aligned"),
    "model_damaged": (lambda c: c[:MAIN_BEGIN] + bytes(8) + c[MAIN_BEGIN + 8 :], "section 0: not a .tflite"),
    "no_model": (lambda c: pack_sections([TOKENIZER]), "none of .* 1 sections"),
    "secondary_model_damaged": (lambda c: pack_sections([MAIN, Section(3, b"x", "tf_lite_aux")]), "section 1"),
}


@pytest.mark.parametrize(("damage", "message"), DAMAGE.values(), ids=DAMAGE)
def test_damaged_file_is_rejected(damage, message):
    with pytest.raises(tenon.Error, match=message) as raised:
        tenon.Model.from_bytes(damage(pack_sections([MAIN, TOKENIZER])))
    assert raised.value.code == "invalid_model"


def test_only_the_major_version_must_be_known():
    content = pack_sections([MAIN])
    assert tenon.Model.from_bytes(content[:12] + struct.pack("<I", 99) + content[16:]).signatures == ["f"]
    with pytest.raises(tenon.Error, match=r"version 2\.7\.0 is not supported") as raised:
        tenon.Model.from_bytes(content[:8] + struct.pack("<I", 2) + content[12:])
    assert raised.value.code == "unsupported"


def test_any_damaged_header_byte_gives_a_model_or_an_error():
    content = pack_sections([MAIN, TOKENIZER], alignment=64)
    (header_end,), error_count = struct.unpack_from("<Q", content, 24), 0
    for offset in range(header_end):
        try:
            tenon.Model.from_bytes(content[:offset] + bytes([content[offset] ^ 0x84]) + content[offset + 1 :])
        except tenon.Error as error:
            assert error.code in ("invalid_model", "unsupported")
            error_count += 1
    assert error_count > header_end // 3
