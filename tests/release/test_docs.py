"""Run the commands and Python calls in README.md and docs/, with tiny models and data."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
import tyro
from PIL import Image

from styleflow.models.flux2 import family as klein
from tests.release.workspace import run_command
from tests.support.paths import EXAMPLES_DIRECTORY, REPOSITORY_ROOT, SEED_PATH
from tests.support.shop import create_shop_rows, write_shop
from tests.support.synthetic_data import read_table, write_table

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
PACKAGES = ("styleflow", "trainer", "evaluation")
FLUX_ADAPTER = "adapters/tiny-flux.safetensors"
# A placeholder in the docs -> the file that replaces it in the workspace.
PLACEHOLDERS = {
    "DATA": "data/pairs.csv",
    "pairs.csv": "data/pairs.csv",
    "products.csv": "data/products.csv",
    "FLUX": "flux",
    "black-forest-labs/FLUX.1-dev": "flux",
    "mini": "adapters/tiny-mini.safetensors",
    "run/styleflow.safetensors": FLUX_ADAPTER,
    "generation.db": "study/instructions.db",
    "DIRECTORY": "scores",
    "mgcm": "scores",
    "RUN": "runs/flux",
}
MODEL_FREE_COMMANDS = (
    "board",
    "match",
    "score",
    "recommend",
    "cutout",
    "recolour",
    "compare",
    "study",
)
# These need several GPUs, a VLM server or an external dataset, or do not end within seconds.
PARSE_ONLY = re.compile(
    r"accelerate launch|--base-url|Mango|HM-|datathon|styleflow gaps|trainer score|"
    r"evaluation (speed|baseline|study (instruc|genera))"
)


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def find_commands():
    """Map each documented command line to its package and arguments."""
    commands = {}
    for page in PAGES:
        script = "".join(read_code_blocks(page, "sh")).replace("\\\n", "")
        for line in re.split(r"\n|&&", script):
            words = shlex.split(line, comments=True)
            module_argv = words[words.index("-m") + 1 :] if "-m" in words else [None]
            if module_argv[0] in PACKAGES:
                commands[shlex.join(words)] = module_argv
    return commands


COMMANDS = find_commands()


@pytest.fixture
def docs_workspace(workspace):
    """Add the input files that the examples name."""
    Image.open("inputs/top.png").save("top.jpg")
    shutil.copy(EXAMPLES_DIRECTORY / "picks" / "jeans.png", "jeans.png")
    shutil.copy("inputs/top.png", "coat.png")
    shutil.copytree(EXAMPLES_DIRECTORY / "picks", "wardrobe")
    shutil.copy(SEED_PATH, "wardrobe")
    for name in ("tops", "products"):
        Path(name).mkdir()
        shutil.copy("inputs/green-top.png", name)
    write_shop(Path("."), create_shop_rows(Path("."), ("shirt", "skirt")))
    Path("pieces.csv").write_text("name,price,image,look\nShirt,£5,top.jpg,1\n", encoding="utf-8")
    shutil.copytree("explore", "grid", ignore=shutil.ignore_patterns("manifest.csv"))
    shutil.copy(next(Path("grid").glob("top_*.png")), "grid/CELL.png")
    shutil.copytree("scores", "other-scores")
    torch.save({"weight": torch.zeros(1)}, "alexnet.pth")
    products = []
    for outfit, row in enumerate(read_table(Path("data/pairs.csv"))[:4]):
        products.append({"outfit": outfit, "image": row["seed"], "category": "dress"})
        category = "shoes" if outfit % 2 else "boots"
        products.append({"outfit": outfit, "image": row["target"], "category": category})
    write_table(Path("data/products.csv"), products)
    return workspace


def get_test_flags(package, arguments):
    """Flags that make a command quick and offline, for those that it does not set itself."""
    if "--resume" in arguments or arguments[0] in MODEL_FREE_COMMANDS:
        return {}
    if arguments[0] == "distill":
        return {"--steps": "1", "--batch-size": "1"}
    if arguments[0] == "enrich":
        return {"--no-vlm": ""}
    if package == "trainer":
        return {
            "--model": "flux",
            "--steps": "1",
            "--batch-size": "2",
            "--resolution": "80",
            "--aspects": "0.67",
            "--precision": "fp32",
            "--preview-every": "0",
        }
    flags = {"--model": "flux", "--adapter": FLUX_ADAPTER, "--steps": "2"}
    if "klein" in arguments or arguments[0] == "finish":
        flags = {}
    if arguments[0] == "again":
        del flags["--steps"]
    if package == "evaluation":
        flags |= {"--levels": "low", "--extras": "", "--metrics": "catalog", "--siglip": "siglip"}
    return flags


@pytest.fixture
def klein_aliases(klein_directory, klein_base_directory, monkeypatch):
    """Resolve klein's names to the tiny models, and shrink the default output size."""
    monkeypatch.setitem(klein.HUB_IDS, "klein", str(klein_directory))
    monkeypatch.setitem(klein.HUB_IDS, "klein-base", str(klein_base_directory))
    small_config = klein.DEFAULT_CONFIG.model_copy(update={"sizes": ((64, 96),)})
    monkeypatch.setattr(klein, "DEFAULT_CONFIG", small_config)


