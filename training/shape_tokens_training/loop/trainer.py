"""One run, from its plan to its last checkpoint."""

import logging
import math
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from shape_tokens import ShapeTokensError
from shape_tokens.model.base import Architecture, Network
from shape_tokens.model.checkpoint import ARCHITECTURES, find_checkpoint, load_checkpoint
from shape_tokens.wording import counted

from ..data.faults import report_faults
from ..recipes import RECIPES
from ..settings import Plan
from .backward import Backward, GraphedBackward
from .checkpoints import BEST, TrainState, lock_folder, resume, save_models, save_state
from .distributed import DistributedContext
from .files import choose_entries, digest, find_faults, training_paths
from .interrupts import deferred_interrupts
from .monitor import Monitor
from .objective import Objective
from .optimizers import learning_rate, make_optimizers
from .pools import TRAINING, VALIDATION, Batch, ShapeDataset, steps_for, training_batches
from .validation import Validation

log = logging.getLogger(__name__)
GENERATED_EPOCH, GENERATED_VALIDATION = 4096, 32  # shapes, when there are no files to count
MAX_BAD_STEPS = 20  # in a row


class Trainer:
    """Trains into the folder `out`, and carries on from where it stopped if it has been there before."""

    def __init__(
        self, plan: Plan, data: Path | None, out: Path, context: DistributedContext, finetune: Path | None = None
    ) -> None:
        self.settings = settings = plan.settings
        self.out, self.context, self.bad_steps = out, context, 0
        self.network = _first_network(plan, finetune).to(context.device).train()
        self.rate_scale = settings.finetune_scale if finetune else 1
        self.optimizers = make_optimizers(self.network, settings)
        recipe = RECIPES[settings.architecture](replace(plan, network=self.network.config))

        entries = choose_entries(data, settings.categories)
        identity = recipe.plan.flat() | {
            "data": digest(entries),
            "finetune": bool(finetune),
            "processes": context.world_size,
        }
        state = resume(out, identity, self.network, self.optimizers)
        if len(set(context.gather(state and state.step))) > 1:
            raise ShapeTokensError(f"the machines see different runs in {out}: it must be on a disk that they share")
        self.state = state or TrainState(identity, find_faults(entries, context))
        report_faults(self.state.faults, len(entries))
        train, val = training_paths(entries, self.state.faults)

        epoch = steps_for(math.ceil((len(train) or GENERATED_EPOCH) / context.world_size), recipe)
        self.last_step = settings.max_steps or settings.epochs * epoch
        self.validate_every = settings.validate_every or epoch
        self.dataset = ShapeDataset(recipe, train, TRAINING)
        shapes = min(settings.validation_shapes, len(val) or GENERATED_VALIDATION)
        self.validation = Validation(ShapeDataset(recipe, val, VALIDATION), shapes, context)
        objective = context.data_parallel(Objective(self.network, recipe, compiled=settings.compile))
        graphed = recipe.graphable and context.device.type == "cuda" and context.world_size == 1
        self.backward = GraphedBackward(objective) if graphed else Backward(objective)
        log.info(
            "The %s model has %s parameters. Training on %s, with %s, from step %s to %s",
            settings.architecture,
            f"{sum(weight.numel() for weight in self.network.parameters()):,}",
            context.device if context.world_size == 1 else f"{context.world_size} x {context.device.type}",
            counted(len(train), "shape") if train else "generated shapes",
            f"{self.state.step:,}",
            f"{self.last_step:,}",
        )

    @property
    def finished(self) -> bool:
        return self.state.step >= self.last_step or 0 < self.settings.patience <= self.state.stale

    def run(self) -> TrainState:
        with lock_folder(self.out) if self.context.is_main else nullcontext():
            return self._train()

    def _train(self) -> TrainState:
        state, settings, context = self.state, self.settings, self.context
        if state.step and context.is_main:  # a kill may have come between the state and its models
            save_models(self.out, state, self.network)
        monitor = Monitor(self.out, state.step, self.last_step, context, tensorboard=settings.tensorboard)
        batches = training_batches(self.dataset, context, state.step)
        with closing(monitor), closing(batches), deferred_interrupts() as interrupted:
            while not self.finished:
                terms = self.step(batch := next(batches))
                monitor.trained(state.step, terms)
                if due := state.step % self.validate_every == 0 or state.step == self.last_step:
                    self._validate(monitor)
                stop = context.any(interrupted.is_set())
                if not due and (stop or state.step % settings.checkpoint_every == 0):
                    self._checkpoint(batch)
                if stop:
                    log.info("Stopped at step %s. The same command carries on from there", f"{state.step:,}")
                    raise KeyboardInterrupt
            if not state.best_step:  # resumed with a limit that it had already passed
                self._validate(monitor)
        if state.step < self.last_step:
            log.info("Stopped early, after %s with no gain", counted(state.stale, "validation"))
        log.info("The best model, of step %s, is %s", f"{state.best_step:,}", self.out / BEST)
        return state

    def step(self, batch: Batch) -> dict[str, Tensor]:
        settings, step = self.settings, self.state.step + 1
        torch.manual_seed(int(np.random.SeedSequence([settings.seed, step, self.context.rank]).generate_state(1)[0]))
        terms = self.backward(batch)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), settings.clip or math.inf)
        rate = self.rate_scale * learning_rate(step, self.last_step, getattr(self.network.config, "width", 1), settings)

        # Processes share their gradients, so they all skip the same steps.
        self.bad_steps = 0 if norm.isfinite() else self.bad_steps + 1
        if self.bad_steps >= MAX_BAD_STEPS:
            raise ShapeTokensError(
                f"the loss has not been finite for {MAX_BAD_STEPS} steps: lower the learning rate in a new run. "
                f"The checkpoints in {self.out} are from before it"
            )
        if self.bad_steps:
            log.warning("Step %s was skipped, since its gradient is not finite", f"{step:,}")
        else:
            for optimizer in self.optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
        self.state.step = step
        return terms | {"gradient": norm, "rate": torch.tensor(rate)}

    def _validate(self, monitor: Monitor) -> None:
        state = self.state
        terms = self.validation.losses(Objective(self.network.eval(), self.dataset.recipe))
        if not math.isfinite(terms["total"]):
            raise ShapeTokensError(
                f"the validation loss at step {state.step:,} is not finite: lower the learning rate in a new run. "
                f"The checkpoints in {self.out} are from before it"
            )
        if best := terms["total"] < state.best_loss:
            state.best_loss, state.best_step = terms["total"], state.step
        state.stale = 0 if best or state.step <= self.settings.warmup_steps else state.stale + 1
        self._save()
        picture = partial(self.validation.picture, self.network) if isinstance(self.network, Network) else None
        monitor.validated(state.step, terms, best, picture)
        self.network.train()

    @torch.no_grad()
    def _checkpoint(self, batch: Batch) -> None:
        """The last step may have wrecked the weights and left them finite, so they are tried first."""
        if self.context.is_main and Objective(self.network, self.dataset.recipe)(batch)["total"].isfinite():
            self._save()

    def _save(self) -> None:
        if self.context.is_main:
            save_state(self.out, self.state, self.network, self.optimizers)


def _first_network(plan: Plan, finetune: Path | None) -> Architecture:
    torch.manual_seed(plan.settings.seed)
    if finetune is None:
        return ARCHITECTURES[plan.settings.architecture](plan.network)
    network = load_checkpoint(find_checkpoint(finetune))
    if network.architecture != plan.settings.architecture:
        raise ShapeTokensError(f"{finetune} holds the {network.architecture} model: choose a preset that trains it")
    return network
