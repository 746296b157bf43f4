import re
import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

import shape_tokens
from shape_tokens.model.checkpoint import DEFAULT_WEIGHTS
from shape_tokens_training.loop import optimizers
from shape_tokens_training.loop.checkpoints import lock_folder, read_state
from shape_tokens_training.loop.objective import Objective
from shape_tokens_training.loop.trainer import Trainer
from shape_tokens_training.loop.validation import Validation


def state_of(run):
    return read_state(run)[0]


def assert_same_run(first, second):
    for name in ("last.safetensors", "best.safetensors", "resume.state"):
        torch.testing.assert_close(load_file(first / name), load_file(second / name), rtol=0, atol=0)


def validation_losses(output):
    return [float(loss) for loss in re.findall(r"validation (\S+) \(", output)]


def before_step(monkeypatch, number, action):
    step = Trainer.step

    def wrapped(trainer, batch):
        if trainer.state.step + 1 == number:
            action(trainer)
        return step(trainer, batch)

    monkeypatch.setattr(Trainer, "step", wrapped)


@pytest.mark.parametrize(("architecture", "steps", "fall"), [("global", 64, 0.92), ("anchored", 24, 0.7)])
def test_a_model_learns_from_generated_shapes(architecture, steps, fall, train, tmp_path, capsys):
    assert train(architecture, None, tmp_path, f"--reuse 8 --max-steps {steps} --validate-every {steps // 8}") == 0
    losses = validation_losses(capsys.readouterr().err)
    assert len(losses) == 8 and losses[-1] < fall * losses[0]
    assert state_of(tmp_path).best_loss == pytest.approx(min(losses), rel=1e-4)
    assert shape_tokens.load(tmp_path / "best.safetensors").network.architecture == architecture


def test_a_scan_model_learns_and_then_stands_before_the_default_tokenizer(train, model, tmp_path, capsys):
    assert train("scan", None, tmp_path, "--max-steps 32 --reuse 2 --validate-every 8") == 0
    losses = validation_losses(capsys.readouterr().err)
    assert losses[-1] < 0.95 * losses[0]
    mine, points = shape_tokens.load(tmp_path / "best.safetensors"), torch.rand(500, 3).numpy() * [1, 1, 0.02]
    ours, shipped = mine.encode(points), model.encode(points)
    assert ours.space == shipped.space and ours.scale != shipped.scale


@pytest.mark.parametrize("architecture", ["global", "anchored"])
def test_ctrl_c_loses_nothing_and_the_resumed_run_matches(architecture, train, raw_shapenet, tmp_path, monkeypatch):
    assert train(architecture, raw_shapenet, tmp_path / "whole", "--max-steps 12") == 0
    before_step(monkeypatch, 7, lambda _: signal.raise_signal(signal.SIGINT))
    assert train(architecture, raw_shapenet, tmp_path / "parts", "--max-steps 12") == 130
    assert state_of(tmp_path / "parts").step == 7
    assert train(architecture, raw_shapenet, tmp_path / "parts", "--max-steps 12") == 0
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_a_killed_run_with_a_worker_resumes_to_the_same_weights(train, flags, script, pc15k, tmp_path):
    more = "--max-steps 30 --validate-every 15 --checkpoint-every 3"
    command = [sys.executable, script, *flags("global", pc15k, tmp_path / "parts", more + " --workers 1")]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while not (tmp_path / "parts" / "last.safetensors").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        process.kill()
        process.communicate(timeout=60)  # the pipe closes once the worker has gone too
    assert state_of(tmp_path / "parts").step % 3 == 0
    assert train("global", pc15k, tmp_path / "parts", more) == train("global", pc15k, tmp_path / "whole", more) == 0
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_another_run_is_never_written_over(train, pc15k, tmp_path, capsys):
    assert train("global", pc15k, tmp_path, "--max-steps 2") == 0
    best = (tmp_path / "best.safetensors").read_bytes()
    assert train("global", pc15k, tmp_path, "--max-steps 4 --seed 1") == 1
    assert "seed was 0 and is now 1" in capsys.readouterr().err
    assert train("global", pc15k / "03001627", tmp_path, "--max-steps 4") == 1
    assert "data was '16 files" in capsys.readouterr().err
    (tmp_path / "resume.state").unlink()
    assert train("global", pc15k, tmp_path, "--max-steps 4") == 1
    assert (tmp_path / "best.safetensors").read_bytes() == best


def test_two_runs_cannot_share_a_folder(train, pc15k, tmp_path, capsys):
    with lock_folder(tmp_path):
        assert train("global", pc15k, tmp_path, "--max-steps 1") == 1
    assert "another run is training" in capsys.readouterr().err


def test_a_kill_between_the_state_and_its_models_is_made_good(train, pc15k, tmp_path):
    assert train("global", pc15k, tmp_path, "--max-steps 1") == 0
    best = (tmp_path / "best.safetensors").read_bytes()
    (tmp_path / "best.safetensors").unlink()
    assert train("global", pc15k, tmp_path, "--max-steps 1") == 0
    assert (tmp_path / "best.safetensors").read_bytes() == best


