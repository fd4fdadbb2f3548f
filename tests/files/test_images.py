import struct
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from recognition import read_image

LEVELS = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)


@pytest.fixture
def saved(tmp_path):
    def save(image, suffix=".png", **options):
        path = tmp_path / f"image{suffix}"
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
        return path

    return save


def write_png(path, width, height, depth, color_type, rows, **chunks):
    """A PNG of a kind that Pillow reads but does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)), "IEND": b""}
    tagged = [name.encode() + data for name, data in parts.items()]
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + b"".join(struct.pack(">I", len(t) - 4) + t + struct.pack(">I", zlib.crc32(t)) for t in tagged)
    )
    return path


@pytest.mark.parametrize("suffix", [".png", ".TIF", ".pgm", ".bmp", ".gif"])
def test_gray(saved, suffix):
    path = saved(LEVELS, suffix)
    assert_array_equal(read_image(path).values, LEVELS.astype(np.float32), strict=True)
    assert_array_equal(read_image(str(path), mode="rgb").values, np.dstack([LEVELS] * 3), strict=True)


@pytest.mark.parametrize(("dtype", "suffix"), [("<u2", ".png"), ("<u2", ".tif"), (">u2", ".tif"), ("<u2", ".pgm")])
def test_16_bit_gray_is_scaled_not_clipped(saved, dtype, suffix):
    levels = np.array([[0, 100, 257, 65535]], dtype)
    assert_allclose(read_image(saved(levels, suffix)), levels / 257, rtol=1e-6)
    assert_allclose(read_image(saved(levels[:, :2], suffix)), levels[:, :2] / 257, rtol=1e-6)


def test_floats_from_0_to_1(saved):
    assert_allclose(read_image(saved((LEVELS / 255).astype("f4"), ".tif")), LEVELS, rtol=1e-6)


def test_other_deep_tiffs_are_right_or_refused(tmp_path):
    path, colors = tmp_path / "deep.tif", np.stack([LEVELS.astype("u2") * 257] * 3)
    tifffile.imwrite(path, LEVELS.astype("u4") * 0x01010101)
    assert_allclose(read_image(path), LEVELS, rtol=1e-6)
    tifffile.imwrite(path, np.float32([[-0.01, 0.2, 1.02]]))
    assert_allclose(read_image(path), [[0, 51, 255]], rtol=1e-6)
    for levels, options in [
        (LEVELS.astype("f4"), {"byteorder": ">", "compression": "zlib"}),
        (colors, {"photometric": "rgb", "planarconfig": "separate"}),
    ]:
        tifffile.imwrite(path, levels, **options)
        with pytest.raises(ValueError, match="misreads"):
            read_image(path)


def test_a_palette_is_looked_up(saved):
    image = Image.fromarray(np.uint8([[0, 1, 2]]))
    image.putpalette([255, 255, 255, 0, 0, 0, 255, 0, 0])
    assert_allclose(read_image(saved(image)), [[255, 0, 76.245]], rtol=1e-5)
    assert read_image(saved(image, transparency=1), mode="rgb").values.tolist() == [[[255] * 3, [255] * 3, [255, 0, 0]]]


def test_transparency_goes_on_white(saved):
    assert_array_equal(read_image(saved(np.dstack([0 * LEVELS, LEVELS]))), 255 - LEVELS)
    assert_array_equal(read_image(saved(np.dstack([0 * LEVELS] * 3 + [LEVELS]))), 255 - LEVELS)
    assert read_image(saved(LEVELS, transparency=51))[0, 1] == 255
    deep = read_image(saved(np.uint16([[1000, 1001]]), transparency=1000))
    assert_allclose(deep, [[255, 1001 / 257]], rtol=1e-6)


def test_transparent_levels_of_other_depths(tmp_path):
    nibbles = write_png(tmp_path / "4.png", 2, 1, 4, 0, [b"\x12"], tRNS=b"\0\1")
    assert read_image(nibbles).values.tolist() == [[255, 34]]
    deep = write_png(tmp_path / "48.png", 2, 1, 16, 2, [b"\x10\x20" * 3 + b"\x20\x20" * 3], tRNS=b"\x10\x20" * 3)
    assert read_image(deep).values.tolist() == [[255, 32]]


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_orientation(saved, suffix, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    assert_array_equal(read_image(saved(LEVELS, suffix, exif=exif, lossless=True)), np.rot90(LEVELS, turns))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_min_is_white(saved, dtype):
    path = saved(LEVELS.astype(dtype) * dtype(np.iinfo(dtype).max // 255), ".tif")
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    path.write_bytes(path.read_bytes().replace(black_is_zero, black_is_zero[:-2] + b"\0\0"))
    assert_array_equal(read_image(path), 255 - LEVELS)


def test_pages(saved):
    path = saved(LEVELS, ".tif", save_all=True, append_images=[Image.fromarray(LEVELS.T > 99)])
    assert_array_equal(read_image(path, 1), 255 * (LEVELS.T > 99))
    with pytest.raises(ValueError, match=r"page is 2, but .* has 2 pages"):
        read_image(path, 2)


@pytest.mark.parametrize("side", [8000, 10_000, 100_000])
def test_a_huge_image_is_refused_before_it_is_decoded(tmp_path, side):
    with pytest.raises(ValueError, match=r"huge\.png.*at most 50,000,000 pixels"):
        read_image(write_png(tmp_path / "huge.png", side, side, 8, 0, []))


def test_unreadable_files_are_named(saved, tmp_path):
    path = saved(np.random.default_rng(0).integers(0, 255, (90, 90), np.uint8))
    for content, message in (path.read_bytes()[:900], "truncated"), (b"words", "not an image"), (b"", "not an image"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=rf"image\.png.*{message}"):
            read_image(path)
    with pytest.raises(FileNotFoundError):
        read_image(tmp_path / "absent.png")
