"""A model or cache file that changes while it is in use."""

import contextlib
import fcntl
import os
import resource
import threading
from pathlib import Path

import numpy as np
import pytest
import tenon
from command import save_model
from models.builder import Model

LARGE_ROW_COUNT = 8192  # Mapped under a lease.
SMALL_ROW_COUNT = 16  # Copied when opened.
COLUMN_COUNT = 64
UNPRIVILEGED_USER_ID = 65534

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def build_model(value, row_count=LARGE_ROW_COUNT):
    """Reads one table in each run, and packs another when compiled. Every output element equals `value`."""
    model = Model()
    graph = model.main
    table = graph.constant(np.full((row_count, COLUMN_COUNT), value, np.float32))
    indices = graph.input("int32", [None], name="indices")
    graph.output(graph.op("GATHER", [table, indices], graph.tensor("float32", name="rows")))
    weights = graph.constant(np.full((row_count, COLUMN_COUNT), value / COLUMN_COUNT, np.float32))
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [1, COLUMN_COUNT], name="x"), weights, None]))
    model.metadata("version", str(value).encode())
    return model.build()


def get_output_values(session):
    outputs = session.run({"indices": np.arange(SMALL_ROW_COUNT, dtype=np.int32), "x": np.ones((1, COLUMN_COUNT), "f")})
    return {float(value) for output in outputs.values() for value in np.unique(output)}


def run_in_child(function):
    """Returns the exit code of a forked child, which is 0 if `function` returns True."""
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if function() else 1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def find_descriptors(path):
    descriptors = []
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if link.readlink() == path.resolve():
                descriptors.append(int(link.name))
    return descriptors


def overwrite_keeping_times(path, content):
    status = path.stat()
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_by_rename(path, content):
    path.with_suffix(".new").write_bytes(content)
    path.with_suffix(".new").replace(path)


MODIFICATIONS = {
    "overwrite": Path.write_bytes,
    "overwrite_keeping_times": overwrite_keeping_times,
    "truncate": lambda path, _: os.truncate(path, 0),
    "rename": replace_by_rename,
    "delete": lambda path, _: path.unlink(),
    "chmod": lambda path, _: path.chmod(0),
}


@pytest.mark.parametrize("modification", MODIFICATIONS)
@pytest.mark.parametrize("row_count", [SMALL_ROW_COUNT, LARGE_ROW_COUNT])
def test_model_keeps_original_contents(tmp_path, modification, row_count):
    path = save_model(tmp_path, build_model(1, row_count))
    model = tenon.Model(path)
    session = model.compile().create_session()
    assert get_output_values(session) == {1}
    MODIFICATIONS[modification](path, build_model(2, row_count))
    assert get_output_values(session) == {1}
    assert get_output_values(model.compile().create_session()) == {1}
    assert model.metadata == {"version": b"1"}


@pytest.mark.parametrize("accelerator", ["reference", "xnnpack"])
def test_truncation_during_compile_and_run(tmp_path, accelerator):
    for delay_seconds in (0, 0.002, 0.01):
        path = save_model(tmp_path, build_model(1))
        model = tenon.Model(path)
        writer = threading.Timer(delay_seconds, os.truncate, (path, 0))
        writer.start()
        while writer.is_alive():
            assert get_output_values(model.compile(accelerators=[accelerator]).create_session()) == {1}
        assert get_output_values(model.compile(accelerators=[accelerator]).create_session()) == {1}


def test_forked_child_keeps_original_contents(tmp_path):
    path = save_model(tmp_path, build_model(1))
    session = tenon.Model(path).compile().create_session()
    assert run_in_child(lambda: path.write_bytes(b"") == 0 and get_output_values(session) == {1}) == 0
    assert get_output_values(session) == {1}


@pytest.mark.parametrize("file_size_limit", [resource.RLIM_INFINITY, 4096])
def test_file_that_is_open_for_writing_is_copied(tmp_path, file_size_limit):
    path = save_model(tmp_path, build_model(1))

    def truncate_after_open():
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, resource.RLIM_INFINITY))
        with path.open("r+b") as file:
            model = tenon.Model(path)
            file.truncate(0)
        # The second compile reads the weights that the first has finished with.
        return all(get_output_values(model.compile().create_session()) == {1} for _ in range(2))

    assert run_in_child(truncate_after_open) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="changing the user ID requires root")
def test_file_of_another_user_is_copied(tmp_path):
    save_model(tmp_path, build_model(1)).chmod(0o666)
    tmp_path.chmod(0o755)

    def truncate_after_open():
        os.chdir(tmp_path)
        os.seteuid(UNPRIVILEGED_USER_ID)
        model = tenon.Model("model.tflite")
        os.truncate("model.tflite", 0)
        os.seteuid(0)
        return get_output_values(model.compile().create_session()) == {1}

    assert run_in_child(truncate_after_open) == 0


def test_modification_after_lease_expiry_is_an_error(tmp_path):
    path = save_model(tmp_path, build_model(1))

    def expire_lease_and_run():
        session = tenon.Model(path).compile().create_session()
        for descriptor in find_descriptors(path):
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        os.truncate(path, 0)
        run_in_child(lambda: True)  # A fork examines every lease, as the kernel's signal would have.
        with pytest.raises(tenon.Error, match="was modified while in use"):
            get_output_values(session)
        return True

    model = tenon.Model(path)
    if not find_descriptors(path):
        pytest.skip("the file system has no leases")
    del model
    assert run_in_child(expire_lease_and_run) == 0


def test_destroying_model_closes_file(tmp_path):
    path = save_model(tmp_path, build_model(1))
    tenon.Model(path).compile()
    assert find_descriptors(path) == []


@pytest.mark.parametrize("modification", ["overwrite_keeping_times", "truncate"])
def test_session_keeps_original_cache_entry(tmp_path, modification):
    model = tenon.Model.from_bytes(build_model(1))
    model.compile(accelerators=["xnnpack"], cache_dir=tmp_path)
    session = model.compile(accelerators=["xnnpack"], cache_dir=tmp_path).create_session()
    entries = list(tmp_path.iterdir())
    assert entries
    for entry in entries:
        MODIFICATIONS[modification](entry, bytes(entry.stat().st_size))
    assert get_output_values(session) == {1}
