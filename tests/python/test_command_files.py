"""The files that `tenon run` reads, seen through a model that copies its input."""

import io

import numpy as np
import pytest
import small_models
from command import call, save_model
from models.builder import Quantization
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps

BLOCK = np.arange(24).reshape(2, 3, 4)
PIXELS = (BLOCK[..., :3] * 10).astype(np.uint8)
NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)


@pytest.fixture
def copy(tmp_path):
    def run(file, dtype, shape, *more, quantization=None, code=0):
        model = save_model(tmp_path, small_models.identity(dtype, shape, quantization))
        text = call("run", model, "--input", f"x={tmp_path / file}", "--output-dir", tmp_path, *more, code=code)
        return text if code else np.load(tmp_path / "y.npy")

    return run


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f2", ">i8", ">c8", "u1", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy_in_any_order(tmp_path, copy, dtype, order):
    array = BLOCK.astype(dtype, order)
    np.save(tmp_path / "x.npy", array)
    assert_array_equal(copy("x.npy", array.dtype.name, [None] * 3), array.astype(array.dtype.name), strict=True)


@pytest.mark.parametrize(("shape", "version"), [((), (1, 0)), ((3,), (2, 0)), ((0, 2), (3, 0))])
def test_npy_versions_and_edge_shapes(tmp_path, copy, shape, version):
    array = np.full(shape, 7, np.int32)
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_array_equal(copy("x.npy", "int32", [None] * len(shape)), array, strict=True)


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


