import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file

from garden_core.errors import InputError
from garden_perception.camera.photos import read_photo
from garden_perception.estimator import Estimator
from garden_perception.segmentation import pretrained
from garden_perception.segmentation.postprocessing import SMALL_NETWORK_THRESHOLDS, Segmentation
from garden_perception.segmentation.segmenter import Segmenter
from garden_sim_ros.render import Renderer

from test.garden_perception.helpers import RADII_M, make_small_bed, render_photo, save_image


def render_labelled_photo(seed):
    return Renderer(make_small_bed(), seed).render_labelled_image(0, RADII_M, RADII_M, np.ones(3))


@pytest.mark.parametrize("is_pretrained", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_segments_red_and_green_leaves_but_not_soil(seed, is_pretrained):
    segmenter = Segmenter(pretrained=is_pretrained)
    rgb, labels = render_labelled_photo(seed)
    predicted = segmenter.segment_image(rgb).logits > 0
    assert min(predicted[labels == plant].mean() for plant in range(3)) > 0.9
    assert segmenter.segment_image(render_photo([0, 0, 0], seed=seed)).leaf_mask.mean() < 0.002


@pytest.mark.parametrize("is_pretrained", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (33, 47)])
def test_accepts_any_image_size(shape, is_pretrained):
    rgb = np.full((*shape, 3), 90, np.uint8)
    assert Segmenter(pretrained=is_pretrained).segment_image(rgb).logits.shape == shape


def test_segments_smooth_brick_red_plant():
    rgb = read_photo(Path(__file__).with_name("red_and_green_on_soil.png"))
    mask = Segmenter().segment_image(rgb).compute_mask_scores() > 0
    assert [half.mean() for half in np.hsplit(mask, 2)] == pytest.approx([0.107] * 2, abs=0.012)


def test_photos_do_not_change_the_segmenter():
    estimator, rgb = Estimator(make_small_bed()), render_photo()
    before = estimator.segmenter.segment_image(rgb).logits
    estimator.update_state(0, rgb, None, [])
    np.testing.assert_array_equal(estimator.segmenter.segment_image(rgb).logits, before)


def test_small_network_is_used_with_an_alert_if_weights_are_unavailable(monkeypatch):
    def fail_download(*_, **__):
        raise FileNotFoundError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail_download)
    pretrained.load_pretrained_network.cache_clear()
    estimator = Estimator(make_small_bed(grown=True), real_bed=True)
    state = estimator.update_state(0, render_photo(), None, [])
    assert [alert.code for alert in estimator.alerts] == ["weights_missing"]
    assert state.radius_m == pytest.approx(RADII_M, abs=0.005)


