//! Conversion of Rust structs to Python named tuples.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};

/// A struct that converts to a `collections.namedtuple`. `impl_named_tuple!` implements it.
pub trait NamedTuple {
    /// The name of the Python class.
    const NAME: &str;

    /// Returns the Python class, which the first call creates.
    fn python_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>>;

    /// Adds the Python class to `module`.
    fn register_class(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add(Self::NAME, Self::python_class(module.py())?)
    }
}

/// Returns a new named tuple class in `gigr._native`, with `name` and `field_names`.
pub fn create_class(py: Python<'_>, name: &str, field_names: &[&str]) -> PyResult<Py<PyType>> {
    let keywords = PyDict::new(py);
    keywords.set_item("module", "gigr._native")?;
    let factory = py.import("collections")?.getattr("namedtuple")?;
    Ok(factory.call((name, field_names), Some(&keywords))?.cast_into::<PyType>()?.unbind())
}

/// Returns an instance of `class` that holds `fields`.
///
/// Calls `tuple.__new__` directly, because the class's own constructor is Python code and slower.
pub fn create_instance<'py>(
    class: &Bound<'py, PyType>,
    fields: Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    static TUPLE_NEW: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = class.py();
    let get_constructor = || py.get_type::<PyTuple>().getattr("__new__").map(Bound::unbind);
    TUPLE_NEW.get_or_try_init(py, get_constructor)?.bind(py).call1((class, fields))
}

/// Implements [`NamedTuple`] and `IntoPyObject` for struct `$name`, given all its fields in order.
macro_rules! impl_named_tuple {
    ($name:ident { $($field:ident),+ }) => {
        impl $crate::named_tuple::NamedTuple for $name {
            const NAME: &str = stringify!($name);

            fn python_class(py: Python<'_>) -> PyResult<&Bound<'_, pyo3::types::PyType>> {
                use pyo3::{sync::PyOnceLock, types::PyType};

                static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
                let field_names = [$(stringify!($field)),+];
                let create = || $crate::named_tuple::create_class(py, Self::NAME, &field_names);
                Ok(CLASS.get_or_try_init(py, create)?.bind(py))
            }
        }

        impl<'py> IntoPyObject<'py> for $name {
            type Target = PyAny;
            type Output = Bound<'py, PyAny>;
            type Error = PyErr;

            fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
                let Self { $($field),+ } = self;
                let class = <Self as $crate::named_tuple::NamedTuple>::python_class(py)?;
                $crate::named_tuple::create_instance(class, ($($field,)+).into_pyobject(py)?)
            }
        }
    };
}

pub(crate) use impl_named_tuple;
