"""`garden doctor`: check the installation and the hardware."""

from pathlib import Path

import click

from garden_core.cli import json_option, print_json

LEVEL_STYLES = (("ok", "green"), ("warning", "yellow"), ("error", "red"))


@click.command()
@click.option("--bed", metavar="FILE", help="Also check this bed's gantry, camera and probes.")
@click.option("--port", type=click.Path(path_type=Path), help="Also check the board on this port.")
@json_option
def command(bed: str | None, port: Path | None, as_json: bool) -> None:
    """Check the installation, ports, camera and probes. Exits 1 if anything is broken."""
    from garden_bringup.system_checks import run_checks
    from garden_core.bed import load_bed

    rows = []
    for subject, result in run_checks(load_bed(bed) if bed else None, port):
        level_name, color = LEVEL_STYLES[result.level]
        rows.append(
            {"subject": subject, "level": level_name, "text": result.text, "advice": result.advice}
        )
        if not as_json:
            click.echo(f"{click.style(f'{level_name:8}', color)} {subject:9} {result.text}")
            if result.advice:
                click.echo(f"{'':18} {result.advice}")
    healthy = all(row["level"] != "error" for row in rows)
    if as_json:
        print_json({"ok": healthy, "findings": rows})
    if not healthy:
        raise SystemExit(1)
