import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import soundfile
from backbone_files import SIZE, classifier, expected, onnx_backbone, save_onnx, tflite_backbone
from onnx.helper import make_node, make_tensor_value_info

from milsed import MilsedError
from milsed.backbones import Backbone, EmbeddingCache, open_backbone
from milsed.backbones.locating import locate
from milsed.data.shards import evict


def noise(rng, backbone, count=3):
    return 0.1 * rng.standard_normal((count, backbone.samples), np.float32)


@pytest.mark.parametrize(
    ("make", "rate", "window"),
    [
        (lambda at: onnx_backbone(at / "m.onnx"), 8000, 1),
        (
            lambda at: onnx_backbone(at / "m.onnx", shape=("batch", 1, 4096), external=True),
            8000,
            0.512,
        ),
        (lambda at: tflite_backbone(at / "birdnet.tflite"), 48000, 3),
        (
            lambda at: onnx_backbone(at / "b.onnx", rate=None, shape=(1, 144000), classes=6522),
            48000,
            3,
        ),
        (
            lambda at: onnx_backbone(
                at / "perch.onnx",
                rate=None,
                shape=("batch", 160000),
                classes=14795,
                outputs=["levels", "embedding", "scores"],
            ),
            32000,
            5,
        ),
        (
            lambda at: onnx_backbone(at / "y.onnx", rate=None, shape=("n",), classes=521),
            16000,
            0.96,
        ),
    ],
)
def test_a_model_is_understood_and_can_be_shared_copied_and_pickled(
    tmp_path, rng, make, rate, window
):
    backbone = open_backbone(make(tmp_path / "first").parent)
    assert (backbone.rate, backbone.window, backbone.size) == (rate, window, SIZE)
    windows = noise(rng, backbone, 8)
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(list(pool.map(backbone.embed, windows[:, None])))
    np.testing.assert_allclose(found, expected(windows), atol=1e-3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(backbone)).embed(windows), found)
    (tmp_path / "copy").mkdir()
    for name, path in backbone.files.items():
        shutil.copy(path, tmp_path / "copy" / name)
    shutil.rmtree(tmp_path / "first")
    copy = open_backbone(tmp_path / "copy")
    np.testing.assert_array_equal(copy.embed(windows), found)
    assert (
        copy.identity == backbone.identity != open_backbone(tmp_path / "copy", rate=4000).identity
    )


def test_what_a_model_does_not_say_is_asked_for(tmp_path, rng):
    options = {"rate": None, "shape": ("n",), "frames": 4, "classes": 5}
    path = onnx_backbone(tmp_path / "m.onnx", outputs=["levels", "scores"], **options)
    asked = r"backbone\.rate=HZ and --set backbone\.window=SECONDS and --set backbone\.output=NAME"
    with pytest.raises(MilsedError, match=rf"{asked} \(one of levels, scores\)"):
        open_backbone(path)
    (tmp_path / "preprocessor_config.json").write_text('{"sampling_rate": 1024}')
    inner = open_backbone(path, window=2, output="embedding")
    windows = noise(rng, inner)
    assert list(inner.files) == ["m.onnx", "preprocessor_config.json"]
    np.testing.assert_allclose(inner.embed(windows), expected(windows, 4), atol=1e-3)
    scores = open_backbone(path, window=2, output="1").embed(windows)
    np.testing.assert_allclose(scores, expected(windows, 4) @ classifier(5), atol=1e-2)


