"""Records the training and dev loss curves of a run."""

from itertools import pairwise
from statistics import fmean

import numpy as np
import torch

from gigr.corpus import Split
from gigr.nn.cuda_graphs import to_device
from gigr.nn.devices import device_context
from gigr.parsing import parse_batch
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.training.data.batches import collate_batch
from gigr.training.data.sources import preprocess_pairs
from gigr.training.loop.state import TrainerState

_POINT_COUNT = 20
_MAX_DEV_PAIRS = 200


class LossCurves:
    """Evaluates the network of `state` on a sample of `dev`, at evenly spaced steps."""

    def __init__(self, state: TrainerState, dev: Split) -> None:
        self.state, max_steps = state, state.settings.max_steps
        self.evaluation_steps = {
            -(-max_steps * point // _POINT_COUNT) for point in range(1, _POINT_COUNT + 1)
        }
        pairs, batch_size = dev.sample(_MAX_DEV_PAIRS).filter_by_length(), state.settings.batch_size
        spec, self.batches = state.model.spec, []
        pairs = preprocess_pairs(pairs, Preprocessor.from_spec(spec, state.model.lexicon))
        glosses = parse_batch(pairs.glosses, spec.scheme)
        targets = spec.subwords.encode(pairs.texts)
        self.token_count = int(targets.lengths.sum()) + len(targets)
        for start in range(0, len(pairs), batch_size):
            indices = np.arange(start, min(start + batch_size, len(pairs)))
            batch = collate_batch(spec, glosses.take(indices), targets.take(indices))
            self.batches.append(to_device(state.group.device, batch))

    def record_dev_loss(self) -> None:
        """Add to `state.dev_losses` if the current step is in `evaluation_steps`."""
        if self.batches and self.state.step in self.evaluation_steps:
            self.state.network.eval()
            self.state.dev_losses[self.state.step] = self._compute_dev_loss()
            self.state.network.train()

    @torch.no_grad()
    def _compute_dev_loss(self) -> float:
        with device_context(self.state.group.device):
            loss_sum = sum(self.state.network(*batch) for batch in self.batches)
            return float(loss_sum) / self.token_count

    def get_loss_curves(self) -> dict[str, dict[int, float]]:
        """Return the losses by split and step. A training loss is the mean over its interval."""
        intervals = pairwise([0, *sorted(self.evaluation_steps)])
        train_losses = {end: fmean(self.state.losses[start:end]) for start, end in intervals}
        return {"train": train_losses, "dev": self.state.dev_losses}
