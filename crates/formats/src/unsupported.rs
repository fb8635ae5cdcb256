//! Files that patchlens never reads. Each is refused with the line of Python that converts it to a supported format.

use std::path::Path;

use crate::{Error, extension};

/// Why a kind of file is refused, and how to convert it.
struct Conversion {
    reason: &'static str,
    new_extension: &'static str,
    /// A line of Python, in which `IN` and `OUT` are placeholders for the paths of the old and the new file.
    python: &'static str,
}

const PYTORCH: Conversion = Conversion {
    reason: "this is a PyTorch pickle, and patchlens never runs one",
    new_extension: "npy",
    python: "import numpy, torch; numpy.save(OUT, torch.load(IN, 'cpu', weights_only=True).detach().numpy())",
};

const PICKLE: Conversion = Conversion {
    reason: "this is a pickle, and patchlens never runs one",
    new_extension: "npy",
    python: "import numpy; numpy.save(OUT, numpy.load(IN, allow_pickle=True), allow_pickle=False)",
};

const PARQUET: Conversion = Conversion {
    reason: "patchlens does not read Parquet",
    new_extension: "jsonl",
    python: "import pandas; pandas.read_parquet(IN).to_json(OUT, orient='records', lines=True)",
};

const PICKLED_ARRAY: Conversion = Conversion {
    reason: "the array holds pickled objects, and patchlens never runs a pickle",
    new_extension: "npz",
    python: "import numpy; a = numpy.load(IN, allow_pickle=True).tolist(); \
             numpy.savez(OUT, **(a if isinstance(a, dict) else {'data': a}), allow_pickle=False)",
};

const NIFTI_2: Conversion = Conversion {
    reason: "patchlens reads NIfTI-1, and this is NIfTI-2",
    new_extension: "1.nii.gz",
    python: "import nibabel; nibabel.save(nibabel.Nifti1Image.from_image(nibabel.load(IN)), OUT)",
};

/// The refusal for a file with this name, if its extension calls for one.
pub fn refusal(name: &str) -> Option<Error> {
    let conversion = match extension(name).as_str() {
        "pt" | "pth" => PYTORCH,
        "pkl" | "pickle" => PICKLE,
        "parquet" => PARQUET,
        _ => return None,
    };
    Some(conversion.refuse(name))
}

/// The refusal for a `.npy` file of Python objects.
pub(crate) fn pickled_array(name: &str) -> Error {
    PICKLED_ARRAY.refuse(name)
}

/// The refusal for a file in version 2 of NIfTI.
pub(crate) fn nifti_2(name: &str) -> Error {
    NIFTI_2.refuse(name)
}

impl Conversion {
    fn refuse(&self, name: &str) -> Error {
        let old_path = python_string(Path::new(name));
        let new_path = python_string(&Path::new(name).with_extension(self.new_extension));
        // Splitting first leaves alone a path that itself holds `IN` or `OUT`.
        let parts: Vec<String> = self.python.split("IN").map(|part| part.replace("OUT", &new_path)).collect();
        let line = parts.join(&old_path);
        Error::unsupported(name, format!("{}; if you trust the file, convert it in Python: {line}", self.reason))
    }
}

/// A path in quotes. A JSON string is also a Python one.
fn python_string(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}
