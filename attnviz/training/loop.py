"""The training loop."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from attnviz.data.corpus import Corpus
from attnviz.errors import InputError
from attnviz.models.devices import use_mixed_precision
from attnviz.models.hooks import Hooks
from attnviz.models.interface import Network
from attnviz.models.tokenizer import PAD
from attnviz.training.batches import Batch
from attnviz.training.checkpoint import Checkpoint
from attnviz.training.epochs import EpochDataset
from attnviz.training.loss import compute_cross_entropy, compute_distillation_loss, compute_logits
from attnviz.training.optimizer import make_optimizers
from attnviz.training.sampled_softmax import VocabularySampler
from attnviz.training.seeding import seed_generator
from attnviz.training.window_penalty import WindowPenaltyHooks

CHECKPOINT_SECONDS = 30
WARMUP_FRACTION = 0.03
CURVE_POINT_COUNT = 25  # points on the loss curve


class Trainer:
    """Resumes from `checkpoint`, and keeps it up to date. A resumed run ends as an unbroken one."""

    def __init__(
        self, dataset: EpochDataset, checkpoint: Checkpoint, teacher: Network | None = None
    ) -> None:
        self.dataset, self.checkpoint, self.teacher = dataset, checkpoint, teacher
        self.model, self.schedule = dataset.model, dataset.schedule
        has_final_phase = any(len(set(corpus.weights)) > 1 for corpus in dataset.corpora)
        self._batches = [self._iterate_batches(phase) for phase in range(1 + has_final_phase)]
        self.optimizers = make_optimizers(self.model.network, self.schedule)
        size = self.schedule.softmax_samples
        self._sampler = VocabularySampler(dataset.count_target_pieces(), size) if size else None
        self._parts = (self.model.network, *self.optimizers)
        for part, state in zip(self._parts, checkpoint.states, strict=False):
            part.load_state_dict(state)  # type: ignore[attr-defined]

    def run(self, dev: Sequence[Corpus], directory: Path, started: float, limit: float) -> None:
        """Train until the updates are done, or until `limit` seconds after `started`. The network
        ends with the weights that had the lowest dev loss."""
        checkpoint, updates = self.checkpoint, self.schedule.updates
        dev_batches = self.dataset.make_dev_batches(dev)
        started -= checkpoint.seconds
        saved = -math.inf
        # The learning rate follows whichever runs out first, so a timed run ends annealed too.
        # Its clock starts after the first update, or a slow start-up would skip the warm-up.
        done, losses = checkpoint.progress, []
        clock_start: tuple[float, float] | None = None
        shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(initial=done, total=1, bar_format=shape) as bar:
            while done < 1:
                losses.append(self.run_update(done + 0.5 / updates))
                checkpoint.seconds = seconds = time.monotonic() - started
                clock_start = clock_start or (seconds, done)
                elapsed = _interpolate_progress(seconds, *clock_start, limit)
                before, done = done, min(1, max(checkpoint.update / updates, elapsed))
                checkpoint.progress = done
                if int(done * CURVE_POINT_COUNT) > int(before * CURVE_POINT_COUNT):
                    loss = sum(losses) / len(losses)
                    dev_loss = self._record_losses(loss, dev_batches)
                    bar.set_postfix(
                        update=checkpoint.update, loss=loss, dev=dev_loss, refresh=False
                    )
                    losses.clear()
                bar.update(done - bar.n)
                if done == 1 or time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    checkpoint.states = [part.state_dict() for part in self._parts]  # type: ignore[attr-defined]
                    checkpoint.save(directory)
                    saved = time.monotonic()
        self.model.network.load_state_dict(checkpoint.best_weights)

    def run_update(self, done: float) -> float:
        """One step of the optimizers, `done` of the way through the run. Returns the loss."""
        network, schedule, device = self.model.network.train(), self.schedule, self.model.device
        stream = self._batches[-1 if done > 1 - schedule.final_phase else 0]
        batches = [next(stream) for _ in range(schedule.batches_per_update)]
        scores = network.trained_scores or ("",)
        token_count = sum(batch.token_count for batch in batches)
        losses = []
        for turn, batch in enumerate(batches, start=self.checkpoint.update * len(batches)):
            hooks = WindowPenaltyHooks(scores[turn % len(scores)])
            with use_mixed_precision(device), seed_generator(schedule.seed + turn, device):
                loss = self._compute_loss(batch, hooks, done)
            ((loss + hooks.compute_penalty(batch.target != PAD)) / token_count).backward()
            losses.append(loss.detach())
        torch.nn.utils.clip_grad_norm_(network.parameters(), schedule.clip_norm)
        rate = schedule.learning_rate * max(
            0, min(done / WARMUP_FRACTION, (1 - done) / (1 - WARMUP_FRACTION))
        )
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            with use_mixed_precision(device):
                optimizer.step()
        network.zero_grad()
        self.checkpoint.update += 1
        mean_loss = torch.stack(losses).sum().item() / token_count
        if not math.isfinite(mean_loss):
            raise InputError(
                "The loss is not finite. Lower the recipe's learning_rate, and add --overwrite."
            )
        return mean_loss

    def _compute_loss(self, batch: Batch, hooks: Hooks, done: float) -> torch.Tensor:
        network = self.model.network
        if self._sampler and done < 1 - self.schedule.full_softmax:
            with self._sampler.restrict_output(network, batch) as restricted:
                return compute_cross_entropy(compute_logits(network, batch, hooks), restricted)
        logits = compute_logits(network, batch, hooks, self.schedule.teacher_forcing)
        if self.teacher is None:
            return compute_cross_entropy(logits, batch)
        return compute_distillation_loss(logits, batch, self.teacher, self.schedule.distillation)

    @torch.no_grad()
    def _record_losses(self, train_loss: float, dev_batches: list[Batch]) -> float:
        """Add a point to the curve, and keep the weights if they are the best. Returns dev loss."""
        network, hooks = self.model.network.eval(), Hooks(self.model.choose_score(None))
        losses = [compute_cross_entropy(compute_logits(network, b, hooks), b) for b in dev_batches]
        dev_loss = torch.stack(losses).sum().item() / sum(b.token_count for b in dev_batches)
        checkpoint = self.checkpoint
        if all(dev_loss <= previous for *_, previous in checkpoint.curve):
            checkpoint.best_weights = {k: v.clone() for k, v in network.state_dict().items()}
        checkpoint.curve.append((checkpoint.update, checkpoint.seconds, train_loss, dev_loss))
        return dev_loss

    def _iterate_batches(self, phase: int) -> Iterator[Batch]:
        """Endless, from the checkpoint's position in this phase."""
        position = self.checkpoint.positions[phase]
        epochs = self.dataset.iterate_epochs(phase, position[0])  # starts to prefetch

        def generate_batches() -> Iterator[Batch]:
            for batches in epochs:
                for batch in batches[position[1] :]:
                    position[1] += 1
                    yield batch
                position[:] = position[0] + 1, 0

        return generate_batches()


def _interpolate_progress(seconds: float, start: float, start_progress: float, end: float) -> float:
    """Linear from `start_progress` at `start` seconds to 1 at `end` seconds."""
    if seconds >= end:
        return 1.0
    return start_progress + (1 - start_progress) * (seconds - start) / (end - start)
