//! Python bindings for the search, with a Python callback or CPU models as the decoder.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::cpu::{
    self, Architecture, EnsembleMember, Int8Kernel, NodeBatch, SourceBatch, SourceEncoder,
    Transformer, WeightLoader,
};
use crate::named_tuple::{NamedTuple, impl_named_tuple};
use crate::{Beam, Decoder, Hypothesis, SearchJob, SearchOptions, search_jobs};

impl_named_tuple!(Hypothesis { tokens, token_log_probabilities, log_probability, coverage_cost });

/// The n-best list of each job, in job order.
type NBestLists = Vec<Vec<Hypothesis>>;

/// A decoder implemented by a Python function.
///
/// The function takes the active hypotheses' slots, parent slots, last tokens and forced tokens
/// (-1 for none). It returns a row per hypothesis: candidate log-probabilities, then their ids.
struct CallbackDecoder<'py>(Bound<'py, PyAny>);

impl Decoder for CallbackDecoder<'_> {
    type State = ();
    type Error = PyErr;

    fn start_sentence(&mut self, _: usize) -> PyResult<()> {
        Ok(())
    }

    fn decode_step(&mut self, sentences: &mut [(Beam, ())]) -> PyResult<()> {
        let input_rows = sentences.iter().flat_map(|(beam, ())| {
            let first_slot = beam.job_index * beam.options.beam_size;
            let forced_token = beam.forced_token().map_or(-1, |token| token as i64);
            beam.active.iter().enumerate().map(move |(rank, hypothesis)| {
                let (slot, parent_slot) = (first_slot + rank, first_slot + hypothesis.parent_rank);
                [slot as i64, parent_slot as i64, beam.last_token(hypothesis) as i64, forced_token]
            })
        });
        let [slots, parent_slots, last_tokens, forced_tokens] = std::array::from_fn(|column| {
            PyArray1::from_iter(self.0.py(), input_rows.clone().map(|row| row[column]))
        });
        let candidates: PyReadonlyArray2<f32> =
            self.0.call1((slots, parent_slots, last_tokens, forced_tokens))?.extract()?;
        let column_count = candidates.as_array().ncols();
        let mut rows = candidates.as_slice()?.chunks(column_count);
        for (beam, ()) in sentences {
            for (rank, row) in (0..beam.active.len()).zip(&mut rows) {
                for (&log_probability, &token) in row.iter().zip(&row[column_count / 2..]) {
                    beam.add_candidate(rank, token as usize, log_probability);
                }
            }
        }
        Ok(())
    }
}

/// Searches all `jobs` as one batch with `decode_step` under `options`. Returns their n-best lists.
#[pyfunction]
fn search_with_callback(
    decode_step: Bound<PyAny>,
    jobs: Vec<SearchJob>,
    options: SearchOptions,
) -> PyResult<NBestLists> {
    let mut decoder = CallbackDecoder(decode_step);
    search_jobs(&mut decoder, jobs.iter().enumerate(), &options, jobs.len()).map(sort_by_job_index)
}

/// A model loaded for the CPU engine.
#[pyclass(frozen)]
struct CpuModel {
    source_encoder: SourceEncoder,
    backbone: Transformer,
}

#[pymethods]
impl CpuModel {
    /// Loads a model of `architecture`. `get_weight(name)` returns an array, or None if absent.
    ///
    /// If `use_int8` is None, int8 is used if the CPU has a kernel that is faster than float32.
    #[new]
    fn new(
        get_weight: Bound<PyAny>,
        architecture: Architecture,
        use_int8: Option<bool>,
    ) -> PyResult<Self> {
        let copy_weight = |name: &str| -> PyResult<_> {
            let array: Option<PyReadonlyArrayDyn<f32>> = get_weight.call1((name,))?.extract()?;
            Ok(array.map(|array| array.to_vec()).transpose()?)
        };
        let read_weight = |name: &str| {
            copy_weight(name).map_err(|error| format!("cannot read the weight {name}: {error}"))
        };
        let int8_kernel = Some(Int8Kernel::detect_supported()[0])
            .filter(|kernel| use_int8.unwrap_or(kernel.is_fast));
        let loader = WeightLoader { read_weight: &read_weight, int8_kernel };
        Ok(Self {
            source_encoder: SourceEncoder::new(&loader, &architecture)
                .map_err(PyValueError::new_err)?,
            backbone: Transformer::new(&loader, &architecture).map_err(PyValueError::new_err)?,
        })
    }
}

