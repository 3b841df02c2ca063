"""Finds this process's rank through PyTorch and JAX. The C library reads launchers' variables."""

import gc
import os
import re
import sys
from typing import Any

from . import _native
from ._native import UsageError

USUAL_RANKS_PER_HOST = 8

# Names for the dimensions of a device mesh. Ranks that differ only along a model-parallel dimension
# hold parts of one model, so they need the same batches.
DATA_PARALLEL = re.compile(r"(dp|data)(_\w+)?|[dfh]s?dp|replicate|shard|batch")
MODEL_PARALLEL = re.compile(r"[tpcsm]p|(tensor|pipeline|context|sequence|model)(_\w+)?")


def _torch_distributed() -> Any:
    """torch.distributed, if its process group is initialized."""
    torch = sys.modules.get("torch.distributed")
    return torch if torch and torch.is_available() and torch.is_initialized() else None


def _jax() -> Any:
    jax = sys.modules.get("jax")
    return jax if jax and jax.distributed.is_initialized() else None


def _uses_lightning() -> bool:
    return "lightning" in sys.modules or "lightning_fabric" in sys.modules


def ranks_in(group: Any) -> tuple[int, int]:
    """The rank and the world size in a process group, or along a device mesh's data dimensions."""
    torch = _torch_distributed()
    if torch and hasattr(group, "mesh_dim_names"):
        return _ranks_in_mesh(group, torch.get_world_size())
    if torch and isinstance(group, torch.ProcessGroup):
        return torch.get_rank(group), torch.get_world_size(group)
    raise UsageError(
        f"group is a torch.distributed process group that has this process, or a DeviceMesh, not "
        f"{group!r}"
    )


def _ranks_in_mesh(mesh: Any, processes: int) -> tuple[int, int]:
    names = mesh.mesh_dim_names or ("",) * mesh.ndim
    rank, world, divides_data = 0, 1, False
    for dimension, name in enumerate(names):
        if MODEL_PARALLEL.fullmatch(name):
            continue
        if mesh.ndim > 1 and not DATA_PARALLEL.fullmatch(name):
            raise UsageError(
                f"the mesh's dimension {name or dimension!r} may divide the data or the model; "
                'give the part of the mesh that divides the data, as in group=mesh["dp"]'
            )
        rank = rank * mesh.size(dimension) + mesh.get_local_rank(dimension)
        world, divides_data = world * mesh.size(dimension), True
    if not divides_data and mesh.size() < processes:
        raise UsageError(
            f"the mesh has only {', '.join(names)}, which divide the model; give the whole mesh, "
            "or the part of it that divides the data"
        )
    return rank, world


def default_ranks() -> tuple[int, int]:
    """The rank and the world size. (0, 0) makes the library use the launcher's variables."""
    if torch := _torch_distributed():
        return ranks_in(_default_group(torch))
    if jax := _jax():
        return jax.process_index(), jax.process_count()
    # Lightning runs the script again for each further rank, with a world size but no rank. Until
    # Lightning initializes the process group, each process acts alone, as the first one did.
    if _uses_lightning() and "WORLD_SIZE" in os.environ and "RANK" not in os.environ:
        return 0, 1
    return 0, 0


def _default_group(torch: Any) -> Any:
    """The group whose ranks divide the data. Device meshes and Megatron give their groups
    descriptions, which show whether some ranks divide the model. PyTorch has no public list of its
    groups."""
    groups = {group.group_desc: group for group in list(torch.distributed_c10d._world.pg_map)}
    if _uses_lightning() and "mesh_data_parallel" in groups:
        return groups["mesh_data_parallel"]
    for description, group in groups.items():
        _refuse_model_parallel(description, group.size())
    return torch.group.WORLD


def check_meshes() -> None:
    """Refuses a mesh with a model-parallel dimension that spans all ranks.

    A mesh creates no group for such a dimension, so the mesh object itself must be found. That
    scans all Python objects, so it is done only when a loader opens.
    """
    meshes = sys.modules.get("torch.distributed.device_mesh")
    if meshes and _torch_distributed() and default_ranks()[1] > 1:
        for mesh in gc.get_referrers(meshes.DeviceMesh):
            if type(mesh) is meshes.DeviceMesh:
                for dimension, name in enumerate(mesh.mesh_dim_names or ()):
                    if mesh.size(dimension) == _torch_distributed().get_world_size():
                        _refuse_model_parallel(name, mesh.size(dimension))


def _refuse_model_parallel(name: str, size: int) -> None:
    if size > 1 and MODEL_PARALLEL.fullmatch(name.lower().removeprefix("mesh_")):
        raise UsageError(
            f"the group of ranks named '{name}' seems to hold parts of one model, so its ranks "
            "need the same batches. Give the loader the ranks that divide the data: group= a "
            "DeviceMesh or a process group, or torch.distributed.group.WORLD"
        )


def local_ranks() -> tuple[int, int]:
    """This process's number among the job's processes on its host, and their count. With (0, 0),
    the library asks the launcher, or guesses from the loader's world size."""
    if _native.launched_on_host():
        return 0, 0
    if torch := _torch_distributed():
        gpus = sys.modules["torch"].cuda.device_count()
        count = min(torch.get_world_size(), gpus if gpus > 1 else USUAL_RANKS_PER_HOST)
        return torch.get_rank() % count, count
    if (jax := _jax()) and jax.local_device_count() > 1:
        return 0, 1  # one process drives all of a host's devices
    return 0, 0
