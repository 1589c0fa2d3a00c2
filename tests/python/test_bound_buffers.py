"""Session.bind_input and Session.bind_output."""

import weakref

import numpy as np
import pytest
import small_models
import tenon


@pytest.fixture
def session():
    session = tenon.Model.from_bytes(small_models.affine()).compile().create_session()
    session.resize({"a": [1, 3], "b": [1, 3]})
    return session


@pytest.mark.parametrize("offset", [0, 1], ids=["aligned", "misaligned"])
def test_one_array_is_an_input_and_an_output(session, offset):
    state = tenon.allocate_array(3 + offset, np.float32)[offset:]
    state[:] = 1
    session.bind_input("a", state)
    session.bind_output("y", state)
    session.invoke()
    session.invoke()
    assert state.tolist() == [1, 4, 9]


def test_session_holds_an_array_until_none_is_bound(session):
    array = np.ones((1, 3), np.float32)
    reference = weakref.ref(array)
    session.bind_input(0, array)
    del array
    session.invoke()
    assert session.output("y").tolist() == [[1, 2, 3]]
    session.bind_input(0, None)
    assert reference() is None
    assert session.run({"a": [[2, 2, 2]], "b": [[0, 0, 0]]})["y"].tolist() == [[2, 4, 6]]


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (np.zeros(2, np.float32), "has 8 bytes.* requires 12"),
        (np.zeros(0, np.float32), "has 0 bytes.* requires 12"),
        (np.zeros(3, np.int32), "is int32; expected float32"),
        (np.zeros(6, np.float32)[::2], "writable, C-contiguous"),
        (np.frombuffer(bytes(12), np.float32), "writable, C-contiguous"),
        ([0.0] * 3, "writable, C-contiguous"),
    ],
)
def test_unusable_buffer_is_rejected(session, buffer, message):
    for bind in session.bind_input, session.bind_output:
        with pytest.raises(tenon.Error, match=message):
            bind(0, buffer)
