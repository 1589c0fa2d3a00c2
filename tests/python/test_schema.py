"""schema/model.fbs and the operator versions match the installed LiteRT's, and what they lack is rejected by name."""

import re
from pathlib import Path

import numpy as np
import pytest
import tenon
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as litert_schema
from models.builder import Blockwise, Model, Quantization

SOURCE = re.sub(r"//.*", "", (Path(__file__).parents[2] / "schema" / "model.fbs").read_text())
TABLES = dict(re.findall(r"table (\w+) \{(.*?)\}", SOURCE, re.DOTALL))
ENUMS = {
    name: (storage or "ubyte", body)
    for name, storage, body in re.findall(r"(?:enum|union) (\w+)(?: : (\w+))? \{(.*?)\}", SOURCE, re.DOTALL)
}
UNIONS = set(re.findall(r"union (\w+)", SOURCE))

# From LiteRT's names to Tenon's. Tables that are members of a union are paired by their numbers.
TABLE_NAMES = {
    "DimensionMetadata": "SparseLevel",
    "QuantizationParameters": "Quantization",
    "SignatureDef": "Signature",
    "SparsityParameters": "Sparsity",
    "SubGraph": "Subgraph",
    "TensorMap": "Port",
    "VariantSubType": "VariantElement",
}
ENUM_NAMES = {
    "ActivationFunctionType": "Activation",
    "BuiltinOperator": "Builtin",
    "BuiltinOptions": "Options",
    "BuiltinOptions2": "MoreOptions",
    "CombinerType": "Combiner",
    "DimensionType": "SparseFormat",
    "FullyConnectedOptionsWeightsFormat": "WeightsFormat",
    "LSHProjectionType": "LshType",
    "LSTMKernelType": "LstmKernel",
    "MirrorPadMode": "MirrorMode",
    "ReduceWindowFunction": "WindowReducer",
    "SparseIndexVector": "IndexList",
    "StablehloComparisonDirection": "HloDirection",
    "StablehloComparisonType": "HloComparison",
    "StablehloPrecisionConfig": "HloPrecision",
}
# Circle has another field in these slots, so Tenon declares the narrower type.
CIRCLE_SLOTS = {("Tensor", 10), ("SubGraph", 5)}
SCALAR_TYPES = {"bool": "Bool", "byte": "Int8", "ubyte": "Uint8", "int": "Int32", "uint": "Uint32"}
SCALAR_TYPES |= {"long": "Int64", "ulong": "Uint64", "float": "Float32"}

LITERT_TABLES = [name for name in vars(litert_schema) if hasattr(litert_schema, name + "End")]
LITERT_ENUMS = [
    name
    for name, value in vars(litert_schema).items()
    if isinstance(value, type) and name not in LITERT_TABLES and name.removesuffix("T") not in LITERT_TABLES
]


def parse_enum(name):
    """Maps each value to its enumerator, or for a union to its member's table."""
    members, value = {}, 0 if name in UNIONS else -1
    for member in ENUMS[name][1].split(","):
        label, _, number = member.partition("=")
        value = int(number) if number else value + 1
        members[value] = label.split(":")[-1].strip()
    return members


def get_litert_enum(name):
    return {value: label for label, value in vars(getattr(litert_schema, name)).items() if isinstance(value, int)}


def parse_slots(table):
    """The storage type and the default of each slot, or None for a deprecated one."""
    slots = []
    for kind, default, attribute in re.findall(r"\w+: ([\w\[\]]+)(?: = ([-\w]+))?(?: \((\w+)\))?;", TABLES[table]):
        if kind in UNIONS:
            slots += [("Uint8", 0), ("UOffsetTRelative", 0)]
        elif kind in ENUMS:
            values = {label: value for value, label in parse_enum(kind).items()}
            slots.append((SCALAR_TYPES[ENUMS[kind][0]], values.get(default, 0)))
        else:
            number = 1 if default == "true" else int(default or 0)
            slots.append(None if attribute == "deprecated" else (SCALAR_TYPES.get(kind, "UOffsetTRelative"), number))
    return slots


class SlotRecorder:
    """Stands in for a flatbuffers.Builder, and records the slots as parse_slots gives them."""

    def StartObject(self, slot_count):
        self.slots = [None] * slot_count

    def __getattr__(self, method):
        kind = method.removeprefix("Prepend").removesuffix("Slot")
        return lambda slot, _, default: self.slots.__setitem__(slot, (kind, default))


def get_litert_slots(table):
    recorder = SlotRecorder()
    getattr(litert_schema, table + "Start")(recorder)
    for name, function in vars(litert_schema).items():
        if name.startswith(table + "Add"):
            function(recorder, 0)
    return recorder.slots


def test_enumerators_and_union_members_match_litert():
    for name in LITERT_ENUMS:
        own_name = ENUM_NAMES.get(name, name)
        assert own_name in ENUMS, f"{name} is missing"
        actual = parse_enum(own_name)
        for value, label in get_litert_enum(name).items():
            if own_name in UNIONS:
                assert value == 0 or value in actual, f"{name}.{label} is missing"
            else:
                assert re.sub("STABLEHLO_COMPARISON_[A-Z]+_", "", label) == actual.get(value), f"{name}.{label}"


