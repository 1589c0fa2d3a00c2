"""The module in a process that is interrupted, or exits in mid-run."""

import subprocess
import sys

import pytest
import small_models
from command import save_model

PRELUDE = """
import os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
import numpy as np, tenon

def create_session(**options):
    return tenon.Model(sys.argv[1]).compile(**options).create_session()
"""


def run_script(script, model):
    done = subprocess.run([sys.executable, "-c", PRELUDE + script, model], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    ("make", "value"),
    [
        pytest.param(small_models.identity, "np.zeros((300, 300), np.float32)", id="in a run"),
        pytest.param(small_models.identity, "[[0.0]]", id="converting a list"),
        pytest.param(small_models.custom, "np.zeros(3, np.float32)", id="in a custom operator"),
    ],
)
def test_exit_while_daemon_threads_run(tmp_path, make, value):
    script = f"""
def work(session, value):
    while True:
        session.run({{"x": value}})

repeat = tenon.CustomOperator("Repeat", lambda x, _: [x[0].shape], lambda x, _: time.sleep(0.001) or [x[0].value])
for _ in range(2):
    threading.Thread(target=work, args=(create_session(custom_operators=[repeat]), {value}), daemon=True).start()
time.sleep(0.05)
print("done")
"""
    assert run_script(script, save_model(tmp_path, make())) == ["done"]


def test_ctrl_c_stops_a_run(tmp_path):
    script = """
session = create_session(max_loop_turns=2**40)
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    session.run({"limit": 2**31 - 1})
except KeyboardInterrupt:
    print("interrupted", session.run({"limit": 3})["count"])
"""
    assert run_script(script, save_model(tmp_path, small_models.loop())) == ["interrupted", "3"]


def test_ctrl_c_in_a_custom_operator_is_not_an_error_of_the_run(tmp_path):
    script = """
repeat = tenon.CustomOperator("Repeat", lambda x, _: [x[0].shape], lambda *_: signal.raise_signal(signal.SIGINT))
try:
    create_session(custom_operators=[repeat]).run({"x": [1.0]})
except KeyboardInterrupt:
    print("interrupted")
"""
    assert run_script(script, save_model(tmp_path, small_models.custom())) == ["interrupted"]


ENDLESS_RUN = """
import asyncio
session = create_session(max_loop_turns=2**40)

def run_until_signal(number=signal.SIGINT):
    threading.Timer(0.1, os.kill, (os.getpid(), number)).start()
    session.run({"limit": 2**31 - 1})

async def run_in_task():
    run_until_signal()
"""
SIGNAL_CASES = {
    "after asyncio.run": ("asyncio.run(asyncio.sleep(0)); run_until_signal()", "KeyboardInterrupt"),
    "inside asyncio.run": ("asyncio.run(run_in_task())", "KeyboardInterrupt"),
    "handler raises": (
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit()); run_until_signal(signal.SIGTERM)",
        "SystemExit",
    ),
    "handler cancels": ("signal.signal(signal.SIGINT, lambda *_: session.cancel()); run_until_signal()", "Error"),
    "handler returns, and the run continues until the next signal": (
        "signal.signal(signal.SIGALRM, lambda *_: sys.exit()); "
        "signal.signal(signal.SIGINT, lambda *_: signal.setitimer(signal.ITIMER_REAL, 0.1)); run_until_signal()",
        "SystemExit",
    ),
}


@pytest.mark.parametrize(("statement", "exception"), SIGNAL_CASES.values(), ids=SIGNAL_CASES)
def test_signal_handlers_are_called_during_a_run(tmp_path, statement, exception):
    script = f"""{ENDLESS_RUN}
try:
    {statement}
except BaseException as exception:
    print(type(exception).__name__, session.run({{"limit": 3}})["count"])
"""
    assert run_script(script, save_model(tmp_path, small_models.loop())) == [exception, "3"]


def test_forked_child_gets_an_error_from_a_session_that_was_running(tmp_path):
    script = """
has_started, may_finish = threading.Event(), threading.Event()

def block(inputs, options):
    has_started.set()
    may_finish.wait()
    return [inputs[0].value]

operator = tenon.CustomOperator("Repeat", lambda x, _: [x[0].shape], block)
compiled = tenon.Model(sys.argv[1]).compile(custom_operators=[operator])
running, idle = compiled.create_session(), compiled.create_session()
threading.Thread(target=running.run, args=({"x": [1.0]},)).start()
has_started.wait()
if os.fork() == 0:
    signal.alarm(30)
    may_finish.set()
    try:
        running.run({"x": [2.0]})
    except tenon.Error as error:
        print("forked" in str(error), idle.run({"x": [3.0]})["y"][0])
    sys.exit()
status = os.wait()[1]
may_finish.set()
print(status, running.run({"x": [4.0]})["y"][0])
"""
    assert run_script(script, save_model(tmp_path, small_models.custom())) == ["True", "3.0", "0", "4.0"]
