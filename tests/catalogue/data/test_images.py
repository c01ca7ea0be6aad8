import shutil

import numpy as np
import pytest
from PIL import Image

from catalogue.data.images import IMAGES
from catalogue.data.loading import load
from catalogue.data.options import DataOptions
from catalogue.runtime.errors import InputError
from catalogue.runtime.images import decode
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
    assert dataset.classes == ["1", "2", "10"] and sum(map(len, dataset.splits.values())) == 90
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
    places = np.argwhere(IMAGES.augment({"x": x}, 0.5, np.random.default_rng(0))["x"] == 7)
    assert len(places) == 200 and set(places[:, 1]) == {9, 10, 11} and set(places[:, 2]) == {14, 15, 16}


def test_strong_augmentation_warps_about_the_centre():
    x = np.zeros((200, 27, 41, 1), np.uint8)
    x[:, 10:17, 17:24] = 200
    moved = IMAGES.augment({"x": x.copy()}, 1.0, np.random.default_rng(0))["x"]
    np.testing.assert_allclose(np.argwhere(moved > 100)[:, 1:3].mean(0), (13, 20), atol=0.3)
    assert moved[::2].sum((1, 2, 3)).std() > 0 == moved[1::2].sum((1, 2, 3)).std()


@pytest.mark.parametrize("layout", ["{part}ing_set/{name}", "seg_{part}/seg_{part}/{name}", "zip/{name}/{part}"])
def test_usual_layouts_give_the_classes_and_the_split(layout, tmp_path):
    for index, path in enumerate(sorted(write_photos(tmp_path / "flat").rglob("*.png"))):
        folder = tmp_path / "set" / layout.format(part="train" if index % 3 else "test", name=path.parent.name)
        folder.mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)
    dataset = load(tmp_path / "set")
    assert dataset.classes == ["blue", "green", "red"] and len(dataset.splits["test"]) == 30