def test_a_damaged_state_says_how_to_go_on(train, pc15k, tmp_path, capsys):
    (tmp_path / "resume.state").write_bytes(b"half a file")
    assert train("global", pc15k, tmp_path, "--max-steps 1") == 1
    assert "--finetune" in capsys.readouterr().err


def test_tensorboard_is_optional(train, pc15k, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert train("global", pc15k, tmp_path, "--max-steps 1 --tensorboard") == 0
    assert "pip install tensorboard" in capsys.readouterr().err


@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_muon_takes_the_steps_that_torchs_own_does(monkeypatch, has_bfloat16):
    monkeypatch.setattr(optimizers, "CPU_HAS_BFLOAT16", has_bfloat16)
    torch.manual_seed(0)
    ours, theirs = ([torch.zeros(shape) for shape in ((32, 64), (32, 64), (48, 32))] for _ in range(2))
    both = optimizers.Muon(ours, 0.1), torch.optim.Muon(theirs, 0.1, 0.1, adjust_lr_fn="match_rms_adamw")
    both[0].param_groups[0]["lr"] = 0.1
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimizer in both:
            optimizer.step()
    assert all((one - other).norm() < 0.05 * other.norm() for one, other in zip(ours, theirs, strict=True))


def test_patience_is_counted_from_the_end_of_warm_up(train, pc15k, tmp_path, monkeypatch):
    script = iter([5, 3, 4, 4, 4, 4, 2, 4, 4, 4, 1])
    monkeypatch.setattr(Validation, "losses", lambda *_: {"total": next(script)})
    assert train("global", pc15k, tmp_path, "--max-steps 99 --validate-every 1 --warmup-steps 5 --patience 3") == 0
    assert (state_of(tmp_path).step, state_of(tmp_path).best_step) == (10, 7)


def test_an_epoch_is_one_pass_over_the_training_shapes(train, pc15k, tmp_path, capsys):
    assert train("global", pc15k, tmp_path, "--epochs 2 --validate-every 0") == 0
    assert re.findall(r"Step (\d+):", capsys.readouterr().err) == ["3", "6"]  # 12 shapes, 4 at a time


def test_one_bad_batch_is_skipped(train, pc15k, tmp_path, monkeypatch, capsys):
    forward, factors = Objective.forward, iter([1, torch.nan])
    monkeypatch.setattr(Objective, "forward", lambda *given: {"total": forward(*given)["total"] * next(factors, 1)})
    assert train("global", pc15k, tmp_path, "--max-steps 4") == 0
    assert "Step 2 was skipped" in capsys.readouterr().err
    assert all(weight.isfinite().all() for weight in load_file(tmp_path / "last.safetensors").values())


@pytest.mark.parametrize("validate_every", [4, 100])
def test_divergence_never_replaces_a_good_checkpoint(validate_every, train, pc15k, tmp_path, monkeypatch, capsys):
    good = {}

    def wreck(trainer):
        good.update({path: path.read_bytes() for path in tmp_path.glob("[!.]*")})
        trainer.rate_scale = 1e32

    before_step(monkeypatch, 6, wreck)
    assert (
        train("global", pc15k, tmp_path, f"--max-steps 99 --checkpoint-every 1 --validate-every {validate_every}") == 1
    )
    assert "finite" in capsys.readouterr().err
    assert good == {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} and state_of(tmp_path).step == 5


def test_fine_tuning_starts_from_the_shipped_model_and_draws_curves_and_pictures(train, raw_shapenet, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    assert train("anchored", raw_shapenet, tmp_path, "--max-steps 1 --finetune --tensorboard") == 0
    shipped, tuned = load_file(DEFAULT_WEIGHTS), load_file(tmp_path / "best.safetensors")
    assert 0 < max((tuned[name] - shipped[name]).abs().max() for name in shipped) < 0.01
    tags = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()
    assert {"training/flow", "training/rate", "validation/total"} <= set(tags["scalars"])
    assert tags["images"] == ["reconstructions"]


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun is made for Linux")
def test_two_processes_train_one_model_and_stop_together(flags, pc15k, tmp_path):
    program = tmp_path / "both.py"
    program.write_text(
        "import signal, sys\n"
        "from shape_tokens_training.commands.train import main\n"
        "from shape_tokens_training.loop.trainer import Trainer\n"
        "def step(self, batch, step=Trainer.step):\n"
        "    terms = step(self, batch)\n"
        "    seen = f'{self.network.latent_space()} {batch[0].first.sum()}'\n"
        "    (self.out.parent / f'{self.context.rank}.txt').write_text(seen)\n"
        "    if (self.context.rank, self.state.step) == (1, 6):\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "    return terms\n"
        "Trainer.step = step\n"
        "sys.exit(main() != 130)\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", program, *flags("global", pc15k, tmp_path / "run", "--max-steps 9")]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    (weights, batch), (other_weights, other_batch) = ((tmp_path / f"{rank}.txt").read_text().split() for rank in (0, 1))
    assert weights == other_weights == shape_tokens.load(tmp_path / "run" / "last.safetensors").space
    assert batch != other_batch and state_of(tmp_path / "run").step == 6 and run.stderr.count("Step 4:") == 1
