"""`garden perceive`"""

from pathlib import Path

import click

from garden_core.cli import (
    DIRECTORY_TYPE,
    FILE_TYPE,
    create_progress_bar,
    force_option,
    json_option,
    print_json,
    print_progress_message,
    print_table,
)
from garden_core.errors import InputError

PRINTED_COLUMNS = ("plant", "day", "radius_cm", "radius_sd_cm", "visible_share", "stage", "flags")


@click.command("perceive")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...", type=Path)
@click.option("--bed", metavar="FILE", help="A bed file or example bed, to measure each plant.")
@click.option(
    "--masks", type=DIRECTORY_TYPE, help="Write <stem>.png here: 255 for plant, 0 for the rest."
)
@click.option(
    "--overlays", type=DIRECTORY_TYPE, help="Write <stem>.jpg here, showing what was found."
)
@click.option(
    "--out", "--csv", "table", type=FILE_TYPE, help="Write the measurements as CSV or XLSX."
)
@click.option(
    "--every",
    type=click.IntRange(1, 365),
    metavar="DAYS",
    help="Ignore dates: sort the photos by name, this many days apart from day 0.",
)
@click.option(
    "--labelled",
    type=DIRECTORY_TYPE,
    help="Refine the segmenter on this directory's images/ and masks/.",
)
@click.option(
    "--model-directory",
    type=DIRECTORY_TYPE,
    help="Read DINOv2-small's model.safetensors from here, not from the model hub.",
)
@force_option
@json_option
def command(
    images: tuple[Path, ...],
    bed: str | None,
    masks: Path | None,
    overlays: Path | None,
    table: Path | None,
    every: int | None,
    labelled: Path | None,
    model_directory: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Find the plants in photos, and measure them.

    Each IMAGE is a JPEG or PNG file, or a directory of them. With --bed, each plant is followed
    from photo to photo, and the table is one that `garden calibrate` reads. If the bed has a
    camera on the gantry, each IMAGE is a directory with one scan, whose photos are named by the
    gantry's x and y in mm, as 200.350.jpg.
    """
    from garden_core.bed import load_bed
    from garden_core.tables import check_table_name, write_table
    from garden_perception.camera.photos import find_photos
    from garden_perception.camera.scan_files import find_scans
    from garden_perception.offline.measurement import ImageSequenceProcessor, OutputPaths
    from garden_perception.offline.timestamps import assign_days
    from garden_perception.segmentation.segmenter import Segmenter
    from garden_runtime.allocator import limit_retained_memory

    limit_retained_memory()
    bed_config = None if bed is None else load_bed(bed)
    photos = find_scans(images) if bed_config and bed_config.gantry_camera else find_photos(images)
    outputs = OutputPaths(masks, overlays, table)
    if bed_config and bed_config.camera:
        labelled = labelled or bed_config.camera.labelled_photos
        model_directory = model_directory or bed_config.camera.model_directory
    outputs.check_collisions(
        photos, [*(labelled.glob("*/*") if labelled else ()), Path(bed or "")], force
    )
    if table:
        check_table_name(table)
    dated_images = assign_days(photos, bed_config, every)
    segmenter = Segmenter(labelled_directory=labelled, model_directory=model_directory)
    with create_progress_bar(len(dated_images), "photo") as bar:
        processor = ImageSequenceProcessor(bed_config, segmenter, outputs, print_progress_message)
        for image in dated_images:
            processor.process_image(image)
            bar.update()
    if not processor.photos:
        raise InputError("none of the photos could be read")
    if bed_config and not processor.plants and (table or not (masks or overlays)):
        raise InputError("no plant could be measured in any photo")
    if any(row["day"] is None for row in processor.plants):
        advice = "Name them like day_12.jpg or 2026-05-31.jpg, or give --every."
        click.echo(f"Photos with no date were measured on their own. {advice}", err=True)
    if table:
        write_table(table, processor.plants if bed_config else processor.photos, overwrite=force)
    if as_json:
        print_json(
            {"photos": processor.photos, "plants": processor.plants, "skipped": processor.skipped}
        )
    elif processor.plants:
        latest = [row for row in processor.plants if row["photo"] == processor.plants[-1]["photo"]]
        print_table([{key: row[key] for key in PRINTED_COLUMNS} for row in latest])
    else:
        print_table(processor.photos)
