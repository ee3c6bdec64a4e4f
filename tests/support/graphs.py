"""ComfyUI graphs whose intermediate tensors a test can read."""

import uuid

import safetensors.torch

from benchmarks.graphs import ADAPTER_NAME, GraphBuilder
from styleflow.images.tensors import tensor_to_images

SEED_NAME = "examples/seeds/striped-top.png"
OTHER_SEED_NAME = "examples/seeds/rust-sweater.png"
KLEIN_ADAPTER_NAME = "klein adapter.safetensors"


def compute_relative_error(reference, other):
    return float((reference - other).norm() / reference.norm())


class ProbeGraph(GraphBuilder):
    def patch_model(self, class_type, **inputs):
        self.model = self.add_node(class_type, model=self.model, **inputs)[0]
        return self

    def load_klein(self, klein_directory):
        inputs = {"unet_name": "klein.safetensors", "weight_dtype": "default"}
        self.model = self.add_node("UNETLoader", **inputs)[0]
        outputs = self.add_node("LoadRandomKleinEncoders", directory=str(klein_directory))
        self.clip, self.vae, _ = outputs
        return self

    def add_text_to_image(self):
        """Sample with stock nodes only, and no seed."""
        text = self.add_node("CLIPTextEncode", clip=self.clip, text="jeans")[0]
        return self.add_empty_latent().add_ksampler(text, text)

    def add_stock_adapter_sampling(self, seed_name, size, strength=1):
        """Sample with the adapter, through stock nodes only."""
        self.load_lora(ADAPTER_NAME, strength)
        text = self.add_stock_conditioning("Generate an image of jeans", size, 512, seed_name)
        return self.add_ksampler(text, text)

    def add_empty_latent(self, batch_size=1, width=64):
        inputs = {"width": width, "height": 96, "batch_size": batch_size}
        self.latent = self.add_node("EmptySD3LatentImage", **inputs)[0]
        return self

    def load_seed_batch(self):
        """Return the link to a batch of SEED_NAME and OTHER_SEED_NAME."""
        first, second = self.load_garment(SEED_NAME)[0], self.load_garment(OTHER_SEED_NAME)[0]
        return self.add_node("ImageBatch", image1=first, image2=second)[0]

    def load_mask(self, image_name):
        image = self.load_garment(image_name)[0]
        return self.add_node("ImageToMask", image=image, channel="red")[0]

    def compute_tensor(self, link=None):
        """Run the graph and return the tensor at `link`; by default, the latest latent."""
        path = self.server.base_directory / f"{uuid.uuid4().hex}.safetensors"
        self.add_node("SaveTensor", value=link or self.latent, path=str(path))
        self.execution = self.server.run_graph(self)
        return safetensors.torch.load(path.read_bytes())["value"]

    def compute_images(self, link=None):
        """Run the graph and return the PIL images at `link`; by default, the decoded latent."""
        return tensor_to_images(self.compute_tensor(link or self.decode_latent()))