@pytest.mark.parametrize("line", [line for line in COMMANDS if not PARSE_ONLY.search(line)])
def test_command_runs(docs_workspace, klein_aliases, line, capsys):
    package, *arguments = [PLACEHOLDERS.get(word, word) for word in COMMANDS[line]]
    for flag, value in get_test_flags(package, arguments).items():
        if flag not in arguments:
            arguments += [flag, *value.split()]
    if arguments[0] == "distill":  # the workspace's run is unfinished
        run_command(package, "data/pairs.csv", "-o", "runs/flux", "--resume")
    if "-o" not in arguments:
        run_command(package, *arguments)
        assert capsys.readouterr().out
        return

    output_index = arguments.index("-o") + 1
    if "--resume" in arguments:
        arguments[output_index] = "runs/flux"
        expected_pattern = "runs/flux/styleflow.safetensors"
    else:
        arguments[output_index] = f"output-{arguments[output_index]}"
        expected_pattern = "output-*"
    run_command(package, *arguments)
    assert list(docs_workspace.glob(expected_pattern))


class ParsingFinished(Exception):
    pass


@pytest.mark.parametrize("line", [line for line in COMMANDS if PARSE_ONLY.search(line)])
def test_command_parses(line, monkeypatch):
    parse = tyro.cli

    def parse_and_stop(*args, **kwargs):
        parse(*args, **kwargs)
        raise ParsingFinished

    monkeypatch.setattr(tyro, "cli", parse_and_stop)
    with pytest.raises(ParsingFinished):
        run_command(*COMMANDS[line])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if read_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(docs_workspace, klein_aliases, page):
    source = "".join(read_code_blocks(page, "python"))
    source = source.replace('load("mini")', f'load("flux", "{FLUX_ADAPTER}")')
    output_names = re.findall(r'\.save(?:_file)?\(.*"([\w.]+)"\)', source)
    for name in output_names:
        Path(name).unlink(missing_ok=True)
    exec(compile(source, page.name, "exec"), {})
    assert [name for name in output_names if not Path(name).is_file()] == []


def test_every_package_has_documented_commands():
    assert {argv[0] for argv in COMMANDS.values()} == set(PACKAGES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_referenced_scripts_files_and_headings_exist(page):
    text = page.read_text(encoding="utf-8")
    for name in re.findall(r"-m scripts\.(\w+)", text):
        assert (REPOSITORY_ROOT / "scripts" / f"{name}.py").is_file()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target_path = page.parent / target if target else page
        assert target_path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target_path.read_text(encoding="utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
            assert anchor in slugs
