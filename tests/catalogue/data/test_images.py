import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from catalogue.data.loading import load, read
from catalogue.data.options import DataOptions
from catalogue.data.readers.arrays import from_arrays
from catalogue.kinds.images import KIND
from catalogue.runtime import pictures
from catalogue.runtime.encoders.images import decode, decode_values
from catalogue.runtime.errors import InputError
from tests.support import write_photos

PICTURE = np.kron(
    np.array([[[200, 0, 0], [0, 0, 200]], [[255, 255, 255], [90, 90, 90]]], np.uint8), np.ones((16, 16, 1), np.uint8)
)


@pytest.mark.parametrize(
    ("mode", "ending"),
    [("RGB", "webp"), ("RGB", "tiff"), ("RGB", "bmp"), ("P", "gif"), ("RGBA", "png"), ("CMYK", "jpg")],
)
def test_formats_and_modes_give_the_same_picture(mode, ending, tmp_path):
    Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / f"a.{ending}")
    np.testing.assert_allclose(
        decode(str(tmp_path / f"a.{ending}"), (32, 32, 3))[8::16, 8::16], PICTURE[8::16, 8::16], atol=12
    )


def test_phone_photos_are_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    np.testing.assert_allclose(
        decode(str(tmp_path / "a.jpg"), (32, 32, 3))[8::16, 8::16], PICTURE[8::16, 8::16], atol=12
    )


def test_sixteen_bits_and_transparency_look_as_in_a_viewer(tmp_path):
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (decode(str(tmp_path / "deep.png"), (4, 4, 1)) == 100).all()
    assert (decode(str(tmp_path / "clear.png"), (4, 4, 3)) == 255).all()


def test_system_files_are_ignored_and_broken_ones_named(tmp_path):
    write_photos(tmp_path, classes=("10", "2", "1"))
    for name in ("2/._0.png", "2/Thumbs.db", ".DS_Store", "2/broken.jpg"):
        (tmp_path / name).write_bytes(b"junk")
    dataset = load(tmp_path)
    assert dataset.decoder.names == ["1", "2", "10"] and sum(map(len, dataset.splits.values())) == 90
    assert len(dataset.details) == 1 and "broken.jpg" in dataset.details[0] and "1 of 91" in dataset.notes[0]


def test_a_users_folders_fix_the_split_and_copies_are_reported(tmp_path):
    write_photos(tmp_path / "Train")
    shutil.copytree(tmp_path / "Train/red", tmp_path / "test/red")
    dataset = load(DataOptions(str(tmp_path), image_size=8))
    assert dataset.samples.shape == (8, 8, 3) and len(dataset.splits["test"]) == 30
    assert "30 held-out samples are exact copies" in dataset.notes[0]


def test_pixels_stream_from_a_cache_that_follows_the_files(tmp_path):
    for path in write_photos(tmp_path, count=200).rglob("*.png"):
        Image.open(path).convert("L").save(path)
    first = load(tmp_path)
    assert isinstance(first.samples.arrays["x"].base, np.memmap) and first.samples.shape == (16, 16, 1)
    np.testing.assert_array_equal(first.samples.arrays["x"][-1, ..., 0], Image.open(tmp_path / "red/99.png"))
    assert load(tmp_path).fingerprint == first.fingerprint
    Image.new("L", (16, 16)).save(tmp_path / "red/0.png")
    assert load(tmp_path).fingerprint != first.fingerprint


@pytest.mark.parametrize("pattern", ["*.json", "*.bin"])
def test_a_damaged_pixel_cache_is_made_again(pattern, tmp_path, monkeypatch):
    monkeypatch.setenv("CATALOGUE_CACHE", str(tmp_path / "cache"))
    expected = load(write_photos(tmp_path / "photos")).fingerprint
    (cached,) = (tmp_path / "cache").rglob(pattern)
    cached.write_bytes(bytes(cached.stat().st_size))
    assert load(tmp_path / "photos").fingerprint == expected


def test_one_class_and_no_classes_are_refused(tmp_path):
    with pytest.raises(InputError, match="no class folders"):
        load(tmp_path)
    with pytest.raises(InputError, match="only one class"):
        load(write_photos(tmp_path, classes=["red"]))


def test_mild_augmentation_shifts_and_nothing_else():
    x = np.zeros((200, 28, 28, 1), np.uint8)
    x[:, 10, 15] = 7
    places = np.argwhere(KIND.augment({"x": x}, 0.5, np.random.default_rng(0))["x"] == 7)
    assert len(places) == 200 and set(places[:, 1]) == {9, 10, 11} and set(places[:, 2]) == {14, 15, 16}


def test_strong_augmentation_warps_about_the_centre():
    x = np.zeros((200, 27, 41, 1), np.uint8)
    x[:, 10:17, 17:24] = 200
    moved = KIND.augment({"x": x.copy()}, 1.0, np.random.default_rng(0))["x"]
    np.testing.assert_allclose(np.argwhere(moved > 100)[:, 1:3].mean(0), (13, 20), atol=0.3)
    assert moved[::2].sum((1, 2, 3)).std() > 0 == moved[1::2].sum((1, 2, 3)).std()


