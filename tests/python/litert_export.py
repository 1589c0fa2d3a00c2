"""Runs a model on LiteRT by way of the .tflite export, through the plugin in tests/fixtures/export_plugin.cc."""

import ctypes
import traceback

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from command import BUILD
from litert_comparison import create_litert_interpreter

PLUGIN = BUILD / "tests" / "libtenon_export.so"
FLOAT_WEIGHTS = 2
OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if isinstance(code, int)}

Pointers = ctypes.POINTER(ctypes.c_void_p)
Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, Pointers, Pointers, ctypes.POINTER(ctypes.c_uint32), ctypes.c_size_t
)


class ExportRunner:
    """`models` has the content and the operators' node indices of each model that has run."""

    def __init__(self, create_interpreter=create_litert_interpreter):
        self.models = []
        self.errors = []
        self.callback = Callback(self._run_or_record_error)
        self._create_interpreter = create_interpreter

    def get_compile_options(self, **plugin_options):
        plugin_options["callback_handle"] = ctypes.cast(self.callback, ctypes.c_void_p).value
        options = {key: str(value) for key, value in plugin_options.items()}
        return {"accelerators": [str(PLUGIN)], "plugin_options": {"export": options}, "threads": 1}

    def list_operators(self):
        """The name, version and node index of each operator of the last model."""
        content, nodes = self.models[-1]
        model = schema.ModelT.InitFromPackedBuf(content)
        codes = [model.operatorCodes[operator.opcodeIndex] for operator in model.subgraphs[0].operators]
        return [(OPERATOR_NAMES[code.builtinCode], code.version, node) for code, node in zip(codes, nodes, strict=True)]

    def _run_or_record_error(self, address, size, inputs, outputs, nodes, operator_count):
        try:
            assert address % 64 == 0
            content = ctypes.string_at(address, size)
            if inputs:
                self.models.append((content, nodes[:operator_count]))
            self._run(content, inputs, outputs)
        except Exception:  # It cannot propagate through the plugin.
            self.errors.append(traceback.format_exc())
            return 1
        return 0

    def _run(self, content, inputs, outputs):
        interpreter = self._create_interpreter(content)
        stored_shapes = [detail["shape"].tolist() for detail in interpreter.get_output_details()]
        interpreter.allocate_tensors()
        if not inputs:
            return
        for index, detail in enumerate(interpreter.get_input_details()):
            array = np.empty(detail["shape"], detail["dtype"])
            ctypes.memmove(array.ctypes.data, inputs[index], array.nbytes)
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        for index, detail in enumerate(interpreter.get_output_details()):
            array = np.asarray(interpreter.get_tensor(detail["index"]))
            assert list(array.shape) == stored_shapes[index]
            ctypes.memmove(outputs[index], array.ctypes.data, array.nbytes)
