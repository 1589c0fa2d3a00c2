"""Runs .tflite and .circle models whose shapes change.

session = tenon.Model("detector.tflite").compile().create_session()
outputs = session.run({"image": pixels})
"""

from tenon._arrays import allocate_array
from tenon._error import Error
from tenon._native import (
    CompiledModel,
    CustomOperator,
    Event,
    Interface,
    Model,
    Operand,
    Quantization,
    Session,
    TensorInfo,
    __version__,
    plugins,
)
from tenon.interpreter import (
    Delegate,
    Interpreter,
    InterpreterWithCustomOps,
    OpResolverType,
    SignatureRunner,
    load_delegate,
)

__all__ = [
    "CompiledModel",
    "CustomOperator",
    "Delegate",
    "Error",
    "Event",
    "Interface",
    "Interpreter",
    "InterpreterWithCustomOps",
    "Model",
    "OpResolverType",
    "Operand",
    "Quantization",
    "Session",
    "SignatureRunner",
    "TensorInfo",
    "__version__",
    "allocate_array",
    "load_delegate",
    "plugins",
]
