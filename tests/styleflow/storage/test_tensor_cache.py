import pytest
import torch

from styleflow import StyleFlowError
from styleflow.storage.tensor_cache import TensorCache


def test_unwritable_cache_raises_unless_it_has_a_memory_fallback(directory, caplog):
    (directory / "file").touch()
    tensors = {str(index): torch.tensor([index]) for index in range(300)}
    with pytest.raises(StyleFlowError, match="could not be written"):
        TensorCache(directory / "file" / "cache").add(tensors)

    cache = TensorCache(directory / "file" / "cache", memory_fallback=True)
    cache.add(tensors)
    cache.add({"last": torch.tensor([-1])})
    cache.flush()
    assert (cache["299"].item(), cache["last"].item()) == (299, -1)
    assert caplog.text.count("without the cache") == 1
