"""Self-contained HTML pages, rendered with autoescaping."""

import base64
import io
from pathlib import Path

import jinja2
from PIL import Image

from .images.io import load_image
from .images.preprocessing import WHITE, resize_and_pad

_ASSETS_DIRECTORY = Path(__file__).parent / "assets"  # has page.html, the base template


def create_environment(template_directory: Path) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader([template_directory, _ASSETS_DIRECTORY], encoding="utf-8")
    env = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    env.filters["thumbnail_url"] = lambda path: encode_data_url(load_image(path, 192), 192)
    return env


def render_template(template_path: Path, **context: object) -> str:
    return create_environment(template_path.parent).get_template(template_path.name).render(context)


def encode_data_url(image: Image.Image, max_side: int) -> str:
    """Encode as a JPEG data URL, downscaled to `max_side`, on white and without metadata."""
    scale = min(1, max_side / max(image.size))
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    buffer = io.BytesIO()
    resize_and_pad(image, size, WHITE).save(buffer, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
