from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest

from trainers.data.formats import rules_of
from trainers.data.images import open_image, upright
from trainers.data.scan import scan_images
from trainers.errors import InputError
from trainers.inputs.readers import ImageReader

pydicom = pytest.importorskip("pydicom")
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
RAMP = np.linspace(0, 1, 256).reshape(16, 16)


def saved(path, pixels, bits=12, colours="MONOCHROME2", **tags):
    file = pydicom.Dataset()
    file.set_pixel_data(np.rint(pixels).astype(np.uint16), colours, bits)
    file.update({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.2", **tags})
    file.save_as(path, enforce_file_format=True)
    return path


def seen(paths, format=3):
    scale = scan_images(paths, paths[0].parent / "cache", scale=rules_of(format).scale).scale(
        np.arange(len(paths))
    )
    stored = ImageReader.model_validate_json(ImageReader(column=None, size=8, scale=scale).model_dump_json())
    return [np.asarray(open_image(path, None, stored.scale))[..., 0].astype(float) for path in paths]


@pytest.mark.parametrize(
    ("colours", "expected"), [("MONOCHROME2", [-1024, 1000]), ("MONOCHROME1", [3071, 1047])]
)
def test_dicom_is_read_in_its_own_units_with_bright_for_high(tmp_path, colours, expected):
    path = saved(tmp_path / "a.dcm", [[0, 2024]], 12, colours, RescaleSlope=1, RescaleIntercept=-1024)
    assert np.asarray(upright(path)).tolist() == [expected]
    (tmp_path / "b.dcm").write_text("<html>")
    with pytest.raises(InputError, match=r"b\.dcm cannot be read"):
        open_image(tmp_path / "b.dcm")


def test_x_rays_look_alike_whatever_their_detectors_depth(tmp_path):
    paths = [
        saved(tmp_path / f"{bits}.dcm", RAMP * (2**bits - 1), bits, Modality="DX") for bits in (10, 14, 14)
    ]
    paths.append(saved(tmp_path / "inverse.dcm", (1 - RAMP) * 4095, 12, "MONOCHROME1", Modality="CR"))
    for image in seen(paths):
        assert image == pytest.approx(255 * RAMP, abs=1)
    assert seen(paths, format=2)[0].max() == 16  # As a stored study has always seen it.


@pytest.mark.parametrize("top", [1, 2**-8])
def test_fractions_are_not_rounded_away(tmp_path, top):
    path = saved(tmp_path / "a.dcm", RAMP * 4000, RescaleSlope=f"{top / 4096:.6e}", RescaleIntercept=0)
    assert seen([path])[0] == pytest.approx(255 * RAMP * 4000 / 4096, abs=1)
    assert len(np.unique(seen([path], format=2))) <= 2


def test_equal_values_are_equally_bright_whatever_the_slope(tmp_path):
    paths = [
        saved(
            tmp_path / f"{slope}.dcm",
            RAMP * 1000 / slope,
            RescaleSlope=slope,
            RescaleIntercept=0,
            Modality="PT",
        )
        for slope in (1, 0.3)
    ]
    first, second = seen(paths)
    assert first == pytest.approx(second, abs=1)


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm"),
        ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm"),
        ("MR_small_jp2klossless.dcm", "MR_small.dcm"),
    ],
)
def test_lossless_compression_gives_the_plain_files_pixels(name, plain):
    np.testing.assert_array_equal(upright(SAMPLES / name), upright(SAMPLES / plain))


def test_high_throughput_jpeg_2000_is_decoded(tmp_path):
    # OpenJPH's lossless code for the 8 × 8 pixels 0, 1000, 2000 and so on.
    stream = b64decode(
        "/0//UQApQAAAAAAIAAAACAAAAAAAAAAAAAAACAAAAAgAAAAAAAAAAAABDwEB/1AACAACAAAACf9SAAwAAgABAAEEBEAB/1wA"
        "ByCIiIiI/2QAFwABT3BlbkpQSCBWZXIgMC4yNi4zLv+QAAoAAAAAAFcAAf+TwAAunP9//wW+4F/zX/DveOW5Iv0veBo8Ez4W"
        "n4x3SVold/sAoMdCANc4AMAAKqAAFaDOO++886pygnUAfr6f9/N+/sCEAey2AP/Z"
    )
    file = pydicom.dcmread(saved(tmp_path / "a.dcm", np.zeros((8, 8)), 16))
    file.PixelData = pydicom.encaps.encapsulate([stream])
    file.file_meta.TransferSyntaxUID = pydicom.uid.HTJ2KLossless
    file.save_as(tmp_path / "a.dcm")
    assert np.ravel(upright(tmp_path / "a.dcm")).tolist() == list(range(0, 64_000, 1000))


def test_a_missing_decoder_is_named(monkeypatch):
    monkeypatch.setattr(pydicom.pixels.decoders.base.Decoder, "available_plugins", ())
    with pytest.raises(InputError, match="pip install python-gdcm"):
        upright(SAMPLES / "SC_rgb_jpeg_gdcm.dcm")
