"""Static checks of the source. Imports inside functions and TYPE_CHECKING blocks count too."""

import ast
import graphlib
import importlib.util
import sys

import pytest

from tests.support.paths import REPOSITORY_ROOT

PACKAGES = {"styleflow", "nodes", "trainer", "evaluation", "benchmarks"}
COMFYUI_MODULES = set(
    "comfy comfy_api comfy_execution folder_paths latent_preview node_helpers server".split()
)
# ComfyUI's requirements.txt installs these, directly or as dependencies of torch and transformers.
COMFYUI_REQUIREMENTS = set(
    "PIL charset_normalizer einops filelock huggingface_hub numpy psutil pydantic safetensors "
    "scipy tokenizers torch tqdm transformers".split()
)
OPTIONAL_IMPORTS = {"pillow_heif", "python_calamine"}
# The packages and modules of `styleflow`, lowest first. Each imports only those before it.
LAYERS = (
    "errors batching examples config storage text images metadata html_pages runtime adapter "
    "models sampling data cutout scoring catalog board tasks generator pipeline cli __main__"
).split()


@pytest.fixture(scope="module")
def syntax_trees():
    """Map each module name, with any `.__init__` suffix, to its syntax tree."""
    paths = [path for package in PACKAGES for path in (REPOSITORY_ROOT / package).rglob("*.py")]
    return {
        ".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts): ast.parse(
            path.read_bytes()
        )
        for path in paths
    }


@pytest.fixture(scope="module")
def import_graph(syntax_trees):
    """Map each of the project's modules to the names of the modules that it imports."""
    modules = {name.removesuffix(".__init__") for name in syntax_trees}
    return {
        name.removesuffix(".__init__"): set(find_imports(tree, name.rpartition(".")[0], modules))
        for name, tree in syntax_trees.items()
    }


def find_imports(tree, package, project_modules):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            # ComfyUI loads the repository as a package, so `nodes` can import `..styleflow`.
            relative_name = "." * node.level + (node.module or "")
            module = importlib.util.resolve_name(relative_name, f"repository.{package}")
            module = module.removeprefix("repository.")
            for alias in node.names:
                submodule = f"{module}.{alias.name}"
                yield submodule if submodule in project_modules else module


def get_top_level_names(modules):
    return {module.partition(".")[0] for module in modules}


def test_import_graph_has_no_cycle(import_graph):
    assert "styleflow.pipeline" in import_graph["styleflow"]  # a lazy import is an edge
    graphlib.TopologicalSorter(import_graph).prepare()  # raises CycleError, which lists the cycle


def test_no_import_points_to_a_higher_layer(import_graph):
    def get_layer_index(module):
        return LAYERS.index(module.split(".")[1])

    upward_imports = [
        (module, imported)
        for module, imports in import_graph.items()
        for imported in imports
        if module.startswith("styleflow.") and imported.startswith("styleflow.")
        if get_layer_index(imported) > get_layer_index(module)
    ]
    assert upward_imports == []


def test_packages_import_no_other_package_than_styleflow(import_graph):
    for module, imports in import_graph.items():
        allowed = {"styleflow", module.partition(".")[0]}
        assert get_top_level_names(imports) & (PACKAGES | {"scripts", "tests"}) <= allowed, module


def test_nodes_import_only_packages_that_comfyui_installs(import_graph):
    pending, reachable = ["nodes.extension", "styleflow.data.columns"], set()
    while pending:
        module = pending.pop()
        reachable.add(module)
        pending += import_graph.get(module, set()) - reachable
    assert "styleflow.models.siglip" in reachable
    third_party = get_top_level_names(reachable) - PACKAGES - sys.stdlib_module_names
    assert third_party - COMFYUI_MODULES - COMFYUI_REQUIREMENTS == OPTIONAL_IMPORTS


def test_node_pack_has_no_path_edit_unpickling_eval_or_forward_patch(syntax_trees):
    trees = {"__init__": ast.parse((REPOSITORY_ROOT / "__init__.py").read_bytes())}
    trees |= {
        name: tree for name, tree in syntax_trees.items() if name.startswith(("nodes", "styleflow"))
    }
    for name, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute):
                assert ast.unparse(node) not in ("sys.path", "torch.load"), name
                assert not node.attr.startswith("forward"), name
            elif isinstance(node, ast.Name):
                assert node.id not in ("eval", "exec"), name
            elif isinstance(node, ast.Constant):
                assert not str(node.value).endswith((".forward", "forward_orig")), name


def test_comfy_cli_finds_no_requirement_to_install():
    """Without this file, it would install the dependencies in pyproject.toml."""
    lines = (REPOSITORY_ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    assert all(line.startswith("#") for line in lines)
