//! The native half of sayso for Python. Every function releases the GIL while it works.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(sayso, SaysoError, PyException, "Any error of sayso's.");
pyo3::create_exception!(sayso, EnvelopeError, SaysoError, "Text in the wrong role, or blocks that cannot be sent.");

#[pymodule]
mod _native {
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use pyo3::types::PyString;
    use sayso_bridge::{Bridge, Failure, Language};

    #[pymodule_export]
    use super::{EnvelopeError, SaysoError};

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// A Python string may hold half a surrogate pair, as JSON may. So strings are read lossily, not refused.
    type Text<'py> = Bound<'py, PyString>;

    fn raise(failure: Failure) -> PyErr {
        SaysoError::new_err(failure.to_string())
    }

    #[pyfunction]
    fn envelope(py: Python<'_>, request: &Text<'_>) -> PyResult<String> {
        let request = request.to_string_lossy();
        py.detach(|| sayso_bridge::envelope(&request)).map_err(|failure| EnvelopeError::new_err(failure.to_string()))
    }

    #[pyclass(frozen)]
    struct Guard(Bridge);

    #[pymethods]
    impl Guard {
        #[new]
        fn new(py: Python<'_>, home: Option<PathBuf>, config: Option<&str>) -> PyResult<Self> {
            py.detach(|| Bridge::open(Language::Python, home.as_deref(), config)).map(Self).map_err(raise)
        }

        fn call(&self, py: Python<'_>, request: &Text<'_>) -> PyResult<String> {
            let request = request.to_string_lossy();
            py.detach(|| self.0.call(&request)).map_err(raise)
        }

        fn admit_at_once(
            &self,
            py: Python<'_>,
            conversation: &str,
            call_id: &str,
            tool: &str,
            arguments: &Text<'_>,
        ) -> Option<Self> {
            let arguments = arguments.to_string_lossy();
            py.detach(|| self.0.admit_at_once(conversation, call_id, tool, &arguments)).map(Self)
        }

        fn observe_at_once(
            &self,
            py: Python<'_>,
            conversation: &str,
            call_id: &Text<'_>,
            text: &Text<'_>,
            is_json: bool,
        ) -> bool {
            let (call_id, text) = (call_id.to_string_lossy(), text.to_string_lossy());
            py.detach(|| self.0.observe_at_once(conversation, &call_id, &text, is_json))
        }

        fn converse(
            &self,
            py: Python<'_>,
            conversation: &str,
            request: &Text<'_>,
            text: &Text<'_>,
        ) -> PyResult<String> {
            let (request, text) = (request.to_string_lossy(), text.to_string_lossy());
            py.detach(|| self.0.converse(conversation, &request, &text)).map_err(raise)
        }
    }
}
