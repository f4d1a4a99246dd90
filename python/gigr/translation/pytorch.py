"""Runs the beam search with PyTorch decoders, for any backbone on any device."""

import math
from collections.abc import Sequence
from threading import Lock

import numpy as np
import torch

from gigr import _native
from gigr.nn.backbone import Decoder
from gigr.nn.cuda_graphs import to_device
from gigr.nn.devices import device_context
from gigr.nn.network import Network
from gigr.nn.packing import build_layout, build_source_indices
from gigr.parsing.ragged import IntArray
from gigr.translation.engine import EncoderInput, SearchJob, SearchOptions, interrupt_callback

# Sampling and coverage need more than the beam's top tokens: coverage looks among them for tokens
# that express an uncovered form.
_EXTENDED_TOP_K = 100


class TorchEngine:
    """Runs the ensemble `networks` on the device of their parameters."""

    batches_per_call = 1

    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = [network.eval() for network in networks]
        self.device = next(networks[0].parameters()).device
        self.lock = Lock()  # A decoder reuses its buffers between calls.

    def __call__(
        self,
        sources: Sequence[EncoderInput],
        jobs: list[SearchJob],
        options: SearchOptions,
        batch_size: int,
    ) -> list[list[_native.Hypothesis]]:
        # Buffers created in inference mode could not be reused outside it.
        with self.lock, torch.inference_mode(False), torch.no_grad(), device_context(self.device):
            max_length = max(job.max_length for job in jobs)
            decoders = self.start_decoders(sources, options.beam_size, max_length)
            is_extended = any(job.random_draws or job.coverage_scorer for job in jobs)
            top_k = _EXTENDED_TOP_K if is_extended else options.beam_size
            predictor = TokenPredictor(decoders, options, top_k, self.device)
            return _native.search_with_callback(
                lambda *step_inputs: predictor(*step_inputs).numpy(force=True), jobs, options
            )

    def start_decoders(
        self, sources: Sequence[EncoderInput], beam_size: int, max_length: int
    ) -> list[Decoder]:
        """Encode `sources`, and return one decoder per network.

        Each decoder caches `beam_size` hypotheses per sentence, of up to `max_length` tokens.
        """
        decoders = []
        for network, (batch, lengths) in zip(self.networks, sources, strict=True):
            indices = build_source_indices(lengths, network.spec.template)
            layout, _ = build_layout(indices, np.arange(len(lengths)))
            batch, layout = to_device(self.device, (batch, layout))
            memory = network.backbone.encode(network.embed_source(batch), layout)
            decoders.append(network.backbone.start_decoding(memory, layout, beam_size, max_length))
        return decoders


class TokenPredictor:
    """Steps `decoders` and takes the `top_k` tokens on `device`, to keep host transfers small.

    `options` supplies the end token and the banned tokens.
    """

    def __init__(
        self, decoders: list[Decoder], options: SearchOptions, top_k: int, device: torch.device
    ) -> None:
        self.decoders, self.top_k, self.device = decoders, top_k, device
        self.end_id = options.end_id
        self.excluded_ids = to_device(device, np.array([options.end_id, *options.banned_ids]))

    def __call__(
        self,
        slots: IntArray,
        parent_slots: IntArray,
        last_tokens: IntArray,
        forced_tokens: IntArray,
    ) -> torch.Tensor:
        """Return one row for each of `slots`: `top_k` + 1 log-probabilities, then their token ids.

        The first token is the slot's entry in `forced_tokens`, or the end token if that is
        negative. The rest are the `top_k` most probable other tokens.
        """
        interrupt_callback.get()()
        member_scores = [
            decoder.step(slots, parent_slots, last_tokens).log_softmax(-1)
            for decoder in self.decoders
        ]
        scores = (
            torch.stack(member_scores).logsumexp(0) - math.log(len(member_scores))
            if member_scores[1:]
            else member_scores[0]
        )
        first_ids = to_device(
            self.device, np.where(forced_tokens < 0, self.end_id, forced_tokens)[:, None]
        )
        masked_scores = scores.index_fill(1, self.excluded_ids, -torch.inf)
        masked_scores.scatter_(1, first_ids, -torch.inf)
        top_scores, top_ids = masked_scores.topk(min(self.top_k, scores.shape[1]))
        return torch.cat(
            [scores.gather(1, first_ids), top_scores, first_ids.float(), top_ids.float()], 1
        )
