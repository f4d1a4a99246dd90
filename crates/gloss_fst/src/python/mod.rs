//! Python bindings for the parser. A `max_threads` of 0 means one thread per core.

mod arrow;
mod column;
mod file;
mod json;

use numpy::ndarray::{Array2, ArrayView1};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyList, PyString, PyTuple};
use pyo3_arrow::PyRecordBatch;
use pyo3_arrow::input::AnyArray;

use crate::error::check_size;
use crate::sentences::{Gap, Sentences};
use crate::transducer::Transducer;
use crate::{BUILT_IN_SCHEMES, Batch, Error, Scheme, StringList};

pyo3::import_exception!(gigr.errors, GigrError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        GigrError::new_err(error.to_string())
    }
}

/// Nodes as (text, role, rule), the root, and edges as (source, target, relation).
type GraphTuple<'a> = (Vec<[&'a str; 3]>, u32, Vec<(u32, u32, &'a str)>);

/// A scheme compiled from the text `toml`. A `batch` argument must come from this scheme.
#[pyclass(frozen, name = "Scheme")]
struct PyScheme(Scheme);

#[pymethods]
impl PyScheme {
    #[new]
    fn new(toml: &str) -> PyResult<Self> {
        Ok(Self(Scheme::from_toml(toml)?))
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn rules(&self) -> &[String] {
        self.0.rules()
    }

    #[getter]
    fn roles(&self) -> &[String] {
        self.0.roles()
    }

    #[getter]
    fn relations(&self) -> &[String] {
        self.0.relations()
    }

    /// Returns the scheme as TOML, with `extends` resolved.
    fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    /// Returns a copy with `rules` and `relations` disabled.
    fn without(&self, rules: Vec<String>, relations: Vec<String>) -> PyResult<Self> {
        Ok(Self(self.0.without(&rules, &relations)?))
    }

    /// Returns the nodes, the root and the edges of `gloss`.
    fn parse_gloss<'py>(&self, py: Python<'py>, gloss: &str) -> PyResult<Bound<'py, PyAny>> {
        let scheme = &self.0;
        let mut transducer = Transducer::new(&scheme.tables);
        transducer.parse_gloss(gloss);
        let nodes = transducer.nodes.iter().map(|node| scheme.describe_node(gloss, node));
        let edges = transducer
            .edges
            .iter()
            .map(|edge| (edge.source, edge.target, &*scheme.relations()[edge.relation as usize]));
        let graph: GraphTuple = (nodes.collect(), transducer.root, edges.collect());
        Ok(graph.into_pyobject(py)?.into_any())
    }

    /// Returns the batch of the iterable `lines`. An item that is not a `str` is an empty sentence,
    /// unless `check_missing(index, item)` raises.
    fn parse_lines(
        &self,
        py: Python<'_>,
        lines: &Bound<'_, PyAny>,
        check_missing: &Bound<'_, PyAny>,
        max_threads: usize,
    ) -> PyResult<PyBatch> {
        // The tuple holds a reference to every line, even if another thread mutates `lines`.
        let lines = collect_lines(lines)?;
        let mut texts = Vec::with_capacity(lines.len());
        for (index, line) in lines.iter_borrowed().enumerate() {
            texts.push(match line.extract::<&str>() {
                Ok(text) => text,
                Err(_) if line.is_instance_of::<PyString>() => {
                    return Err(build_unicode_error(index));
                }
                Err(_) => check_missing.call1((index, line)).map(|_| "")?,
            });
        }
        Ok(PyBatch(py.detach(|| Batch::parse_lines(&self.0, &texts, max_threads))?))
    }

    /// Returns the batch of the Arrow string array `column`, which is not copied.
    fn parse_arrow(
        &self,
        py: Python<'_>,
        column: AnyArray,
        max_threads: usize,
    ) -> PyResult<PyBatch> {
        let column = column.into_chunked_array()?;
        py.detach(|| column::parse_column(&self.0, column.chunks(), max_threads)).map(PyBatch)
    }

    /// Returns the batch of `blocks` of complete lines, whose total size is about `byte_count`.
    fn parse_blocks(
        &self,
        py: Python<'_>,
        blocks: Py<PyAny>,
        byte_count: usize,
        max_threads: usize,
    ) -> PyResult<PyBatch> {
        py.detach(|| file::parse_blocks(&self.0, &blocks, byte_count, max_threads)).map(PyBatch)
    }

    /// Returns the batch with the pickled `glosses`, `sentence_ptr`, `gloss_type` and `gaps`.
    fn restore_batch(
        &self,
        glosses: Vec<PyBackedStr>,
        sentence_ptr: PyReadonlyArray1<'_, i32>,
        gloss_type: PyReadonlyArray1<'_, i32>,
        gaps: Vec<(u32, u32)>,
    ) -> PyResult<PyBatch> {
        let build_gap = |(gloss_index, character_count)| Gap { gloss_index, character_count };
        let sentences = Sentences {
            sentence_ptr: sentence_ptr.to_vec()?,
            gloss_type: gloss_type.to_vec()?,
            gaps: gaps.into_iter().map(build_gap).collect(),
        };
        let mut strings = StringList::default();
        glosses.iter().for_each(|gloss| strings.push(gloss));
        Ok(PyBatch(Batch::new(&self.0, sentences, strings)?))
    }

    /// Returns `batch` as UTF-8 JSON Lines. `explain` adds each node's rule.
    fn to_json_lines<'py>(
        &self,
        py: Python<'py>,
        batch: &PyBatch,
        explain: bool,
    ) -> Bound<'py, PyArray1<u8>> {
        py.detach(|| json::serialize_batch(&batch.0, &self.0, explain)).into_pyarray(py)
    }

    /// Returns `batch` as a record batch. `explain` adds rules, and `ids` adds type and form ids.
    fn to_arrow(
        &self,
        py: Python<'_>,
        batch: &PyBatch,
        explain: bool,
        ids: Option<[PyReadonlyArray1<'_, i32>; 2]>,
    ) -> PyResult<PyRecordBatch> {
        let ids = match &ids {
            Some([type_ids, form_ids]) => Some([type_ids.as_slice()?, form_ids.as_slice()?]),
            None => None,
        };
        let record_batch =
            py.detach(|| arrow::build_record_batch(&batch.0, &self.0, explain, ids))?;
        Ok(PyRecordBatch::new(record_batch))
    }

    /// Returns the start and end character offsets of each node of `batch` in its line.
    fn compute_node_spans<'py>(
        &self,
        py: Python<'py>,
        batch: &PyBatch,
    ) -> Bound<'py, PyArray2<i32>> {
        Array2::from(py.detach(|| batch.0.compute_node_spans(&self.0))).into_pyarray(py)
    }

    /// Returns the rule id of each node of `batch`.
    fn compute_node_rules<'py>(
        &self,
        py: Python<'py>,
        batch: &PyBatch,
    ) -> Bound<'py, PyArray1<u8>> {
        py.detach(|| batch.0.compute_node_rules(&self.0)).into_pyarray(py)
    }

    /// Returns a new batch of the sentences of `batch` at `indices`.
    fn take_sentences(
        &self,
        batch: &PyBatch,
        indices: PyReadonlyArray1<'_, usize>,
    ) -> PyResult<PyBatch> {
        Ok(PyBatch(batch.0.take_sentences(&self.0, indices.as_slice()?)?))
    }

    /// Returns one batch of the sentences of all `batches`.
    fn concat_batches(&self, batches: Vec<PyRef<'_, PyBatch>>) -> PyResult<PyBatch> {
        let batches: Vec<_> = batches.iter().map(|batch| &batch.0).collect();
        Ok(PyBatch(Batch::concat(&self.0, &batches)?))
    }
}

