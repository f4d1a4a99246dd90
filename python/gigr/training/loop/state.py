"""The mutable training state, the training step, and checkpoints."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from gigr.errors import GigrError
from gigr.nn import fused_cpu
from gigr.nn.cuda_graphs import CudaGraphRunner, to_device
from gigr.nn.devices import choose_precision, device_context
from gigr.nn.network import Network
from gigr.serialization.model_directory import Model, wrap_load_errors
from gigr.serialization.weights import Weights, load_weights, save_weights
from gigr.text.atomic_write import stage_files
from gigr.training.data.batches import Batch, StepInputs
from gigr.training.loop.optimizer import CombinedOptimizer, compute_learning_rate
from gigr.training.loop.process_group import ProcessGroup

CHECKPOINT_FILE = "checkpoint.safetensors"  # Its keys have the form "section:name".
FROZEN_WEIGHTS_FILE = "frozen.safetensors"  # The non-trainable weights, written once per run.

# Reading a loss from a GPU synchronizes the host, so this many steps are read together.
_MAX_PENDING_STEPS = 50


class TrainerState:
    """The weights, EMA, optimizer and losses of `network`, which trains on `group.device`.

    `model` has the vocabularies and the metadata, and no weights.
    """

    def __init__(self, model: Model, network: Network, group: ProcessGroup) -> None:
        self.model, self.group, device = model, group, group.device
        self.network = network.move_to_device(device, group.kernel).train()
        self.settings = network.settings
        self.dtype = choose_precision(self.settings, device)
        self.parameters = {
            name: weight for name, weight in network.named_parameters() if weight.requires_grad
        }
        ema_parameters = self.parameters if self.settings.average else {}
        self.ema = {name: weight.detach().clone() for name, weight in ema_parameters.items()}
        self.optimizer = CombinedOptimizer(
            network, network.backbone.get_linear_weights(), self.settings, self.dtype
        )
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.losses: list[float] = []  # The loss per token of each synchronized step.
        self.dev_losses: dict[int, float] = {}  # By step.
        self._pending_metrics: list[Tensor] = []  # (loss, gradient norm) of the later steps.
        self._frozen_weights_directory: Path | None = None  # Where the frozen weights are saved.
        self._graph_runner: CudaGraphRunner[StepInputs] = CudaGraphRunner(device)

    @classmethod
    def load(cls, directory: Path, group: ProcessGroup) -> Self:
        """Return the state of the checkpoint in `directory`, on the device of `group`."""
        model, sections = Model.load_without_weights(directory), defaultdict[str, dict](dict)
        with wrap_load_errors(directory):
            for key, array in load_weights(directory / CHECKPOINT_FILE).items():
                section, name = key.split(":")
                sections[section][name] = array
            if has_frozen_weights := (directory / FROZEN_WEIGHTS_FILE).exists():
                sections["weights"] |= load_weights(directory / FROZEN_WEIGHTS_FILE)
            tuned_token_ids = sections["run"].get("pieces")
            network = Network.from_weights(model.spec, sections["weights"], tuned_token_ids)
            state = cls(model, network, group)
            state._frozen_weights_directory = directory if has_frozen_weights else None
            state._restore_sections(
                {section: _convert_to_tensors(arrays) for section, arrays in sections.items()}
            )
        return state

    @cached_property
    def _parallel_network(self) -> nn.Module:
        """Created at the first step, because its constructor blocks until all processes call it."""
        return self.group.wrap_data_parallel(self.network)

    @property
    def step(self) -> int:
        """The number of steps that have been run or enqueued."""
        return len(self.losses) + len(self._pending_metrics)

    @property
    def uses_cuda_graph(self) -> bool:
        """Whether fixed-shape steps run as a CUDA graph, which requires the built-in backbone."""
        return (
            self.group.device.type == "cuda" and self.group.size == 1 and not self.settings.backbone
        )

    @property
    def uses_fused_cpu_ops(self) -> bool:
        """Whether the built-in backbone trains with the fused CPU operations."""
        return self.group.device.type == "cpu" and fused_cpu.supports_dtype(self.dtype)

    def train_step(self, batch: Batch) -> None:
        """Train on `batch`. A GPU step is asynchronous, so a later call may raise its error."""
        device, step = self.group.device, self.step
        set_seed = (
            torch.cuda.manual_seed if device.type == "cuda" else torch.default_generator.manual_seed
        )
        set_seed(batch.seed)
        self.optimizer.learning_rate.fill_(compute_learning_rate(self.settings, step))
        if batch.has_fixed_shapes:
            metrics = self._graph_runner(self._update_weights, batch.inputs).clone()
        else:
            metrics = self._update_weights(to_device(device, batch.inputs))
        self._pending_metrics.append(metrics)
        if self.ema:
            update_ema = get_ema_multi_avg_fn(min(self.settings.average, step / (step + 10)))
            update_ema([*self.ema.values()], [*self.parameters.values()], step)
        if device.type == "cpu" or len(self._pending_metrics) == _MAX_PENDING_STEPS:
            self.synchronize_losses()

    def _update_weights(self, inputs: StepInputs) -> Tensor:
        """Run one optimizer step on `inputs`, and return [loss, gradient norm]."""
        self.optimizer.zero_grad()
        with device_context(self.group.device, self.dtype):
            loss_sum = self._parallel_network(inputs.source, inputs.pairs)
            local_loss = loss_sum / inputs.target_token_count[0]
        # Multiply by the process count, because `DistributedDataParallel` averages the gradients.
        self.scaler.scale(local_loss * self.group.size).backward()
        self.scaler.unscale_(self.optimizer)
        gradient_norm = torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return torch.stack([self.group.all_reduce_sum(local_loss.detach()), gradient_norm])

    def synchronize_losses(self) -> None:
        """Wait for the pending steps and append to `losses`. Raise if a step is not finite."""
        metrics, self._pending_metrics = self._pending_metrics, []
        for loss, gradient_norm in torch.stack(metrics).tolist() if metrics else ():
            # Loss scaling in float16 overflows the gradients periodically, and skips those steps.
            is_gradient_valid = self.scaler.is_enabled() or math.isfinite(gradient_norm)
            if not (math.isfinite(loss) and is_gradient_valid):
                raise GigrError(
                    f"the loss or its gradient is NaN or infinite at step {self.step + 1:,}: "
                    f"try a learning_rate below {self.settings.learning_rate}, "
                    'or precision = "float32"'
                )
            self.losses.append(loss)

    def compute_recent_loss(self) -> float:
        """Return the mean of the last 20 `losses`. It synchronizes only if `losses` is empty."""
        if not self.losses:
            self.synchronize_losses()
        return fmean(self.losses[-20:])

    def build_final_model(self) -> Model:
        """Return the model with the trained weights, or with their EMA if `average` is set."""
        weights = self.network.export_weights(self.ema)
        return replace(self.model, weights=weights, adapter=self.network.export_adapter(self.ema))

    def save_checkpoint(self, directory: Path) -> None:
        """Atomically write the checkpoint to `directory`."""
        self.synchronize_losses()
        self._save_frozen_weights(directory)
        sections: dict[str, Mapping[str, Tensor]] = {
            "weights": self.parameters,
            "average": self.ema,
            **self.optimizer.get_checkpoint_sections(),
        }
        arrays = {
            f"{section}:{name}": tensor.numpy(force=True)
            for section, tensors in sections.items()
            for name, tensor in tensors.items()
        }
        arrays |= {
            f"scaler:{name}": np.array(value) for name, value in self.scaler.state_dict().items()
        }
        loss_curves = {"run:losses": self.losses, "run:dev": list(self.dev_losses.items())}
        arrays |= {name: np.array(values, np.float64) for name, values in loss_curves.items()}
        if (tuned_token_ids := self.network.backbone.get_tuned_token_ids()) is not None:
            arrays["run:pieces"] = tuned_token_ids
        with stage_files(directory) as staging_directory:
            save_weights(arrays, staging_directory / CHECKPOINT_FILE)

    def _save_frozen_weights(self, directory: Path) -> None:
        frozen_weights = {
            name: weight
            for name, weight in self.network.named_parameters()
            if not weight.requires_grad
        }
        if frozen_weights and directory != self._frozen_weights_directory:
            arrays = {name: weight.numpy(force=True) for name, weight in frozen_weights.items()}
            with stage_files(directory) as staging_directory:
                save_weights(arrays, staging_directory / FROZEN_WEIGHTS_FILE)
            self._frozen_weights_directory = directory

    def _restore_sections(self, sections: dict[str, dict[str, Tensor]]) -> None:
        for name, weight in self.ema.items():
            weight.copy_(sections["average"][name])
        self.optimizer.load_checkpoint_sections(sections)
        if "scaler" in sections:
            self.scaler.load_state_dict(
                {name: tensor.item() for name, tensor in sections["scaler"].items()}
            )
        self.losses = sections["run"]["losses"].tolist()
        self.dev_losses = {int(step): loss for step, loss in sections["run"]["dev"].tolist()}


def _convert_to_tensors(arrays: Weights) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
