//! The extension module `gigr._native`, which is private to the Python package.

use pyo3::prelude::*;

#[cfg(target_os = "linux")]
mod huge_pages;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    gloss_fst::python::register_bindings(module)?;
    engine::python::register_bindings(module)
}