@pytest.mark.parametrize("layout", ["{part}ing_set/{name}", "seg_{part}/seg_{part}/{name}", "zip/{name}/{part}"])
def test_usual_layouts_give_the_classes_and_the_split(layout, tmp_path):
    for index, path in enumerate(sorted(write_photos(tmp_path / "flat").rglob("*.png"))):
        folder = tmp_path / "set" / layout.format(part="train" if index % 3 else "test", name=path.parent.name)
        folder.mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)
    dataset = load(tmp_path / "set")
    assert dataset.decoder.names == ["blue", "green", "red"] and len(dataset.splits["test"]) == 30


def write_deep(folder, dtype, low, span, ending, count=12):
    """A bright half, left or right, over faint noise."""
    random = np.random.default_rng(0)
    for side, name in enumerate(["left", "right"]):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            shade = 0.2 * random.random((8, 8)) + 0.8 * (np.arange(8) // 4 == side)
            Image.fromarray((low + span * shade).astype(dtype)).save(folder / name / f"{index}.{ending}")
    return folder


@pytest.mark.parametrize(
    ("dtype", "low", "span", "ending"),
    [
        ("float32", 290, 4, "tiff"),
        ("float32", 0, 0.003, "tiff"),
        ("int32", -500, 900, "tiff"),
        ("uint16", 29_000, 150, "png"),
    ],
)
def test_deep_images_use_all_pixel_values_and_their_range_travels(dtype, low, span, ending, tmp_path):
    dataset = load(write_deep(tmp_path, dtype, low, span, ending))
    x = dataset.samples.arrays["x"]
    assert x.shape[1:] == (8, 8, 1) and x[:12, :, :4].min() > 190 and x[:12, :, 4:].max() < 60
    np.testing.assert_allclose(dataset.encoder.range, [low, low + span], atol=span / 50)
    np.testing.assert_array_equal(dataset.encoder.load(tmp_path)[0].arrays["x"], x)


def test_a_stuck_pixel_does_not_flatten_a_deep_set(tmp_path):
    for path in write_deep(tmp_path, "uint16", 100, 400, "png").rglob("*.png"):
        Image.fromarray(np.where(np.arange(64).reshape(8, 8), Image.open(path), 65535).astype("uint16")).save(path)
    assert load(tmp_path).encoder.range[1] < 1000


def test_sixteen_bit_colour_keeps_its_low_byte(tmp_path):
    values = np.random.default_rng(0).integers(1024, size=(5, 4, 3))
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [b"IHDR" + struct.pack(">2I5B", 4, 5, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"]
    body = b"".join(struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in chunks)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    np.testing.assert_array_equal(decode_values(str(tmp_path / "a.png"), (5, 4, 3)), values)


def test_another_depth_or_unit_is_noticed_at_prediction(tmp_path, capsys):
    kelvin, photos = (load(write_deep(tmp_path / "k", "float32", 290, 4, "tiff")), load(write_photos(tmp_path / "p")))
    kelvin.encoder.load(write_deep(tmp_path / "c", "float32", 17, 4, "tiff"))
    assert "Check their unit" in capsys.readouterr().err
    for trained, other in ((kelvin, "p"), (photos, "k")):
        with pytest.raises(InputError, match="one depth and range"):
            trained.encoder.load(tmp_path / other)


@pytest.mark.parametrize(("low", "span"), [(20, 3), (0, 0.01), (200, 50), (-40, 5), (1e6, 2)])
def test_arrays_of_a_narrow_range_keep_their_levels(low, span):
    shades = np.random.default_rng(0).random((60, 8, 8, 1))
    dataset = from_arrays(low + span * shades, np.arange(60) % 2)
    np.testing.assert_allclose(dataset.samples.arrays["x"], 255 * shades, atol=1)


def test_folders_side_by_side_are_classes_whatever_their_case(tmp_path):
    assert load(write_photos(tmp_path / "a", classes=("Ok", "ok", "No"))).decoder.names == ["No", "Ok", "ok"]
    write_photos(tmp_path / "b/train", classes=("Cat", "Dog"))
    write_photos(tmp_path / "b/test", count=3, classes=("cat", "dog"), size=(16, 17))
    assert load(tmp_path / "b").decoder.names == ["Cat", "Dog"]


def test_merged_folders_are_pointed_out(tmp_path):
    write_photos(tmp_path / "cars", classes=("van", "bus", "cab"))
    write_photos(tmp_path / "boats", classes=("yacht", "ferry"), size=(16, 17))
    dataset = load(tmp_path)
    assert "Merged 5 folders into 2 classes" in dataset.notes[0] and "cars/bus" in dataset.details[0]


def test_a_lone_test_folder_is_not_split_again(tmp_path):
    write_photos(tmp_path / "set/test")
    assert set(read(DataOptions(str(tmp_path / "set"))).given) == {"test"}
    with pytest.raises(InputError, match="only a test part"):
        load(tmp_path / "set")
    assert len(load(tmp_path / "set/test").splits["test"]) == 18


def test_our_limit_on_pixels_holds_and_pillows_is_left_alone(tmp_path, monkeypatch):
    assert Image.MAX_IMAGE_PIXELS == 2**30 // 12
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg")
    assert decode(str(tmp_path / "a.jpg"), (32, 32, 3)).shape == (32, 32, 3) and Image.MAX_IMAGE_PIXELS == 100
    monkeypatch.setattr(pictures, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="a.jpg.*Scale it down"):
        decode(str(tmp_path / "a.jpg"), (32, 32, 3))
