"""`python -m garden_perception.segmentation.training {decoder,small} GROWINGSOY SOIL MODEL`"""

from collections.abc import Callable
from pathlib import Path

import click
import cv2
import torch
from safetensors.torch import load_file

from garden_core.cli import FILE_TYPE
from garden_perception.segmentation.pretrained import BACKBONE_PATH, TILE_PX, get_weights_path
from garden_perception.segmentation.training import small_network
from garden_perception.segmentation.training.decoder import train_decoder
from garden_perception.segmentation.training.export import export_backbone, export_decoder
from garden_perception.segmentation.training.scene_pools import create_scene_generator

_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


def _check_new_file(_: click.Context, __: click.Parameter, path: Path) -> Path:
    if path.exists():
        raise click.BadParameter(f"{path} already exists")
    return path


def _add_arguments(command: Callable[..., None]) -> Callable[..., None]:
    command = click.argument("model", type=FILE_TYPE, callback=_check_new_file)(command)
    command = click.argument("soil_photos", type=_DIRECTORY)(command)
    return click.argument("growingsoy", type=_DIRECTORY)(command)


@click.group()
def main() -> None:
    """Train a plant/soil network."""
    torch.manual_seed(0)
    cv2.setNumThreads(0)


@main.command("decoder")
@_add_arguments
@click.option("--canopies", default=520, show_default=True, help="How many to generate.")
@click.option(
    "--batches", default=70, show_default=True, help="Each has 15 scenes and takes 30 MB."
)
@click.option("--steps", default=4000, show_default=True, help="Gradient steps of each stage.")
def run_decoder_training(
    growingsoy: Path, soil_photos: Path, model: Path, canopies: int, batches: int, steps: int
) -> None:
    """Train the decoder of DINOv2's features. The backbone's graph is written beside MODEL."""
    weights = load_file(get_weights_path(None))
    scenes = create_scene_generator(growingsoy, soil_photos, canopies, TILE_PX, workers=0)
    export_decoder(train_decoder(scenes, weights, batches, steps), model)
    export_backbone(weights, model.with_name(BACKBONE_PATH.name))


@main.command("small")
@_add_arguments
@click.option("--minutes", default=30.0, show_default=True, help="How long to train.")
@click.option("--canopies", default=2400, show_default=True, help="How many to generate.")
@click.option("--batch-size", default=15, show_default=True, help="45 suits a GPU.")
@click.option("--workers", default=1, show_default=True, help="Processes that make scenes.")
@click.option("--bfloat16", is_flag=True, help="Twice as fast on a processor that has it.")
def run_small_network_training(
    growingsoy: Path,
    soil_photos: Path,
    model: Path,
    minutes: float,
    canopies: int,
    batch_size: int,
    workers: int,
    bfloat16: bool,
) -> None:
    """Train the small network, on a GPU if there is one. MODEL is saved as it improves."""
    scenes = create_scene_generator(
        growingsoy, soil_photos, canopies, small_network.SCENE_PX, workers
    )
    device = "cuda" if torch.cuda.is_available() else "cpu"
    batches = small_network.generate_batches(scenes, batch_size, workers, device)
    small_network.train_network(batches, minutes, model, device, bfloat16)


if __name__ == "__main__":
    main()
