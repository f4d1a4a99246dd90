"""Muon for the linear weights, AdamW for the other parameters, and the learning rate schedule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from gigr.serialization.settings import Settings

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Updates `matrices` along their orthogonalized Nesterov momentum (Jordan et al., 2024).

    It orthogonalizes matrices of equal shape as one batch in `dtype`. `torch.optim.Muon` processes
    them one at a time and always in bfloat16, which many CPUs emulate.
    """

    def __init__(self, matrices: Sequence[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        matrices_by_shape = defaultdict(list)
        for matrix in matrices:
            matrices_by_shape[matrix.shape].append(matrix)
        groups = [{"params": group} for group in matrices_by_shape.values()]
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the matrices, unless `GradScaler` has set `found_inf` to 1."""
        for group in self.param_groups:
            matrices, learning_rate, gradient_weight = group["params"], group["lr"], 1 - _MOMENTUM
            gradients = torch.stack([matrix.grad for matrix in matrices])
            if (found_inf := getattr(self, "found_inf", None)) is not None:
                # Masking makes an overflowed step a no-op without a host synchronization.
                learning_rate = learning_rate * (1 - found_inf)
                gradient_weight = gradient_weight * (1 - found_inf)
                gradients.masked_fill_(found_inf.bool(), 0)
            state = self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = state["momentum"].lerp_(gradients, gradient_weight)
            updates = orthogonalize_matrices(gradients.lerp_(momentum, _MOMENTUM), self.dtype)
            # Match the RMS of an AdamW update, so that both optimizers use one learning rate.
            scale = 0.2 * max(matrices[0].shape) ** 0.5
            updates = gradients.copy_(updates).mul_(learning_rate * scale)
            # PyTorch has no public multi-tensor multiply or subtract, and a loop would launch two
            # GPU kernels per matrix instead of two per group.
            torch._foreach_mul_(matrices, 1 - learning_rate * group["weight_decay"])
            torch._foreach_sub_(matrices, updates.unbind())


def orthogonalize_matrices(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `matrices` [count, rows, columns] in `dtype`, with all singular values close to 1.

    It runs five iterations of the quintic Newton-Schulz polynomial.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT, dtype).mT
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    estimate = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype).contiguous()
    for _ in range(5):
        gram = estimate @ estimate.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        estimate = torch.baddbmm(estimate, polynomial, estimate, beta=linear)
    return estimate


class CombinedOptimizer(torch.optim.Optimizer):
    """AdamW and Muon as one optimizer, so that a float16 overflow skips the step of both.

    If `settings.optimizer` is "muon", Muon updates `matrices` and computes in `dtype`. AdamW
    updates the other trainable parameters of `network`.
    """

    # `GradScaler` then sets `found_inf` instead of synchronizing with the host.
    _step_supports_amp_scaling = True

    def __init__(
        self, network: nn.Module, matrices: Sequence[Tensor], settings: Settings, dtype: torch.dtype
    ) -> None:
        trainable_weights = [weight for weight in network.parameters() if weight.requires_grad]
        super().__init__(trainable_weights, {})
        muon_weights = set(matrices) if settings.optimizer == "muon" else set()
        adamw_weights = [weight for weight in trainable_weights if weight not in muon_weights]
        groups = [
            {
                "params": [weight for weight in adamw_weights if weight.ndim > 1],
                "weight_decay": settings.weight_decay,
            },
            {
                "params": [weight for weight in adamw_weights if weight.ndim <= 1],
                "weight_decay": 0.0,
            },
        ]
        adamw = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self.optimizers = (
            [adamw, Muon(matrices, settings.weight_decay, dtype)] if muon_weights else [adamw]
        )
        # A tensor, so that a CUDA graph replay reads the current value.
        self.learning_rate = adamw_weights[0].new_zeros(())

    def step(self) -> None:  # type: ignore[override]
        """Run one step of each optimizer at `learning_rate`."""
        is_capturing = self.learning_rate.is_cuda and torch.cuda.is_current_stream_capturing()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group.update(lr=self.learning_rate, capturable=is_capturing)
            optimizer.found_inf = getattr(self, "found_inf", None)  # type: ignore[attr-defined]
            optimizer.step()

    def get_checkpoint_sections(self) -> dict[str, dict[str, Tensor]]:
        """Return the state of each parameter, by its section name in a checkpoint."""
        return {
            f"optimizer{optimizer_index}/{parameter_index}": state
            for optimizer_index, optimizer in enumerate(self.optimizers)
            for parameter_index, state in optimizer.state_dict()["state"].items()
        }

    def load_checkpoint_sections(self, sections: Mapping[str, dict[str, Tensor]]) -> None:
        """Restore the optimizer state from a checkpoint's `sections`, ignoring other sections."""
        for optimizer_index, optimizer in enumerate(self.optimizers):
            prefix = f"optimizer{optimizer_index}/"
            state = {
                int(name.removeprefix(prefix)): tensors
                for name, tensors in sections.items()
                if name.startswith(prefix)
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def compute_learning_rate(settings: Settings, step: int) -> float:
    """Return the learning rate at `step`: a linear warmup, then `settings.schedule`."""
    multiplier = (step + 1) / (settings.warmup + 1)
    if step >= settings.warmup:
        remaining_fraction = (settings.max_steps - step) / (settings.max_steps - settings.warmup)
        multiplier = remaining_fraction if settings.schedule == "linear" else 1
    return settings.learning_rate * multiplier