/// Returns the items of the iterable `lines`. Fails as soon as they exceed a batch's size limit.
fn collect_lines<'py>(lines: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    check_size(lines.len().unwrap_or(0), "sentences")?;
    if let Ok(list) = lines.cast_exact::<PyList>() {
        return Ok(list.to_tuple());
    }
    let (mut items, mut character_count) = (Vec::new(), 0);
    for item in lines.try_iter()? {
        let item = item?;
        character_count += item.cast::<PyString>().map_or(Ok(0), |line| line.len())?;
        check_size(character_count, "bytes of text")?;
        check_size(items.len() + 1, "sentences")?;
        items.push(item);
    }
    PyTuple::new(lines.py(), items)
}

fn build_unicode_error(line_index: usize) -> PyErr {
    GigrError::new_err(format!(
        "lines[{line_index}] is not valid Unicode; check the encoding used to read the input"
    ))
}

/// Parsed sentences.
#[pyclass(frozen, eq, name = "Batch")]
#[derive(PartialEq)]
struct PyBatch(Batch);

impl PyBatch {
    /// Returns a read-only NumPy view of the slice that `get_slice` selects from `batch`.
    fn borrow_array<'py>(
        batch: &Bound<'py, Self>,
        get_slice: fn(&Batch) -> &[i32],
    ) -> Bound<'py, PyArray1<i32>> {
        let view = ArrayView1::from(get_slice(&batch.get().0));
        // SAFETY: the class is frozen, so its vectors are never reallocated, and the array holds a
        // reference to it. NumPy cannot make the array writable again, because its base object
        // exposes no writable buffer.
        let array = unsafe { PyArray1::borrow_from_array(&view, batch.clone().into_any()) };
        array.readwrite().make_nonwriteable();
        array
    }
}

