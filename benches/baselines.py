"""Decoding baselines: `transformers`' `generate` and CTranslate2, with a gigr model's weights.

Neither has a graph encoder, so both receive precomputed source vectors.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from clock import call_self_timed
from support.decoding import encode_source

from gigr.nn.network import Network

# The environment variables that select each of CTranslate2's GEMM backends.
GEMM_BACKENDS = {
    "default backend": {},
    "MKL": {"CT2_USE_MKL": "1"},
    "packed MKL": {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"},
}
# By variant name: the compute type, whether each core decodes its own batch, and the GEMM backend.
CTRANSLATE2_VARIANTS = {
    f"CTranslate2, {compute_type}, {threading}, {backend}": (
        compute_type,
        threading == "inter_threads",
        backend,
    )
    for compute_type in ("int8", "float32")
    for threading in ("inter_threads", "intra_threads")
    for backend in GEMM_BACKENDS
}


class BaselineModel:
    """The model of `translator` as a `transformers` model. A pretrained backbone must be a T5."""

    def __init__(self, translator):
        from support.m2m100 import convert_to_m2m100
        from transformers import AutoModelForSeq2SeqLM

        (model,), self.translator = translator.models, translator
        self.spec = model.spec
        self.network = Network.from_weights(model.spec, model.weights).eval()
        if self.spec.pretrained:
            self.model = AutoModelForSeq2SeqLM.from_pretrained(self.spec.pretrained.origin)
            for name, weight in self.model.named_parameters():
                weight.data = self.network.backbone.model.get_parameter(name).data
        else:
            self.model = convert_to_m2m100(self.network)

    def decode_texts(self, lines, hypotheses):
        """Return the text of each of `hypotheses` (token ids), with copied words from `lines`."""
        special_ids = {*self.spec.banned_token_ids, self.spec.eos_token_id}
        special_ids |= {*self.spec.template.target_prefix}
        outputs = (
            self.spec.subwords.decode([token for token in hypothesis if token not in special_ids])
            for hypothesis in hypotheses
        )
        restore_text = self.translator.preprocessor.restore_text
        return list(map(restore_text, self.prepare_sentences(lines), outputs, strict=True))

    def prepare_sentences(self, lines):
        """Return a preprocessed `Sentence` for each of `lines`, which must be single sentences."""
        return [sentence for (sentence,) in self.translator.preprocessor.prepare_lines(lines)]

    @torch.no_grad()
    def embed_lines(self, lines):
        """Return the encoder's input vectors for each of `lines`, including the source suffix."""
        sentences = self.prepare_sentences(lines)
        sources = [sentence.source or sentence.surface for sentence in sentences]
        vectors, lengths = encode_source(self.network, sources)
        suffix_ids = torch.tensor(self.spec.template.source_suffix, dtype=int)
        suffix = self.network.backbone.embed(suffix_ids)
        return [torch.cat([source, suffix]) for source in vectors.split(lengths.tolist())]

    def build_generate_runner(self, lines, batch_size, beam_size, device):
        """Return a function that decodes `lines` with `generate` on `device` into token ids.

        Batches of `batch_size` are sorted by length. The search has `beam_size` beams, gigr's
        maximum length, and early stopping.
        """
        from support.m2m100 import pad_rows

        vectors, model = self.embed_lines(lines), self.model.to(device)
        order = sorted(range(len(lines)), key=lambda index: len(vectors[index]))
        batches = list(batched(order, batch_size, strict=False))
        batch_rows = ([vectors[index] for index in batch] for batch in batches)
        inputs = [
            pad_rows((torch.cat(rows), np.array([*map(len, rows)])), 0) for rows in batch_rows
        ]

        @torch.inference_mode()
        def generate_hypotheses():
            hypotheses = {}
            for batch, (embeddings, mask) in zip(batches, inputs, strict=True):
                tokens = model.generate(
                    inputs_embeds=embeddings.to(device),
                    attention_mask=mask.to(device),
                    num_beams=beam_size,
                    early_stopping=True,
                    max_new_tokens=int(self.translator.search.get_max_lengths(mask.shape[1])),
                )
                hypotheses.update(zip(batch, tokens.tolist(), strict=True))
            return [hypotheses[index] for index in range(len(lines))]

        return generate_hypotheses

    def export_to_ctranslate2(self, lines, output_directory, quantization=None):
        """Save a CTranslate2 model with `quantization`, and return the source tokens of `lines`.

        The model in `output_directory` has one source token per distinct input vector of `lines`.
        """
        from ctranslate2.converters.transformers import M2M100Loader, T5Loader

        vectors, pretrained = self.embed_lines(lines), self.spec.pretrained
        embeddings, token_ids = torch.cat(vectors).unique(dim=0, return_inverse=True)
        ct2_spec = (T5Loader if pretrained else M2M100Loader)().get_model_spec(self.model)
        embedding_scale = 1 if pretrained else embeddings.shape[1] ** 0.5
        ct2_spec.encoder.embeddings[0].weight = embeddings / embedding_scale
        ct2_spec.register_source_vocabulary([*map(str, range(len(embeddings)))])
        ct2_spec.register_target_vocabulary([*map(str, range(len(self.model.lm_head.weight)))])
        config = ct2_spec.config
        config.decoder_start_token = config.bos_token = str(self.spec.template.target_prefix[-1])
        config.eos_token, config.unk_token = str(self.spec.eos_token_id), "0"
        ct2_spec.validate()
        ct2_spec.optimize(quantization)
        ct2_spec.save(str(output_directory))
        return [[*map(str, row.tolist())] for row in token_ids.split([*map(len, vectors)])]

    @contextmanager
    def start_ctranslate2_worker(
        self, variant, model_directory, tokens, batch_size, beam_size, device, force_max_length
    ):
        """Start a worker process, and yield a function that decodes `tokens` in it into token ids.

        Args:
            variant: A key of `CTRANSLATE2_VARIANTS`.
            model_directory: The directory that `export_to_ctranslate2` wrote.
            tokens: The source tokens that `export_to_ctranslate2` returned.
            batch_size: The maximum batch size. If it is 1, each line is a separate call.
            beam_size: The number of beams.
            device: The `torch.device` to decode on.
            force_max_length: Whether every hypothesis must have the maximum length.
        """
        compute_type, uses_inter_threads, backend = CTRANSLATE2_VARIANTS[variant]
        thread_count = torch.get_num_threads()
        max_length = int(self.translator.search.get_max_lengths(max(map(len, tokens))))
        job = {
            "translator_options": {
                "model_path": str(model_directory),
                "device": device.type,
                "compute_type": compute_type,
                "inter_threads": thread_count if uses_inter_threads else 1,
                "intra_threads": 1 if uses_inter_threads else thread_count,
            },
            "batches": [[line] for line in tokens] if batch_size == 1 else [tokens],
            "search_options": {
                "max_batch_size": batch_size,
                "beam_size": beam_size,
                "max_decoding_length": max_length,
                "min_decoding_length": max_length if force_max_length else 1,
            },
        }
        command = [sys.executable, Path(__file__).with_name("ctranslate2_worker.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | GEMM_BACKENDS[backend], **pipes) as process:
            print(json.dumps(job), file=process.stdin)

            def request_translation():
                print(file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            yield lambda: call_self_timed(request_translation)