/// Searches `jobs` under `options`, `batch_size` at a time, on up to `max_threads` threads. Returns
/// their n-best lists.
///
/// Each of the ensemble's `members` is a model, its source batch, and each sentence's source
/// length. `check_interrupt` is polled, and an exception from it aborts the search.
#[pyfunction]
fn search_on_cpu(
    py: Python,
    members: Vec<(Py<CpuModel>, Bound<PyAny>, Vec<usize>)>,
    jobs: Vec<SearchJob>,
    options: SearchOptions,
    batch_size: usize,
    max_threads: usize,
    check_interrupt: Py<PyAny>,
) -> PyResult<NBestLists> {
    let extract_member =
        |(model, batch, lengths)| Ok((model, extract_source_batch(&batch)?, lengths));
    let members: Vec<(Py<CpuModel>, _, Vec<_>)> =
        members.into_iter().map(extract_member).collect::<PyResult<_>>()?;
    py.detach(|| {
        let embeddings = Vec::from_iter(members.iter().map(|(model, batch, _)| {
            let CpuModel { source_encoder, backbone } = model.get();
            source_encoder.embed_source(batch, backbone)
        }));
        let members = members.iter().zip(&embeddings).map(|((model, _, lengths), embeddings)| {
            let (model, mut remainder) = (&model.get().backbone, &embeddings[..]);
            let split_sentence = |length| {
                let sentence = remainder.split_off(..length * model.width);
                sentence.expect("the source lengths should sum to at most the position count")
            };
            EnsembleMember { model, sources: lengths.iter().map(split_sentence).collect() }
        });
        let poll_interrupt = || {
            Python::attach(|py| {
                py.check_signals().and_then(|()| check_interrupt.call0(py).map(drop))
            })
        };
        let members = Vec::from_iter(members);
        cpu::search_in_parallel(&members, &jobs, &options, batch_size, max_threads, poll_interrupt)
    })
    .map(sort_by_job_index)
}

/// Returns the clipped n-gram matches between all pairs of `texts`, as flat `[order, text, text]`.
///
/// Character orders up to `max_character_order` precede word orders up to `max_word_order`.
#[pyfunction]
fn count_shared_ngrams(
    py: Python<'_>,
    texts: Vec<Vec<PyBackedStr>>,
    max_character_order: usize,
    max_word_order: usize,
) -> Bound<'_, PyArray1<u32>> {
    let collect_characters =
        |words: &Vec<PyBackedStr>| words.iter().flat_map(|word| word.chars()).collect();
    let characters = Vec::from_iter(texts.iter().map(collect_characters));
    let character_matches = crate::count_shared_ngrams(&characters, max_character_order);
    let word_matches = crate::count_shared_ngrams(&texts, max_word_order);
    PyArray1::from_vec(py, [character_matches, word_matches].concat())
}

fn sort_by_job_index(mut results: Vec<(usize, Vec<Hypothesis>)>) -> NBestLists {
    results.sort_by_key(|&(job_index, _)| job_index);
    results.into_iter().map(|(_, hypotheses)| hypotheses).collect()
}

fn extract_source_batch(batch: &Bound<PyAny>) -> PyResult<SourceBatch> {
    let extract_indices = |object: &Bound<PyAny>, attribute: &str| -> PyResult<Vec<usize>> {
        let array: PyReadonlyArray1<i64> = object.getattr(attribute)?.extract()?;
        Ok(array.as_array().iter().map(|&index| index as usize).collect())
    };
    let extract_nodes = |nodes: Bound<PyAny>| -> PyResult<NodeBatch> {
        let graphs = nodes.getattr("graphs")?;
        Ok(NodeBatch {
            token_ptr: extract_indices(&nodes, "token_ptr")?,
            token_index: extract_indices(&nodes, "token_index")?,
            role: extract_indices(&nodes, "role")?,
            position: extract_indices(&nodes, "position")?,
            gloss_index: extract_indices(&nodes, "gloss_index")?,
            gloss_ptr: extract_indices(&graphs, "gloss_ptr")?,
            sender: extract_indices(&graphs, "sender")?,
            receiver: extract_indices(&graphs, "receiver")?,
            message_counts: graphs.getattr("message_counts")?.extract()?,
        })
    };
    let nodes = Some(batch.getattr("nodes")?).filter(|nodes| !nodes.is_none());
    Ok(SourceBatch {
        nodes: nodes.map(extract_nodes).transpose()?,
        token_ids: extract_indices(batch, "token_ids")?,
        token_index: extract_indices(batch, "token_index")?,
    })
}

/// Adds all of this crate's classes and functions to `module`.
pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::coverage::python::register_bindings(module)?;
    crate::training::python::register_bindings(module)?;
    Hypothesis::register_class(module)?;
    module.add_class::<CpuModel>()?;
    module.add_function(wrap_pyfunction!(crate::beam::compute_length_penalty, module)?)?;
    module.add_function(wrap_pyfunction!(crate::beam::compute_score, module)?)?;
    module.add_function(wrap_pyfunction!(count_shared_ngrams, module)?)?;
    module.add_function(wrap_pyfunction!(search_on_cpu, module)?)?;
    module.add_function(wrap_pyfunction!(search_with_callback, module)?)
}