def test_yamnet_in_8_bits_gets_librosas_log_mel_patch(tmp_path, rng):
    import librosa

    nodes = [
        make_node("DequantizeLinear", ["audio", "step", "zero"], ["patch"]),
        make_node("ReduceMean", ["patch"], ["bands"], axes=[1, 2], keepdims=0),
        make_node("Gemm", ["bands", "weights"], ["class_scores"]),
    ]
    constants = {
        "step": np.float32(0.05),
        "zero": np.uint8(144),
        "weights": np.ones((64, 521), "f4"),
    }
    inputs = [make_tensor_value_info("audio", onnx.TensorProto.UINT8, (1, 1, 96, 64))]
    path = save_onnx(tmp_path / "m.onnx", nodes, inputs, {"class_scores": (1, 521)}, constants)
    backbone = open_backbone(path)
    (window,) = noise(rng, backbone, 1)
    bank = librosa.filters.mel(
        sr=16000, n_fft=512, n_mels=64, fmin=125, fmax=7500, htk=True, norm=None
    )
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(window, 200), 400)[::160][:96]
    mel = np.log(np.abs(np.fft.rfft(frames * np.hanning(401)[:-1], 512)) @ bank.T + 1e-3)
    levels = np.round(mel / 0.05) * 0.05
    np.testing.assert_allclose(backbone.embed(window[None])[0, 0], levels.mean(axis=0), atol=2e-3)


def test_what_a_branch_uses_is_kept_and_what_follows_the_output_is_not_run(tmp_path):
    result = [make_tensor_value_info("inner", 1, None)]
    body = onnx.helper.make_graph([make_node("Mul", ["level", "two"], ["inner"])], "b", [], result)
    nodes = [
        make_node("Abs", ["audio"], ["level"]),
        make_node("If", ["always"], ["embedding"], then_branch=body, else_branch=body),
        make_node("Reshape", ["embedding", "impossible"], ["scores"]),
    ]
    constants = {"two": np.float32(2), "always": True, "impossible": [7, 7]}
    path = save_onnx(tmp_path / "m.onnx", nodes, {"audio": (1, 3)}, {"scores": None}, constants)
    backbone = open_backbone(path, rate=100, output="embedding")
    assert backbone.embed(np.float32([[1, -2, 3]])).tolist() == [[[2, 4, 6]]]


