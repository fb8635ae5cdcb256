//! Files that are never read, each refused with the line of Python that converts it.

use std::path::Path;

use crate::Error;

/// The refusal for a file with this name, if its extension calls for one.
pub fn refusal(name: &str) -> Option<Error> {
    let (what, to, line) = match crate::extension(name).as_str() {
        "pt" | "pth" => (
            "this is a PyTorch pickle, and patchlens never runs one",
            "npy",
            "import numpy, torch; numpy.save(OUT, torch.load(IN, 'cpu', weights_only=True).detach().numpy())",
        ),
        "pkl" | "pickle" => (
            "this is a pickle, and patchlens never runs one",
            "npy",
            "import numpy; numpy.save(OUT, numpy.load(IN, allow_pickle=True), allow_pickle=False)",
        ),
        "parquet" => (
            "patchlens does not read Parquet",
            "jsonl",
            "import pandas; pandas.read_parquet(IN).to_json(OUT, orient='records', lines=True)",
        ),
        _ => return None,
    };
    Some(convert(name, what, to, line))
}

pub(crate) fn pickled_array(name: &str) -> Error {
    let line = "import numpy; a = numpy.load(IN, allow_pickle=True).tolist(); \
                numpy.savez(OUT, **(a if isinstance(a, dict) else {'data': a}), allow_pickle=False)";
    convert(name, "the array holds pickled objects, and patchlens never runs a pickle", "npz", line)
}

pub(crate) fn nifti_2(name: &str) -> Error {
    let line = "import nibabel; nibabel.save(nibabel.Nifti1Image.from_image(nibabel.load(IN)), OUT)";
    convert(name, "patchlens reads NIfTI-1, and this is NIfTI-2", "1.nii.gz", line)
}

fn convert(name: &str, what: &str, extension: &str, line: &str) -> Error {
    // A JSON string is also a Python one.
    let quoted = |path: &Path| serde_json::Value::from(path.to_string_lossy()).to_string();
    let [from, to] = [quoted(Path::new(name)), quoted(&Path::new(name).with_extension(extension))];
    let line = line.split("IN").map(|part| part.replace("OUT", &to)).collect::<Vec<_>>().join(&from);
    Error::unsupported(name, format!("{what}; if you trust the file, convert it in Python: {line}"))
}
