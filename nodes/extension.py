"""Register the nodes with ComfyUI."""

from comfy_api.latest import ComfyExtension, io

from .catalog_match import CatalogMatch
from .cutout import Cutout
from .decode import Decode
from .edit import Edit
from .euler_sampler import EulerSampler
from .explore import Explore
from .goes_with import GoesWith
from .instruction_builder import InstructionBuilder
from .load_garment import LoadGarment
from .loader import Loader
from .outfit import Outfit
from .outfit_board import OutfitBoard
from .recolour import Recolour
from .seed_latent_concat import SeedLatentConcat
from .start_latent import StartLatent


class StyleFlowExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            LoadGarment,
            Loader,
            SeedLatentConcat,
            InstructionBuilder,
            StartLatent,
            EulerSampler,
            Decode,
            Explore,
            Outfit,
            OutfitBoard,
            Cutout,
            Recolour,
            Edit,
            CatalogMatch,
            GoesWith,
        ]