def test_invalid_model_directory_is_reported(tmp_path):
    with pytest.raises(InputError, match=r"model\.safetensors: cannot be read"):
        Segmenter(model_directory=tmp_path).segment_image(render_photo())
    save_file({"weight": np.zeros(3, np.float32)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"is not the model\.safetensors of facebook/dinov2-small"):
        Segmenter(model_directory=tmp_path).segment_image(render_photo())


def test_labelled_photos_adapt_to_unseen_leaf_colour(tmp_path):
    def render_blue_kale(seed):
        rgb, labels = render_labelled_photo(seed)
        rgb[labels == 0] = rgb[labels == 0].mean(axis=-1, keepdims=True) * [0.8, 0.9, 1.5]
        return rgb, labels

    rgb, labels = render_blue_kale(0)
    save_image(tmp_path / "images/a.png", rgb)
    save_image(tmp_path / "masks/a.png", (labels >= 0).astype(np.uint8))
    rgb, labels = render_blue_kale(1)
    shipped, adapted = (
        Segmenter(labelled_directory=directory).segment_image(rgb).logits
        for directory in (None, tmp_path)
    )
    assert (adapted[labels == 0] > 0).mean() >= 0.9
    assert ((adapted > 0) != (labels >= 0)).sum() < ((shipped > 0) != (labels >= 0)).sum()
    assert (adapted[labels < 0] > 0).mean() < 0.02
    save_image(tmp_path / "masks/a.png", np.where(labels >= 0, 128, 255).astype(np.uint8))
    with pytest.raises(InputError, match="has no black"):
        Segmenter(labelled_directory=tmp_path)
    (tmp_path / "masks/a.png").unlink()
    with pytest.raises(InputError, match=r"a\.png: cannot be read"):
        Segmenter(labelled_directory=tmp_path)


def test_training_exports_model_and_excludes_held_out_videos(tmp_path):
    pytest.importorskip("torch")
    from garden_core.onnx_session import create_onnx_session
    from garden_perception.segmentation.training.scene_pools import create_scene_generator
    from garden_perception.segmentation.training.small_network import (
        generate_batches,
        train_network,
    )

    names = ["20221216-GX010025_frame1.jpg", "20221216-GX010015_frame1.jpg"]
    save_image(tmp_path / names[0], render_photo()[:, :180])
    coco = {
        "images": [
            {"id": n, "file_name": name, "width": 180, "height": 180}
            for n, name in enumerate(names)
        ],
        "annotations": [{"image_id": 0, "segmentation": [[30, 90, 100, 90, 100, 150, 30, 150]]}],
    }
    (tmp_path / "_annotations.coco.json").write_text(json.dumps(coco))
    save_image(tmp_path / "soil/bare.png", render_photo([0, 0, 0]))
    save_image(tmp_path / "soil/planted.png", render_photo())
    scenes = create_scene_generator(tmp_path, tmp_path / "soil", 2, 128, 0)
    assert len(scenes.soil_photos) == 1
    assert len(scenes.photos) == 1 and scenes.photos[0][120, 60, 3] == 255
    training_batches = generate_batches(scenes, 5, 0, "cpu")
    images, masks = next(training_batches)
    assert images.std() > 0.05 and 0 < masks.mean() < 1
    train_network(training_batches, 0.01, tmp_path / "model.onnx", "cpu")
    session = create_onnx_session((tmp_path / "model.onnx").read_bytes())
    [logits] = session.run(None, {"rgb": np.zeros((1, 3, 32, 48), np.float32)})
    assert logits.shape == (1, 1, 32, 48) and np.isfinite(logits).all()


def test_decoder_training_exports_model_that_separates_its_scenes(tmp_path):
    pytest.importorskip("torch")
    from safetensors.torch import load_file

    from garden_core.onnx_session import create_onnx_session
    from garden_perception.segmentation.training.decoder import train_decoder
    from garden_perception.segmentation.training.export import export_decoder

    rgb, labels = Renderer(make_small_bed(), 0, 560).render_labelled_image(
        0, RADII_M, RADII_M, np.ones(3)
    )
    scene = np.dstack([rgb, 255 * (labels >= 0)]).astype(np.uint8)[:, :336].transpose(2, 0, 1)
    scenes = SimpleNamespace(generate_batch=lambda *_: scene[None].copy())
    decoder = train_decoder(scenes, load_file(pretrained.get_weights_path(None)), 1, 3)
    export_decoder(decoder, tmp_path / "decoder.onnx")
    inputs = {
        "rgb": scene[None, :3] / np.float32(255),
        "features": np.zeros((1, 1152, 24, 24), "f"),
    }
    [logits] = create_onnx_session((tmp_path / "decoder.onnx").read_bytes()).run(None, inputs)
    assert ((logits[0, 0] > 0) == (scene[3] > 0)).mean() > 0.95


def test_hysteresis_retains_only_connected_low_confidence_pixels():
    logits = np.array([[8, -0.5, -0.5, -8, 3, 3, -8]], np.float32)
    assert (Segmentation(logits, SMALL_NETWORK_THRESHOLDS).compute_mask_scores() > 0).tolist() == [
        [1, 1, 1, 0, 0, 0, 0]
    ]
