"""Sets up a training run in memory, without an output directory."""

from gigr.training.data.batches import BatchLoader
from gigr.training.data.sources import REAL, DataSource, prepare_sources
from gigr.training.loop.process_group import ProcessGroup
from gigr.training.loop.state import TrainerState
from gigr.training.stages.initialization import initialize_model


def start_training(corpus, settings, device, fixed_shapes=None):
    """Return the `TrainerState` at step 0 and the `BatchLoader` for `corpus` and `settings`.

    By default, `fixed_shapes` is true if steps on `device` run as a CUDA graph.
    """
    sources = [DataSource(REAL, corpus.train)]
    state = TrainerState(*initialize_model(corpus, sources, settings), ProcessGroup(device))
    fixed_shapes = state.uses_cuda_graph if fixed_shapes is None else fixed_shapes
    sources = prepare_sources(sources, state.model)
    single_row = state.uses_fused_cpu_ops and not fixed_shapes
    return state, BatchLoader(sources, state.model.spec, fixed_shapes, single_row)
