//! Python bindings for coverage.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::{
    Addition, CoverageReport, CoverageScorer, CoverageTable, NEGATION_FORM, Omission, WordLink,
};
use crate::named_tuple::{NamedTuple, impl_named_tuple};

impl_named_tuple!(CoverageReport { links, omissions, additions, reordering_cost });
impl_named_tuple!(WordLink { offset, word, form_index, is_covering });
impl_named_tuple!(Omission { form_index, probability });
impl_named_tuple!(Addition { offset, word, probability, is_repeated });

/// A model's coverage statistics, parsed from `json`. `token_strings` is indexed by token id.
#[pyclass(frozen, name = "CoverageTable")]
struct PyCoverageTable(Arc<CoverageTable>);

#[pymethods]
impl PyCoverageTable {
    #[new]
    fn new(json: &str, token_strings: Vec<String>) -> PyResult<Self> {
        let table = CoverageTable::from_json(json, token_strings).map_err(PyValueError::new_err)?;
        Ok(Self(Arc::new(table)))
    }

    /// Returns the scorer for a sentence's `forms`. See `CoverageScorer::new` for the indices.
    fn build_scorer(
        &self,
        forms: Vec<PyBackedStr>,
        copied_indices: Vec<usize>,
        optional_indices: Vec<usize>,
    ) -> PyCoverageScorer {
        let scorer =
            CoverageScorer::new(self.0.clone(), &forms, &copied_indices, &optional_indices);
        PyCoverageScorer(Arc::new(scorer))
    }
}

/// Scores the coverage of one sentence's forms.
#[pyclass(frozen, name = "CoverageScorer")]
struct PyCoverageScorer(Arc<CoverageScorer>);

#[pymethods]
impl PyCoverageScorer {
    /// Aligns the words of `text` with the forms, and returns the links and violations.
    fn build_report(&self, text: &str) -> CoverageReport {
        self.0.build_report(text)
    }
}

/// Returns the scorer that `object` wraps, or `None` if `object` is Python's None.
pub fn extract_scorer(object: &Bound<PyAny>) -> PyResult<Option<Arc<CoverageScorer>>> {
    let scorer: Option<PyRef<PyCoverageScorer>> = object.extract()?;
    Ok(scorer.map(|scorer| scorer.0.clone()))
}

/// Adds the coverage classes and functions to `module`.
pub fn register_bindings(module: &Bound<'_, PyModule>) -> PyResult<()> {
    CoverageReport::register_class(module)?;
    WordLink::register_class(module)?;
    Omission::register_class(module)?;
    Addition::register_class(module)?;
    module.add_class::<PyCoverageTable>()?;
    module.add_class::<PyCoverageScorer>()?;
    module.add("NEGATION_FORM", NEGATION_FORM)?;
    module.add_function(wrap_pyfunction!(super::scorer::compute_violation_cost, module)?)?;
    module.add_function(wrap_pyfunction!(super::words::split_words, module)?)
}