def test_table_fields_match_litert():
    own_names = dict(TABLE_NAMES)
    for name in LITERT_ENUMS:
        if (union := ENUM_NAMES.get(name, name)) in UNIONS:
            own_names |= {label: parse_enum(union).get(value) for value, label in get_litert_enum(name).items()}
    assert len(LITERT_TABLES) > 150
    for name in LITERT_TABLES:
        assert own_names.get(name, name) in TABLES, f"{name} is missing"
        actual, expected = parse_slots(own_names.get(name, name)), get_litert_slots(name)
        if name == "SubGraph":
            actual.pop()  # Circle's own last field.
        assert len(actual) == len(expected), f"{name} has another number of fields"
        for slot, fields in enumerate(zip(actual, expected, strict=True)):
            assert (name, slot) in CIRCLE_SLOTS or fields[0] == fields[1], f"slot {slot} of {name}"


def build_versioned_model(code, version, has_node):
    model = Model()
    index = model.operator_code(code, None, version)
    if has_node:
        model.main.table.operators.append(litert_schema.OperatorT(index, [], []))
    return model.build()


def has_litert_kernel(code, version):
    try:
        litert.Interpreter(model_content=build_versioned_model(code, version, has_node=False))
    except ValueError as error:
        assert "Didn't find op" in str(error)
        return False
    return True


def test_maximum_operator_versions_match_litert():
    max_versions = {}
    for code, name in get_litert_enum("BuiltinOperator").items():
        if name == "CUSTOM":
            continue
        version = 1
        while has_litert_kernel(code, version + 1):
            version += 1
        max_versions[name] = version
        tenon.Model.from_bytes(build_versioned_model(code, version, has_node=True))
        for unknown in 0, version + 1:
            with pytest.raises(tenon.Error, match=f"{name} .*version {unknown} is unknown; expected 1 to {version}"):
                tenon.Model.from_bytes(build_versioned_model(code, unknown, has_node=True))
    assert max_versions["CONV_2D"] > 1


def make_layer_model():
    model = Model()
    graph = model.main
    x = graph.input("float32", [1, 32], name="x")
    weights = graph.constant(np.ones((2, 32)), "int4", Blockwise(graph.constant(np.ones((2, 1), np.float16)), 32))
    y = graph.op("NEG", [graph.op("FULLY_CONNECTED", [x, weights, None])])
    graph.output(y)
    model.signature("f", graph, {"x": x}, {"y": y})
    model.metadata("note", b"text")
    return model


@pytest.mark.parametrize(
    "table",
    [
        *["Model", "SubGraph", "Tensor", "Buffer", "Operator", "OperatorCode", "SignatureDef", "TensorMap", "Metadata"],
        *["QuantizationParameters", "BlockwiseQuantization", "FullyConnectedOptions", "NegOptions"],
    ],
)
def test_unknown_field_is_rejected(table, monkeypatch):
    slot = len(get_litert_slots(table))

    def end_with_extra_field(builder):
        builder.PrependInt32Slot(slot, 1, 0)
        return builder.EndObject()

    monkeypatch.setattr(litert_schema, table + "Start", lambda builder: builder.StartObject(slot + 1))
    monkeypatch.setattr(litert_schema, table + "End", end_with_extra_field)
    with pytest.raises(tenon.Error, match=f"has the unknown field {slot}"):
        tenon.Model.from_bytes(make_layer_model().build())


@pytest.mark.parametrize(
    ("get_table", "field", "value", "message"),
    [
        (lambda graph: graph.operators[0].builtinOptions, "fusedActivationFunction", 9, "fused_activation_function"),
        (lambda graph: graph.operators[0].builtinOptions, "quantizedBiasType", 99, "quantized_bias_type"),
        (lambda graph: graph.operators[0], "builtinOptionsType", 200, "FULLY_CONNECTED .*options_type .* 200"),
        (lambda graph: graph.operators[1], "builtinOptions2Type", 99, "NEG .*more_options_type .* 99"),
        (lambda graph: graph.operators[1], "customOptionsFormat", 1, "custom_options_format"),
        (lambda graph: graph.tensors[0], "type", 99, "type has the unknown value 99.*'x'"),
        (lambda graph: graph.tensors[0], "type", litert_schema.TensorType.FLOAT8_E5M2, "FLOAT8_E5M2"),
        (lambda graph: graph.tensors[2].quantization, "detailsType", 9, "details_type has the unknown value 9"),
        (lambda graph: graph.tensors[2].quantization, "detailsType", 3, "MultiAxisQuantization"),
    ],
)
def test_unknown_enumerator_is_rejected(get_table, field, value, message):
    model = make_layer_model()
    setattr(get_table(model.main.table), field, value)
    with pytest.raises(tenon.Error, match=message):
        tenon.Model.from_bytes(model.build())


def test_activation_that_l2_normalization_cannot_fuse_is_rejected():
    model = Model()
    x = model.main.input("int8", [1, 4], Quantization(1 / 128))
    model.main.output(model.main.op("L2_NORMALIZATION", [x], fused_activation_function="RELU"))
    with pytest.raises(tenon.Error, match="fused_activation_function is RELU"):
        tenon.Model.from_bytes(model.build()).compile()
