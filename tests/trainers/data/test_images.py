import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from tests.support.people import loaded, people
from trainers.data import limits, scan
from trainers.data.images import open_image, resized
from trainers.data.read.folders import image_paths
from trainers.data.read.skin_tone import MEAN_LANDMARKS, face_tone, fundus_tone
from trainers.data.samples import Images
from trainers.data.summary import summarise
from trainers.errors import InputError
from trainers.inputs.pixels import ImageCache
from trainers.inputs.readers import ImageReader
from trainers.values import silent

GREY = np.tile(np.linspace(20, 200, 24).astype(np.uint8), (16, 1))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(GREY)),
        ("16 bits.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("float.tif", Image.fromarray(GREY.astype(np.float32) / 255)),
        ("alpha.png", Image.fromarray(GREY).convert("RGBA")),
        ("palette.png", Image.fromarray(GREY).convert("P")),
        ("cmyk.jpg", Image.fromarray(GREY).convert("CMYK")),
    ],
)
def test_every_mode_gives_the_same_picture(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.asarray(open_image(tmp_path / name)) == pytest.approx(
        np.dstack([GREY] * 3).astype(float), abs=3
    )
    assert resized(tmp_path / name, 8).shape == (8, 8, 3)


@pytest.mark.parametrize(
    ("dtype", "black", "white"), [(np.uint16, 0, 4095), (np.int32, -1024, 2047), (np.float32, -1, 1)]
)
def test_deep_images_share_one_scale_whatever_a_single_pixel_holds(tmp_path, dtype, black, white):
    levels = np.linspace(0.9 * black, 0.9 * white, 120).astype(dtype)
    for row, level in enumerate(levels):
        pixels = np.full((8, 8), level)
        pixels[0, 0] = 60_000 if row % 2 else level
        Image.fromarray(pixels).save(tmp_path / f"{row}.tif")
    images = load(people(120).assign(file=[f"{row}.tif" for row in range(120)]), tmp_path).images
    reader = ImageReader.model_validate_json(
        ImageReader(column=None, size=8, scale=images.scale).model_dump_json()
    )
    read = np.concatenate(list(reader.blocks(Images(images.paths, ""), tmp_path)))
    assert read[:, -1, -1, 0] == pytest.approx(
        255 * (levels.astype(float) - black) / (white - black), abs=0.51
    )
    assert (ImageCache(images, 8, tmp_path / "cache", torch.device("cpu"), silent).pixels() == read).all()


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert np.asarray(open_image(tmp_path / "a.jpg"))[..., 0] == pytest.approx(GREY.astype(float), abs=3)


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PIXELS", 100)
    Image.fromarray(GREY).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="more than the 100 pixels"):
        open_image(tmp_path / "a.png")


def test_skin_tone_is_the_angle_of_the_skin_alone():
    # sRGB (200, 150, 120) is L* = 66.1, b* = 23.1 in CIELAB under D65.
    expected = pytest.approx(np.degrees(np.arctan2(66.1 - 50, 23.1)), abs=0.3)
    face = Image.new("RGB", (178, 218), "blue")
    face.paste((200, 150, 120), (50, 120, 130, 185))
    face.paste((40, 20, 10), (60, 130, 63, 133))
    assert face_tone(face) == expected
    assert face_tone(face.resize((356, 436), Image.Resampling.NEAREST)) == expected
    assert face_tone(face.rotate(0, translate=(30, -80)), np.add(MEAN_LANDMARKS, (30, -80))) == expected
    fundus = Image.new("RGB", (300, 200))
    fundus.paste((200, 150, 120), (100, 50, 200, 150))
    assert fundus_tone(fundus) == expected


@pytest.mark.parametrize("colour", ["black", "grey", "white"])
def test_a_picture_without_colour_has_no_skin_tone(colour):
    assert np.isnan(face_tone(Image.new("RGB", (178, 218), colour)))


@pytest.fixture
def table(tmp_path):
    (tmp_path / "pictures").mkdir()
    for row in range(120):
        Image.new("L", (8 + row % 5, 8), row).save(tmp_path / "pictures" / f"{row}.png")
    return people(120).assign(file=[f"{row}.png" for row in range(120)])


def load(table, folder, **keys):
    return loaded(table, folder, kind="images", image="file", **keys)


def test_images_are_examined_once_until_one_changes(tmp_path, table, monkeypatch):
    digest = load(table, tmp_path).inputs.digest
    with monkeypatch.context() as patch:
        patch.delattr(scan, "upright")
        assert load(table, tmp_path).inputs.digest == digest
    assert (
        load(table, tmp_path, root=shutil.move(tmp_path / "pictures", tmp_path / "moved")).inputs.digest
        == digest
    )
    Image.new("L", (9, 9), 255).save(tmp_path / "moved" / "7.png")
    assert load(table, tmp_path).inputs.digest != digest


def test_copies_of_an_image_share_a_split(tmp_path, table):
    for row in range(20):
        shutil.copy(tmp_path / "pictures" / f"{row}.png", tmp_path / "pictures" / f"{row + 100}.png")
    split = load(table, tmp_path).split
    assert (split[:20] == split[100:]).all()


def test_identities_need_not_occur_in_every_split(tmp_path, table):
    samples = load(table, tmp_path, target="family")
    assert len(samples.target.classes) == 60
    assert "F0" not in summarise(samples).model_dump_json()
    assert pd.Series(samples.split).groupby(samples.target.codes).nunique().max() == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), r"1 of the 120 images are missing, such as .*7\.png"),
        (lambda path: path.write_text("<html>"), r"7\.png cannot be read"),
        (lambda path: path.write_bytes(path.read_bytes()[:45]), r"7\.png cannot be read"),
    ],
)
def test_a_bad_image_is_named(tmp_path, table, damage, cause):
    damage(tmp_path / "pictures" / "7.png")
    with pytest.raises(InputError, match=cause):
        load(table, tmp_path)


def test_names_lead_to_files_however_they_are_written(tmp_path):
    for name in "a/one.JPG", "a/same.png", "b/same.png":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    names = pd.DataFrame({"file": ["one", "one.jpg", "b\\same.png", "c/same.png", "same.png"]})
    expected = [tmp_path / name for name in ("a/one.JPG", "a/one.JPG", "b/same.png", "c/same.png")]
    assert image_paths(names[:4], "file", tmp_path) == expected
    with pytest.raises(InputError, match=r"'same\.png' could be"):
        image_paths(names, "file", tmp_path)
