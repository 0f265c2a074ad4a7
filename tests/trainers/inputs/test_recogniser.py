from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Event, Thread
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from filelock import FileLock
from PIL import Image
from torch import nn

from tests.support.faces import write_recogniser
from tests.support.needs import opencv, real_data
from trainers.data.read.skin_tone import MEAN_LANDMARKS
from trainers.data.samples import Images
from trainers.errors import InputError, Unavailable
from trainers.inputs.onnx_network import OPERATORS
from trainers.models.graph import to_onnx
from trainers.nn.device import compute_exactly

if opencv():
    from insightface.utils import face_align

    from trainers.inputs import recogniser
    from trainers.inputs.recogniser import Recogniser, align

pytestmark = pytest.mark.slow


def test_the_model_is_fed_rgb_and_gives_unit_vectors(tmp_path):
    weights = write_recogniser(tmp_path / "r.onnx")
    colour = np.array([250, 100, 20], np.uint8)
    expected = ((colour - 127.5) / 127.5).repeat(16) @ weights
    (vector,) = Recogniser(tmp_path / "r.onnx")(np.tile(colour, (1, 112, 112, 1)))
    assert vector == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)


@pytest.mark.parametrize("given", [True, False])
def test_landmarks_land_on_arcfaces_template(tmp_path, given):
    points = MEAN_LANDMARKS + (-20 if given else 0)
    pixels = np.zeros((218, 178, 3), np.uint8)
    for x, y in points.round().astype(int):
        pixels[y - 3 : y + 4, x - 3 : x + 4] = 255
    Image.fromarray(pixels).save(tmp_path / "face.png")
    crop = align(tmp_path / "face.png", points if given else None)
    assert all(crop[y, x, 0] > 128 for x, y in face_align.arcface_dst.round().astype(int))


def test_a_picture_of_unknown_framing_is_refused(tmp_path):
    Image.new("RGB", (250, 250)).save(tmp_path / "holiday.png")
    with pytest.raises(InputError, match=r"250 × 250 pixels.*norm_crop"):
        align(tmp_path / "holiday.png")


@pytest.mark.parametrize(("name", "message"), [("absent.onnx", "no ONNX file"), ("text.onnx", "damaged")])
def test_a_wrong_model_file_is_explained(tmp_path, name, message):
    (tmp_path / "text.onnx").write_text("<html>")
    with pytest.raises(InputError, match=message):
        Recogniser(tmp_path / name)


def test_embeddings_are_cached_by_the_models_content(tmp_path):
    Image.new("RGB", (112, 112), "red").save(tmp_path / "face.png")
    images, model = Images((tmp_path / "face.png",), "digest"), tmp_path / "r.onnx"
    write_recogniser(model)
    first = Recogniser(model).embed(images, tmp_path)
    write_recogniser(model, width=8)
    assert Recogniser(model).embed(images, tmp_path).shape == (1, 8)
    write_recogniser(model)
    images.paths[0].unlink()
    assert (Recogniser(model).embed(images, tmp_path) == first).all()


def test_default_weights_are_fetched_once_and_no_wait_is_endless(tmp_path, monkeypatch):
    write_recogniser(tmp_path / "r.onnx")
    with ZipFile(pack := BytesIO(), "w") as archive:
        archive.write(tmp_path / "r.onnx", "w600k_r50.onnx")
    asked, over = [], Event()

    class StallsOnce(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(pack.getvalue() if len(asked) > 1 else b"PK")
            if len(asked) == 1:
                over.wait(30)

    with ThreadingHTTPServer(("127.0.0.1", 0), StallsOnce) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(recogniser.storage, "MODEL_ZOO_RELEASE_DOWNLOAD_URL", url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HOME", str(tmp_path))
        with monkeypatch.context() as impatient:
            impatient.setattr(recogniser, "SILENCE_SECONDS", 0.5)
            impatient.setattr(recogniser, "DOWNLOAD_SECONDS", 0.1)
            with pytest.raises(Unavailable, match=r"set model\.arcface"):
                Recogniser(None)
            over.set()
            assert not list((tmp_path / ".insightface" / "models").iterdir())
            with FileLock(tmp_path / ".insightface" / "buffalo_l.lock"), pytest.raises(Unavailable):
                Recogniser(None)
        assert (
            Recogniser(None).digest() == Recogniser(None).digest() == Recogniser(tmp_path / "r.onnx").digest()
        )
        server.shutdown()
    assert asked == ["/buffalo_l.zip"] * 2


def test_real_faces_of_one_person_lie_closer_than_strangers():
    folder = real_data("celeba")
    people = {}
    for line in (folder / "identity_CelebA.txt").read_text().splitlines():
        name, person = line.split()
        people.setdefault(person, []).append(folder / "img_align_celeba" / name)
    paths = [path for photos in people.values() if len(photos) > 1 for path in photos[:2]][:40]
    vectors = Recogniser(real_data("models/mobilefacenet.onnx"))(np.stack(list(map(align, paths))))
    assert ((vectors[::2] @ vectors[1::2].T).argmax(1) == np.arange(20)).mean() >= 0.8


class IResNet(nn.Module):
    """Of the layers that insightface's own recognisers have."""

    def __init__(self, last=nn.Identity):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 5, 4, 1), nn.BatchNorm2d(4), nn.PReLU(4))
        self.block = nn.Sequential(nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3, 1, 1, groups=2), nn.PReLU(4))
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(4 * 28 * 28, 8), nn.BatchNorm1d(8), last())
        self(torch.randn(8, 3, 112, 112))  # so that the norms do something

    def forward(self, x):
        x = self.stem(x)
        return self.head(x + self.block(x))


def iresnet(path, **options):
    torch.manual_seed(0)
    to_onnx(IResNet(**options).eval(), torch.randn(2, 3, 112, 112), ["faces"], ["vectors"]).save(path)
    return path


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_torch_gives_the_vectors_of_onnxruntime(tmp_path, device):
    compute_exactly()
    faces = np.random.default_rng(1).integers(256, size=(5, 112, 112, 3), dtype=np.uint8)
    path = iresnet(tmp_path / "r.onnx")
    there = Recogniser(path, torch.device(device))
    assert there._on_device
    there.device = torch.device("cuda")
    np.testing.assert_allclose(there(faces), Recogniser(path)(faces), atol=1e-5)


def test_torch_runs_a_real_recogniser():
    assert Recogniser(real_data("models/mobilefacenet.onnx"))._on_device


def test_a_recogniser_with_another_operator_stays_with_onnxruntime(tmp_path, caplog):
    assert Recogniser(iresnet(tmp_path / "r.onnx", last=nn.Tanh))._on_device is None
    assert "r.onnx runs on the CPU: it uses Tanh" in caplog.text


def test_a_recogniser_that_torch_would_misread_stays_with_onnxruntime(tmp_path, caplog, monkeypatch):
    monkeypatch.setitem(OPERATORS, "PRelu", lambda x, slope: x.relu())
    assert Recogniser(iresnet(tmp_path / "r.onnx"))._on_device is None
    assert "other vectors than onnxruntime" in caplog.text
