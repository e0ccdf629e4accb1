"""Trains the small U-Net from random weights."""

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import click
import torch
from torch import Tensor

from garden_perception.segmentation.training.export import export_unet
from garden_perception.segmentation.training.network import UNet, compute_loss
from garden_perception.segmentation.training.scene_pools import create_loader
from garden_perception.segmentation.training.scenes import SceneGenerator

SCENE_PX = 128
MAX_BATCHES = 10**7
ADAM_RATE, MUON_RATE = 4e-3, 0.01
MOMENTUM = 0.92
WEIGHT_DECAY = 0.03


def generate_batches(
    scenes: SceneGenerator, size: int, workers: int, device: str
) -> Iterator[list[Tensor]]:
    """Yield [images, masks]. Generation is the bottleneck, so each batch is reused, reoriented."""
    history: deque[Tensor] = deque(maxlen=600)
    for batch in create_loader(
        lambda seed: scenes.generate_batch(size, seed), range(MAX_BATCHES), workers
    ):
        history.append(torch.from_numpy(batch).to(device))
        third = len(history) // 3
        reused = history[2 * third].mT, history[third].flip(2), history[0].rot90(1, (2, 3))
        for labelled in history[-1], *reused:
            yield list((labelled / 255).split(3, dim=1))


def train_network(
    training_batches: Iterator[list[Tensor]],
    minutes: float,
    path: Path,
    device: str,
    bfloat16: bool = False,
) -> None:
    network = UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    kernels = [weights for weights in network.parameters() if weights.shape[-2:] == (3, 3)]
    others = [weights for weights in network.parameters() if weights.shape[-2:] != (3, 3)]
    matrices = [_as_matrix(kernel) for kernel in kernels]
    muon = torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, momentum=MOMENTUM)
    adam = torch.optim.Adam(others, fused=True)
    started = time.monotonic()
    for step, (images, masks) in enumerate(training_batches, 1):
        if (progress := (time.monotonic() - started) / (60 * minutes)) >= 1:
            break
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            logits = network(images.contiguous(memory_format=torch.channels_last))
        loss = compute_loss(logits.float(), masks)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        schedule_factor = min(step / 30, 1 - progress)
        for kernel, matrix in zip(kernels, matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for optimiser, rate in (adam, ADAM_RATE), (muon, MUON_RATE):
            optimiser.param_groups[0]["lr"] = rate * schedule_factor
            optimiser.step()
        if step % 2000 == 0:
            click.echo(f"step {step}, {progress:.0%} done", err=True)
            export_unet(network, path)
    export_unet(network, path)


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a channels-last convolution that Muon, which takes only matrices, can update."""
    return kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1)