GOOD = npy_bytes(np.float32([1, 2]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.npy", npy_bytes(np.float64([1])), "holds float64, but the input is float32"),
        ("x.npy", npy_bytes(np.array(["text"])), "is not a numeric or boolean type"),
        ("x.npy", GOOD[:-1], "7 bytes of data"),
        ("x.npy", GOOD[:20], "ends in its header"),
        ("x.npy", GOOD.replace(b"shape", b"shope"), "no 'shape'"),
        ("x.npy", b"1.0, 2.0, 3.0, 4.0", "not a .npy file"),
        ("x.npz", GOOD, "Not a zip archive"),
        ("x.png", GOOD, "an image needs an input of"),
        ("x.raw", bytes(8), "give --shape"),
        ("x.csv", b"1,2\n", "must end in .npy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_is_explained(tmp_path, copy, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in copy(name, "float32", [None], code=1)


def test_raw_takes_its_shape_from_the_flag(tmp_path, copy):
    BLOCK.astype(np.int16).tofile(tmp_path / "x.BIN")
    assert_array_equal(copy("x.BIN", "int16", [None] * 3, "--shape", "x=2x3x4"), BLOCK)
    assert "48 bytes" in copy("x.BIN", "int16", [None] * 3, "--shape", "x=2x3x5", code=1)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_gives_inputs_by_name(tmp_path, save):
    arguments = ["run", save_model(tmp_path, small_models.affine()), "--input", tmp_path / "all.npz"]
    save(tmp_path / "all.npz", b=np.float32([[1, 1, 1]]), a=np.float32([[0, 1, 2]]))
    call(*arguments, "--output-dir", tmp_path)
    assert np.load(tmp_path / "y.npy").tolist() == [[1, 4, 9]]
    save(tmp_path / "all.npz", c=BLOCK)
    assert "The inputs are: 'a', 'b'" in call(*arguments, code=1)


def test_npz_member_must_be_readable_only_if_it_is_used(tmp_path):
    np.savez(tmp_path / "all.npz", a=np.float32([[0, 1, 2]]), b=np.array(["cat"]))
    arguments = ["run", save_model(tmp_path, small_models.affine()), "--shape", "b=1x3", "--input"]
    assert "all.npz" in call(*arguments, f"a={tmp_path / 'all.npz'}")
    assert "'b.npy' in" in call(*arguments, tmp_path / "all.npz", code=1)


@pytest.mark.parametrize(
    ("dtype", "shape", "flags", "expected"),
    [
        ("uint8", [1, None, None, 3], [], PIXELS[None]),
        ("int8", [None, None, 3], [], PIXELS - 128.0),
        ("float32", [None, 3, None, None], [], PIXELS.transpose(2, 0, 1)[None] / 255),
        ("float32", [1, 2, 3, 3], ["--pixel-range=-1,1"], PIXELS[None] / 127.5 - 1),
    ],
)
def test_png_fits_the_input(tmp_path, copy, dtype, shape, flags, expected):
    Image.fromarray(PIXELS).convert("RGBA").save(tmp_path / "x.png")
    actual = copy("x.png", dtype, shape, *flags)
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, atol=1e-6)


def test_pixel_range_is_quantized(tmp_path, copy):
    Image.new("L", (1, 1), 255).save(tmp_path / "x.png")
    assert copy("x.png", "int8", [1, 1, 1, 1], "--pixel-range", "0,2", quantization=Quantization(0.5, 3)).item() == 7


def test_jpeg_is_scaled_to_a_fixed_size(tmp_path, copy):
    Image.new("RGB", (40, 24), (200, 100, 50)).save(tmp_path / "x.JPG", quality=100, progressive=True)
    assert_allclose(copy("x.JPG", "uint8", [1, 4, 6, 3]), np.broadcast_to([200, 100, 50], (1, 4, 6, 3)), atol=2)
    (tmp_path / "x.JPG").write_bytes(b"not an image")
    assert "cannot be decoded" in copy("x.JPG", "uint8", [1, 4, 6, 3], code=1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
def test_image_follows_exif_orientation(tmp_path, copy, name, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(NOISE).save(tmp_path / name, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    assert_allclose(copy(name, "uint8", [None, None, 3]).astype(int), expected, atol=1)


def test_png_keeps_all_16_bits(tmp_path, copy):
    depth = np.arange(0, 65536, 5, np.uint16).reshape(4, -1)
    Image.fromarray(depth).save(tmp_path / "x.png")
    assert_array_equal(copy("x.png", "float32", [None, None, 1], "--pixel-range", "0,65535")[..., 0], depth)


@pytest.mark.parametrize(("mode", "image_format"), [("P", "PNG"), ("1", "PNG"), ("LA", "PNG"), ("CMYK", "JPEG")])
def test_image_modes_are_converted_whatever_the_extension(tmp_path, copy, mode, image_format):
    Image.fromarray(NOISE).convert(mode).save(tmp_path / "x.jpg", image_format)
    expected = np.asarray(Image.open(tmp_path / "x.jpg").convert("RGB"))
    assert_allclose(copy("x.jpg", "uint8", [None, None, 3]).astype(int), expected, atol=1)


def test_jpeg_may_have_padding_between_headers_and_data_after_its_end(tmp_path, copy):
    Image.fromarray(NOISE).save(path := tmp_path / "x.jpg")
    expected = copy("x.jpg", "uint8", [None, None, 3])
    path.write_bytes(path.read_bytes().replace(b"\xff\xdb", b"\0\0\xff\xdb", 1) + b"a motion photo's video")
    assert_array_equal(copy("x.jpg", "uint8", [None, None, 3]), expected)


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-100], lambda data: data[:-100] + data[-20:], lambda data: data[:-99] + bytes(79) + data[-20:]],
    ids=["truncated", "chunk_missing", "chunk_zeroed"],
)
def test_damaged_image_is_an_error(tmp_path, copy, name, damage):
    Image.fromarray(NOISE).save(path := tmp_path / name)
    path.write_bytes(damage(path.read_bytes()))
    assert "cannot be decoded" in copy(name, "uint8", [None, None, 3], code=1)


@pytest.mark.parametrize("subcommand", ["inspect", "plan", "run"])
def test_shape_needs_a_name_only_among_several_inputs(tmp_path, subcommand):
    assert "7x5" in call(
        subcommand, save_model(tmp_path, small_models.identity("int16", [None, None], None)), "--shape", "7x5"
    )
    assert "'a', 'b'" in call(subcommand, save_model(tmp_path, small_models.affine()), "--shape", "1x3", code=1)
