"""`garden train`"""

import os
from pathlib import Path
from typing import Any

import click

from garden_core import cli
from garden_core.errors import InputError

PRESET_NAMES = ("general", "large", "quick", "fine_tune", "thesis_a", "thesis_b")
PRICE = cli.FiniteFloatRange(0, 100)


@click.command("train")
@click.option(
    "--preset",
    type=click.Choice(PRESET_NAMES),
    help="Network and PPO settings.  [default: fine_tune with --from, else quick]",
)
@click.option("--bed", metavar="FILE", help="Train on this bed.  [default: random beds]")
@click.option("--from", "initial_model", metavar="MODEL", help="Start from `ppo` or an .onnx file.")
@click.option(
    "--out",
    type=cli.DIRECTORY_TYPE,
    default="runs/train",
    show_default=True,
    help="The run's directory. A run that was stopped there is resumed.",
)
@click.option(
    "--weather",
    "weather_files",
    type=cli.FILE_TYPE,
    multiple=True,
    help="A station's daily weather, for half of the seasons in real soils.",
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    help="Training steps: plant-days, or bed-days for thesis presets.",
)
@click.option(
    "--learning-rate", type=cli.FiniteFloatRange(1e-6, 0.1), help="The initial learning rate."
)
@click.option(
    "--water-price", type=PRICE, help="The cost of a standard dose, in days of a plant's score."
)
@click.option("--cut-price", type=PRICE, help="The cost of a cut, in days of a plant's score.")
@click.option("--memory/--no-memory", "use_lstm", default=True, help="With or without the LSTM.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    help="The number of processes.  [default: all cores but one]",
)
@click.option("--ray", metavar="ADDRESS", help="Run the episodes on this running Ray cluster.")
@click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    help="The torch device.  [default: cuda if present]",
)
@cli.seed_option
@cli.json_option
def command(
    preset: str | None,
    bed: str | None,
    initial_model: str | None,
    out: Path,
    weather_files: tuple[Path, ...],
    workers: int | None,
    ray: str | None,
    device: str | None,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Train a policy with PPO, and export it for `--policy OUT/policy.onnx`."""
    try:
        import onnxscript  # noqa: F401
        import torch
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise InputError(
            f"training needs {error.name}: in the clone, pip install -e '.[train]'"
        ) from None
    from filelock import FileLock, Timeout

    from garden_core.bed import load_bed
    from garden_policy.executors import create_executor
    from garden_policy.onnx_model import load_model
    from garden_policy.training.settings import load_preset
    from garden_policy.training.trainer import Trainer

    preset = preset or ("fine_tune" if initial_model else "quick")
    config = load_preset(preset, **overrides)
    bed = bed or (preset if config.observation == "thesis" else None)
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no CUDA device")
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    cores = len(os.sched_getaffinity(0))
    workers = min(workers or max(cores - 1, 1), config.tasks)
    torch.set_num_threads(max(cores - workers, 1) if config.overlap else 1)
    loaded_bed = load_bed(bed) if bed else None
    model = load_model(initial_model) if initial_model else None

    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{out}: another training is running there") from None
    with lock:
        trainer = Trainer(out, config, loaded_bed, model, device, weather_files)
        with (
            create_executor(workers, ray, processes=config.overlap or workers > 1) as pool,
            SummaryWriter(str(out), purge_step=trainer.steps + 1) as summary_writer,
            cli.create_progress_bar(
                config.steps, "step", f"{preset} on {device}", trainer.steps
            ) as bar,
        ):
            bar.unit_scale = True
            for metrics in trainer.run(pool):
                for name, value in metrics.items():
                    summary_writer.add_scalar(name, value, trainer.steps)
                scores = {name: value for name, value in metrics.items() if name.endswith("_sum")}
                bar.set_postfix(scores, refresh=False)
                bar.update(min(trainer.steps, config.steps) - bar.n)
        path = trainer.export_model()
    if as_json:
        cli.print_json({"model": path, "steps": trainer.steps, "device": device})
    else:
        click.echo(f"Wrote {path}. Score it with: garden evaluate --policy {path}")
