"""The manual's links, option names and Python examples against the code."""

import re
from pathlib import Path

import click
import pytest

from garden_bringup.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def read_prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_relative_links_resolve():
    broken_links = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", read_prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in get_anchors(target)):
                broken_links.append(f"{page.name}: {path}#{anchor}")
    assert broken_links == []


def test_commands_have_the_documented_options():
    context = click.Context(main)
    unknown_options = []
    for page in PAGES:
        for line in re.findall(r"(?:^ *|`)garden ([a-z][^`#\n]*)", page.read_text(), re.MULTILINE):
            command, words = main, line.split()
            while isinstance(command, click.Group) and words:
                command = command.get_command(context, words.pop(0))
            parameters = command.params if command else []
            names = {name for p in parameters for name in p.opts + p.secondary_opts}
            options = {word for word in words if word.startswith("--")}
            unknown_options += [f"{page.name}: {line}: {option}" for option in options - names]
    assert unknown_options == []


@pytest.mark.parametrize("name", ["api", "irrigation", "model", "policy", "tables"])
def test_python_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("radii.csv").write_text("species,day,radius_cm\nkale,20,6.5\n")
    text = (ROOT / "docs" / f"{name}.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out
