"""ComfyUI's entry point."""

WEB_DIRECTORY = "nodes/web"


def comfy_entrypoint() -> object:
    # Imported late: pytest also imports this file, without ComfyUI's packages.
    from .nodes.extension import StyleFlowExtension

    return StyleFlowExtension()
