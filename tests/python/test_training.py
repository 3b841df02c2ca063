"""Training that is broken off must end with the weights of training that is not."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import feedline
import lightning
import pytest
import torch
from feedline._run import start_apart
from helpers import ROOT, lists, make_folder, run
from lightning.pytorch.callbacks import ModelCheckpoint

# The ranks meet through files, and gloo keeps to loopback.
ENVIRONMENT = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
# The ranks are forked, so that PyTorch, with what its optimizers import, is loaded once a run.
TORCHRUN = "import gc, torch._dynamo, torch.distributed.run as run; gc.freeze(); run.main()"
EPOCHS = 30


def torchrun(folder, checkpoint, meeting):
    return [
        sys.executable, "-c", TORCHRUN, "--nproc-per-node=2", "--start-method=fork", "--run-path",
        "--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={meeting}.agents",
        "--local-addr=127.0.0.1", ROOT / "examples" / "train_ddp.py", folder, checkpoint,
        f"--epochs={EPOCHS}", f"--init-method=file://{meeting}.ranks",
    ]  # fmt: skip


def test_ddp_that_is_killed_resumes_to_the_same_weights(tmp_path):
    folder = make_folder(tmp_path / "images", 49, suffix="jpg")
    whole, broken = tmp_path / "whole.pt", tmp_path / "broken.pt"
    unbroken = start_apart(
        lambda: run(*torchrun(folder, whole, tmp_path / "first"), env=ENVIRONMENT)
    )

    command = torchrun(folder, broken, tmp_path / "second")
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as agent:
        ranks = []
        for line in agent.stdout:
            if b"step 10:" in line:
                ranks = Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text().split()
                for rank in ranks:
                    os.kill(int(rank), signal.SIGKILL)
    assert len(ranks) == 2 and 10 <= torch.load(broken)["step"] < EPOCHS * 4
    run(*torchrun(folder, broken, tmp_path / "third"), env=ENVIRONMENT)

    unbroken.result()
    wanted, got = torch.load(whole), torch.load(broken)
    assert got["step"] == wanted["step"] == EPOCHS * 4
    torch.testing.assert_close(got["model"], wanted["model"], rtol=0, atol=0)


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained, self.validated = [], []

    def training_step(self, batch):
        self.trained.append((self.current_epoch, batch["index"].tolist()))
        return ((self.weight - batch["index"]) ** 2).mean()

    def validation_step(self, batch):
        self.validated.append(batch[0].tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1, momentum=0.5)


SIZED = feedline.range(10).shuffle().partition().batch(3)


def fit(folder, checkpoint=None, pipeline=SIZED, limit=None, first_epoch=0, **saving):
    model = Line()
    saver = ModelCheckpoint(folder, "{step}", save_top_k=-1, **saving)
    trainer = lightning.Trainer(
        max_epochs=3,
        limit_train_batches=limit,
        accelerator="cpu",
        logger=False,
        callbacks=[saver],
        enable_progress_bar=False,
    )
    train = pipeline.loader(to="torch")
    train.set_epoch(first_epoch)
    validate = feedline.range(5).batch(2).loader("index", to="torch")
    trainer.fit(model, train, validate, ckpt_path=checkpoint)
    return model


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("saving", "steps"), [({}, [4, 8]), ({"every_n_train_steps": 1}, range(1, 12))]
)
def test_lightning_resumes_from_any_checkpoint(tmp_path, saving, steps):
    whole = fit(tmp_path, **saving)
    assert whole.validated == [[0, 1], [2, 3]] + [[0, 1], [2, 3], [4]] * 3
    assert len({tuple(batch) for _, batch in whole.trained[::4]}) == 3
    for step in steps:
        resumed = fit(tmp_path / "again", tmp_path / f"step={step}.ckpt")
        assert resumed.trained == whole.trained[step:]
        assert resumed.weight == whole.weight


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("endless", [False, True])
def test_lightning_loses_no_batch_that_it_reads_ahead_for_lack_of_a_length(tmp_path, endless):
    source = feedline.range(9).shuffle()
    stream = source.repeat() if endless else source.filter(lambda sample: True)
    options = {"pipeline": stream.batch(3), "limit": 3 if endless else None}
    whole = fit(tmp_path, every_n_train_steps=1, **options)
    assert [batch for _, batch in whole.trained] == lists(source.repeat(3).batch(3).loader("index"))
    for step in (1, 3, 5):
        resumed = fit(tmp_path / "again", tmp_path / f"step={step}.ckpt", **options)
        assert resumed.trained == whole.trained[step:]

    fit(tmp_path / "ends", **options)
    resuming = tmp_path / "again", tmp_path / "ends" / "step=3.ckpt"
    with pytest.raises(feedline.UsageError, match=r"set_epoch\(1\).*first batch of epoch 0"):
        fit(*resuming, **options)
    if not endless:
        assert fit(*resuming, first_epoch=1, **options).trained == whole.trained[3:]


def test_a_script_that_lightning_runs_again_can_use_its_loader_before_the_ranks_join(monkeypatch):
    for name, value in {"WORLD_SIZE": "2", "NODE_RANK": "0", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    loader = feedline.range(4).partition().loader("index")
    assert len(loader) == 4 and next(iter(loader)) == (0,)
    monkeypatch.setattr(feedline._run, "default_ranks", lambda: (1, 2))
    assert lists(loader) == [1, 3]
