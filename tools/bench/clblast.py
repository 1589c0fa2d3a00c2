"""Times the opencl plugin's GEMM beside CLBlast's SGEMM, on the first device. Needs libclblast.so.1.

CLBlast's matrices stay on the device. Tenon's time is that of a whole call, so it also has the copies in and out.
"""

import ctypes
import sys
import timeit
from collections.abc import Callable
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tenon

sys.path.insert(0, str(Path(__file__).parents[1]))
from models.builder import Model

Matrix = npt.NDArray[np.float32]
Gemm = Callable[[], Any]

# Rows, depth and columns.
SHAPES = {
    "a decoder's token": (1, 1440, 1440),
    "the encoder's projection": (128, 384, 384),
    "the encoder's hidden layer": (128, 384, 1536),
    "an early pointwise convolution": (19200, 32, 32),
    "a late pointwise convolution": (1200, 128, 128),
    "a large square": (1024, 1024, 1024),
}
ALL_DEVICES, COPY_HOST_POINTER = c_uint64(0xFFFFFFFF), c_uint64(1 << 5)
ROW_MAJOR, NOT_TRANSPOSED, TRANSPOSED = 101, 111, 112


class Clblast:
    def __init__(self) -> None:
        self.cl, self.blas = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        for function in (self.cl.clCreateContext, self.cl.clCreateCommandQueue, self.cl.clCreateBuffer):
            function.restype = c_void_p
        platform, device = c_void_p(), c_void_p()
        self.cl.clGetPlatformIDs(1, byref(platform), None)
        self.cl.clGetDeviceIDs(platform, ALL_DEVICES, 1, byref(device), None)
        self.context = c_void_p(self.cl.clCreateContext(None, 1, byref(device), None, None, None))
        self.queue = c_void_p(self.cl.clCreateCommandQueue(self.context, device, c_uint64(0), None))

    def create_buffer(self, matrix: Matrix) -> tuple[c_void_p, c_size_t, c_size_t]:
        """Returns a buffer, an offset and the leading dimension."""
        memory = self.cl.clCreateBuffer(self.context, COPY_HOST_POINTER, c_size_t(matrix.nbytes), matrix.ctypes, None)
        return c_void_p(memory), c_size_t(0), c_size_t(matrix.shape[1])

    def prepare_gemm(self, left: Matrix, weights: Matrix, is_transposed: bool) -> Gemm:
        result = np.zeros((len(left), len(weights)), np.float32)
        right = weights if is_transposed else weights.T.copy()
        sizes = [c_size_t(size) for size in (*result.shape, left.shape[1])]
        layout = ROW_MAJOR, NOT_TRANSPOSED, TRANSPOSED if is_transposed else NOT_TRANSPOSED
        a, b, c = (self.create_buffer(matrix) for matrix in (left, right, result))

        def multiply() -> None:
            status = self.blas.CLBlastSgemm(
                *layout, *sizes, c_float(1), *a, *b, c_float(0), *c, byref(self.queue), None
            )
            if status or self.cl.clFinish(self.queue):
                raise SystemExit(f"CLBlast failed with status {status}")

        multiply()
        self.cl.clEnqueueReadBuffer(self.queue, c[0], 1, c[1], c_size_t(result.nbytes), result.ctypes, 0, None, None)
        check_result(result, left, weights)
        return multiply


def prepare_tenon_gemm(left: Matrix, weights: Matrix) -> Gemm:
    model = Model()
    graph = model.main
    graph.output(
        graph.op("FULLY_CONNECTED", [graph.input("float32", left.shape, name="x"), graph.constant(weights), None])
    )
    session = tenon.Model.from_bytes(model.build()).compile(accelerators=["opencl"], strict=True).create_session()
    (result,) = session.run({"x": left}).values()
    check_result(result, left, weights)
    return session.invoke


def check_result(result: Matrix, left: Matrix, weights: Matrix) -> None:
    np.testing.assert_allclose(result[-8:], left[-8:] @ weights.T, atol=1e-3)


def measure_milliseconds(gemm: Gemm) -> float:
    return 1e3 * min(timeit.repeat(gemm, number=1, repeat=10))


def main() -> None:
    clblast, rng = Clblast(), np.random.default_rng(0)
    for name, (rows, depth, columns) in SHAPES.items():
        left, weights = (rng.uniform(-1, 1, (count, depth)).astype(np.float32) for count in (rows, columns))
        clblast_ms = min(
            measure_milliseconds(clblast.prepare_gemm(left, weights, is_transposed)) for is_transposed in (False, True)
        )
        tenon_ms = measure_milliseconds(prepare_tenon_gemm(left, weights))
        print(
            f"{name:32}{f'{rows}x{depth}x{columns}':16} CLBlast {clblast_ms:7.2f} ms  Tenon {tenon_ms:6.2f} ms",
            flush=True,
        )


if __name__ == "__main__":
    main()
