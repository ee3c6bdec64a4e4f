"""Send a node's results to the frontend extension, with images that ComfyUI's /view can serve."""

from collections.abc import Callable
from pathlib import Path

import folder_paths
from comfy_api.latest import io
from PIL import Image
from server import PromptServer

from ...styleflow.images.output import save_image

FileReference = dict[str, str]  # the query parameters of /view
_THUMBNAIL_SIZE = (288, 384)


def send_view(node: type[io.ComfyNode], **view: object) -> None:
    """Replace what the running node displays. It needs the hidden input `unique_id`."""
    server = PromptServer.instance
    # Node ids repeat between the frontend's tabs, so the message also names the workflow.
    [(_, _, _, extra_data, *_)] = server.prompt_queue.currently_running.values()
    workflow = (extra_data.get("extra_pnginfo") or {}).get("workflow") or {}
    message = {"workflow_id": workflow.get("id"), "node_id": node.hidden.unique_id, "view": view}
    if server.client_id:  # without one, the message would go to every client
        server.send_sync("styleflow.view", message, server.client_id)


def get_output_reference(path: Path) -> FileReference:
    subfolder = path.parent.relative_to(folder_paths.get_output_directory()).as_posix()
    return {"filename": path.name, "subfolder": subfolder, "type": "output"}


def save_thumbnail(key: str, load_image: Callable[[], Image.Image]) -> FileReference:
    """`key` identifies the image's content. ComfyUI empties its temp directory at each start."""
    path = Path(folder_paths.get_temp_directory()) / "styleflow" / f"{key}.webp"
    if not path.exists():
        image = load_image()
        image.thumbnail(_THUMBNAIL_SIZE)
        save_image(image, path)
    return {"filename": path.name, "subfolder": "styleflow", "type": "temp"}
