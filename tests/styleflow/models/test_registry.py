import json

import pytest

from styleflow import StyleFlow, StyleFlowError


def test_wrong_or_missing_base_is_rejected_before_weights_are_read(
    flux_directory, adapter_path, directory
):
    config = json.loads((flux_directory / "transformer" / "config.json").read_bytes())
    config["in_channels"] = 384
    (directory / "transformer").mkdir()
    (directory / "transformer" / "config.json").write_text(json.dumps(config), encoding="utf-8")
    for model, adapter, cause in [
        (directory, adapter_path, "Fill, Depth"),
        ("mini", adapter_path, "adapter for FLUX"),
        (flux_directory, None, "needs an adapter"),
        (directory / "missing", adapter_path, "no such file or directory"),
    ]:
        with pytest.raises(StyleFlowError, match=cause):
            StyleFlow.load(model, adapter)