def test_a_download_with_external_weights_opens_offline(tmp_path, monkeypatch):
    from huggingface_hub import constants

    home = tmp_path / "models--someone--tiny"
    blobs = onnx_backbone(home / "blobs/model.onnx", external=True).parent
    for folder in ("refs", "snapshots/abc/onnx"):
        (home / folder).mkdir(parents=True)
    (home / "refs/main").write_text("abc")
    for blob in blobs.iterdir():
        (home / "snapshots/abc/onnx" / blob.name).symlink_to(blob)
    identity = open_backbone(blobs).identity
    (blobs / "weights.data").symlink_to((blobs / "weights.data").rename(tmp_path / "shared"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert open_backbone("someone/tiny").identity == identity
    with pytest.raises(MilsedError, match="nor does Hugging Face give it"):
        open_backbone("someone/other")


def test_large_external_weights_are_read_only_from_the_models_folder(tmp_path, rng):
    path = onnx_backbone(tmp_path / "m/m.onnx", classes=1000, external=True)
    backbone = open_backbone(path)
    windows = noise(rng, backbone)
    np.testing.assert_allclose(
        backbone.embed(windows), expected(windows) @ classifier(1000), atol=1e-2
    )
    data, outside = tmp_path / "m/weights.data", tmp_path / "weights.data"
    shutil.move(data, outside)
    with pytest.raises(MilsedError, match=r"needs its weights, weights\.data, beside it"):
        open_backbone(path)
    data.write_bytes(outside.read_bytes()[:-9])
    with pytest.raises(MilsedError, match="cut short"):
        open_backbone(path)
    data.unlink()
    data.symlink_to(outside)
    with pytest.raises(MilsedError, match="a link that leaves the model's folder"):
        open_backbone(path)
    for location in ("../weights.data", str(outside)):
        model = onnx.load(path, load_external_data=False)
        next(t for t in model.graph.initializer if t.external_data).external_data[
            0
        ].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(MilsedError, match="outside its own folder"):
            open_backbone(path)


def test_mistakes_get_one_line_and_paths_are_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    good = onnx_backbone(tmp_path / "models/a.onnx")
    onnx_backbone(tmp_path / "models/image.onnx", shape=(1, 96, 64))
    whole = tflite_backbone(tmp_path / "whole.tflite", samples=640, classes=0)
    (tmp_path / "cut.tflite").write_bytes(whole.read_bytes()[:5000])
    (tmp_path / "text.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    typos = [
        "models/b",
        "modles/sub/a.onnx",
        "other/a.onnx",
        "./a/b",
        "a.onnx",
        "",
        tmp_path / "a/b",
    ]
    cases = [(typo, {}, "there is no file or folder") for typo in typos] + [
        ("models", {}, "several models; give one of models/a.onnx, models/image.onnx"),
        ("models/image.onnx", {}, r"takes audio as float32 \(1, 96, 64\)"),
        ("text.onnx", {}, "not a whole, valid"),
        ("cut.tflite", {}, "not a whole, valid"),
        (whole, {}, r"add --set backbone\.rate=HZ$"),
        (good, {"window": 2}, "takes 8,000 samples"),
        (good, {"rate": 0}, "backbone.rate must be"),
        (good, {"window": float("nan")}, "backbone.window must be"),
        (good, {"output": "other"}, "has no 'other'.*one of embedding"),
    ]
    for source, options, message in cases:
        with pytest.raises(MilsedError, match=message) as raised:
            open_backbone(source, **options)
        assert "\n" not in str(raised.value)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(MilsedError, match="needs the tflite extra"):
        open_backbone(whole)


def test_a_model_is_fetched_by_name(optional):
    """The smallest ONNX model at hand is one for text, so it is fetched and then refused."""
    name = "Xenova/all-MiniLM-L6-v2"
    try:
        place = locate(f"{name}/onnx/model_quantized.onnx")
    except MilsedError as error:
        optional(str(error))
    assert onnx.load(place.model).graph.input[0].name == "input_ids"
    with pytest.raises(MilsedError, match="takes input_ids as int64"):
        open_backbone(f"hf:{name}/onnx/model_quantized.onnx")


@pytest.mark.parametrize("samples", [100, 8000, 8001, 2000 * 19 + 8000, 2000 * 15 + 8000, 100_123])
def test_the_cache_holds_every_window_of_a_recording(tmp_path, rng, samples):
    audio, path = 0.1 * rng.standard_normal(samples, np.float32), str(tmp_path / "a.wav")
    soundfile.write(path, audio, 8000, "FLOAT")
    cache = EmbeddingCache(open_backbone(onnx_backbone(tmp_path / "m.onnx")), 0.25, tmp_path)
    found = cache.embeddings([path])[0][path]
    starts = np.arange(0, max(0, samples - 8001) + 2000, 2000)
    windows = np.stack([np.pad(audio, (0, 16000))[at : at + 8000] for at in starts])
    np.testing.assert_allclose(found.starts, starts / 8000)
    np.testing.assert_allclose(found.stored.read(), expected(windows), atol=5e-3)
    assert found.stored.seconds == samples / 8000


def test_the_cache_embeds_only_what_is_new_changed_or_damaged(tmp_path, rng, monkeypatch):
    paths = [str(tmp_path / f"{name}.wav") for name in "abc"]
    for path in paths:
        soundfile.write(path, 0.1 * rng.standard_normal((16000, 2)), 16000)
    backbone, calls = open_backbone(onnx_backbone(tmp_path / "m.onnx")), []
    monkeypatch.setattr(backbone, "embed", lambda w: calls.append(1) or Backbone.embed(backbone, w))

    def embedded(**options):
        calls.clear()
        cache = EmbeddingCache(backbone, 0.5, tmp_path / "cache", **options)
        found, failures = cache.embeddings([*paths, "missing.wav"])
        assert (list(found), list(failures)) == (paths, ["missing.wav"])
        return len(calls)

    assert [embedded(), embedded()] == [3, 0]
    min((tmp_path / "cache").glob("*/*.f16")).write_bytes(bytes(2 * SIZE))
    assert embedded() == 1
    soundfile.write(paths[0], np.zeros((800, 2)), 8000)
    assert [embedded(), embedded(channel=2)] == [1, 3]
    for index in (tmp_path / "cache").glob("*/*.index"):
        os.utime(index, (0, 0))
    evict(tmp_path / "cache", 0)
    assert not list((tmp_path / "cache").glob("*/*"))
