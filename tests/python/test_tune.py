"""Tuning, and when a profile applies."""

import json
import shutil

import numpy as np
import pytest
import small_models
import tenon
from command import BUILD, call, call_json
from small_models import DETECTOR

QUICK = {"seconds_per_candidate": 0, "accelerators": "xnnpack", "threads": 1}


@pytest.fixture
def profile(tmp_path):
    """A valid profile of the detector, edited to select accelerators that "auto" would not."""
    path = tmp_path / "profile"
    tenon.Model(DETECTOR).tune(path, [{"image": (1, 16, 16, 3)}], **QUICK)
    edit(path, accelerators=["reference"], devices="reference")
    return path


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def compile_with_profile(profile, model=None, **options):
    """Returns the selected accelerators and the event messages."""
    events = []
    compiled = (model or tenon.Model(DETECTOR)).compile(profile=profile, on_event=events.append, **options)
    used = {partition["accelerator"] for partition in compiled.create_session().plan()["partitions"]}
    return used, " ".join(event.message for event in events)


def test_command_saves_selected_accelerators(tmp_path):
    arguments = ["--shape", "image=1x32x32x3", "--threads", 1]
    tuning = call_json(
        "tune", DETECTOR, *arguments, "--accelerators", "xnnpack", "--time-ms", 0, "--output", tmp_path / "p"
    )
    assert [candidate["accelerators"] for candidate in tuning["candidates"]] == [["auto"], ["xnnpack"], ["reference"]]
    assert [c["accelerators"] for c in tuning["candidates"] if c["verdict"] == "chosen"] == [tuning["chosen"]]
    assert not any(candidate["verdict"].startswith("rejected") for candidate in tuning["candidates"])
    assert json.loads((tmp_path / "p").read_text())["accelerators"] == tuning["chosen"]
    assert compile_with_profile(tmp_path / "p")[1] == ""
    assert "cannot write" in call(
        "tune",
        DETECTOR,
        *arguments,
        "--accelerators",
        "xnnpack",
        "--time-ms",
        0,
        "--output",
        tmp_path / "no" / "p",
        code=1,
    )


def test_profile_chooses_the_accelerators(profile):
    assert compile_with_profile(profile) == ({"reference"}, "")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"machine": "another"}, "another machine"),
        ({"devices": "another"}, "another device or driver"),
        ({"precision": "reduced"}, "another precision"),
        ({"version": 2}, "not of version 1"),
        ({"format": None}, "not a profile"),
        ({"accelerators": [1]}, "damaged"),
    ],
)
def test_foreign_profile_is_ignored_with_a_note(profile, fields, reason):
    edit(profile, **fields)
    used, notes = compile_with_profile(profile, accelerators="xnnpack")
    assert "xnnpack" in used
    assert reason in notes


@pytest.mark.parametrize("text", ["", "{", "[" * 100000 + "]" * 100000], ids=["empty", "cut short", "deep"])
def test_damaged_profile_is_ignored_with_a_note(profile, text):
    profile.write_text(text)
    assert "is ignored" in compile_with_profile(profile)[1]


def test_profile_of_another_model(profile):
    assert "another model" in compile_with_profile(profile, tenon.Model.from_bytes(small_models.affine()))[1]


def test_profile_of_another_plugin_build(profile, tmp_path, monkeypatch):
    with open(shutil.copy(BUILD / "lib" / "tenon" / "libtenon_xnnpack.so", tmp_path), "ab") as plugin:
        plugin.write(b"rebuilt")
    monkeypatch.setenv("TENON_PLUGIN_PATH", str(tmp_path))
    assert "another build of the plugins" in compile_with_profile(profile, accelerators="reference")[1]


def test_candidate_that_disagrees_with_reference_is_rejected(tmp_path):
    # The first call is the one on reference. Every later one is wrong, so no candidate may be chosen.
    results = iter([np.float32([1])])
    fickle = tenon.CustomOperator("Repeat", lambda *_: [[1]], lambda *_: [next(results, np.float32([1.01]))])
    with pytest.raises(tenon.Error, match=r"output 'y' differs from reference by 0\.01"):
        tenon.Model.from_bytes(small_models.custom()).tune(
            tmp_path / "p", [{"x": [0]}], custom_operators=[fickle], **QUICK
        )
    assert not (tmp_path / "p").exists()