#[pymethods]
impl PyBatch {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn sentence_ptr<'py>(batch: &Bound<'py, Self>) -> Bound<'py, PyArray1<i32>> {
        Self::borrow_array(batch, Batch::sentence_ptr)
    }

    #[getter]
    fn gloss_type<'py>(batch: &Bound<'py, Self>) -> Bound<'py, PyArray1<i32>> {
        Self::borrow_array(batch, Batch::gloss_type)
    }

    /// Returns the distinct glosses, indexed by type id.
    fn get_glosses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.0.glosses().iter())
    }

    /// Returns the distinct components, indexed by form id.
    fn get_forms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.0.forms().iter())
    }

    /// Returns the glosses of the sentence at `index`.
    fn get_sentence(&self, index: usize) -> Vec<&str> {
        self.0.sentence_glosses(index).collect()
    }

    /// Returns (gloss index, character count) for each irregular run of whitespace.
    fn get_gaps(&self) -> Vec<(u32, u32)> {
        self.0.sentences.gaps.iter().map(|gap| (gap.gloss_index, gap.character_count)).collect()
    }

    /// Returns a batch with one sentence per distinct gloss, and the same ids.
    fn build_type_batch(&self) -> Self {
        Self(self.0.build_type_batch())
    }

    /// Returns the arrays of `Graphs` in declaration order, built on up to `max_threads` threads.
    fn build_graphs<'py>(
        &self,
        py: Python<'py>,
        max_threads: usize,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let graphs = py.detach(|| self.0.build_graphs(max_threads))?;
        let arrays = (
            graphs.gloss_ptr.into_pyarray(py),
            graphs.root.into_pyarray(py),
            graphs.node_form.into_pyarray(py),
            graphs.node_role.into_pyarray(py),
            graphs.edge_ptr.into_pyarray(py),
            graphs.edge_src.into_pyarray(py),
            graphs.edge_relation.into_pyarray(py),
        );
        arrays.into_pyobject(py)
    }
}

/// Adds the parser's classes and `BUILT_IN_SCHEMES` to `module`.
pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyScheme>()?;
    module.add_class::<PyBatch>()?;
    module.add("BUILT_IN_SCHEMES", BUILT_IN_SCHEMES)
}
