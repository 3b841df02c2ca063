"""Which rank a loader takes itself for, and its share of the host, under torch.distributed."""

import gc
import json
import os

import feedline
import pytest
import torch
from helpers import flat, python_command, run
from lightning.fabric.strategies.model_parallel import _setup_device_mesh
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.testing._internal.distributed.fake_pg import FakeStore

PIPELINE = feedline.range(24).partition().batch(2)


@pytest.fixture(params=[0, 3, 6])
def rank(request):
    """One of eight ranks. PyTorch's fake backend stands in for the others."""
    gc.collect()  # the meshes of earlier tests
    distributed.init_process_group("fake", store=FakeStore(), rank=request.param, world_size=8)
    yield request.param
    distributed.destroy_process_group()


def share(**options):
    return flat(PIPELINE.loader("index", **options))


def every(step, start):
    return list(range(start, 24, step))


def test_tensor_parallel_peers_get_the_same_batches(rank):
    assert share() == every(8, rank)
    mesh = init_device_mesh("cpu", (4, 2), mesh_dim_names=("dp", "tp"))
    for group in (mesh, mesh["dp"], mesh.get_group("dp")):
        assert share(group=group) == every(4, rank // 2)
    assert share(group=distributed.group.WORLD) == every(8, rank)
    with pytest.raises(feedline.UsageError, match=r"'mesh_tp' seems.*group="):
        share()
    with pytest.raises(feedline.UsageError, match="only tp"):
        share(group=mesh["tp"])


def test_a_mesh_may_divide_the_data_along_several_dimensions(rank):
    sharded = init_device_mesh("cpu", (2, 4), mesh_dim_names=("dp_replicate", "dp_shard"))
    assert share() == share(group=sharded) == every(8, rank)
    mesh = init_device_mesh("cpu", (2, 2, 2), mesh_dim_names=("pp", "dp_replicate", "dp_shard"))
    assert share(group=mesh) == every(4, rank % 4)


def test_a_model_that_spans_all_ranks_gets_all_the_data(rank):
    mesh = init_device_mesh("cpu", (8,), mesh_dim_names=("tp",))
    assert share(group=mesh) == every(1, 0)
    with pytest.raises(feedline.UsageError, match="'tp' seems"):
        share()


def test_a_mesh_whose_names_say_nothing_is_refused(rank):
    for names in (None, ("x", "y")):
        with pytest.raises(feedline.UsageError, match="data or the model"):
            share(group=init_device_mesh("cpu", (4, 2), mesh_dim_names=names))


@pytest.mark.parametrize("peers", [1, 4, 8])
def test_lightnings_data_parallel_rank_is_the_default(rank, peers):
    _setup_device_mesh(8 // peers, peers, 8, torch.device("cpu"))
    assert share() == every(8 // peers, rank // peers)


def test_spawned_ranks_share_the_hosts_cores(tmp_path):
    """No launcher's variables are set. A world of 1 divides no data, but still shares the host."""
    script = f"""
        import json, torch

        def main(rank):
            meeting = "file://{tmp_path}/meeting"
            torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
            loaders = [feedline.range(8).partition().loader(world=world) for world in (None, 1)]
            reports = [loader.report() for loader in loaders]
            print(json.dumps([[it.rank, it.stages[0].workers] for it in reports]) + "\\n", end="")
            torch.distributed.barrier()

        torch.multiprocessing.start_processes(main, nprocs=2, start_method="fork")
    """
    output = run(*python_command(script), env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    half = max(feedline.range(8).loader().report().stages[0].workers // 2, 1)
    assert sorted(map(json.loads, output.splitlines())) == [[[n, half], [0, half]] for n in (0, 1)]
