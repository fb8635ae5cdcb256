//! The table of the formats that patchlens knows of but does not read.

use std::path::Path;

use super::conversion::{Conversion, Targets};
use crate::{Blob, Error, Result, extension, zarr};

/// A format that patchlens does not read: how it is recognised, and how it is converted.
pub struct UnreadFormat {
    /// What messages call the format.
    pub name: &'static str,
    /// Whether opening such a file in Python may run code from it.
    pub is_pickle: bool,
    /// Whether the extension counts even if the file starts as a format that is read, as a PyTorch zip file does.
    pub(super) is_refused_by_name: bool,
    extensions: &'static [&'static str],
    /// What to convert within a source, if that is not every file with the extension.
    pattern: Option<&'static str>,
    /// Whether a file's first [`Self::SIGNATURE_BYTES`] bytes are those of the format.
    has_signature: fn(&[u8]) -> bool,
    conversion: Option<Conversion>,
}

impl UnreadFormat {
    /// DICOM's signature ends here, and all the others earlier.
    pub(crate) const SIGNATURE_BYTES: u64 = 132;

    /// The format that a file's extension stands for.
    pub fn of_name(name: &str) -> Option<&'static Self> {
        let extension = extension(name);
        FORMATS.iter().find(|format| format.extensions.contains(&extension.as_str()))
    }

    /// The format whose signature a file has.
    pub fn of_contents(blob: &dyn Blob) -> Result<Option<&'static Self>> {
        let mut start = vec![0; blob.size_bytes()?.min(Self::SIGNATURE_BYTES) as usize];
        blob.read_at(0, &mut start)?;
        Ok(Self::of_first_bytes(&start))
    }

    pub(crate) fn of_first_bytes(start: &[u8]) -> Option<&'static Self> {
        FORMATS.iter().find(|format| (format.has_signature)(start))
    }

    /// The error for one file in this format.
    pub fn refuse(&self, name: &str) -> Error {
        self.refuse_with(name, &Targets::File(name))
    }

    /// As [`Self::refuse`], with advice that converts every such file in the local `folder`.
    pub fn refuse_all_in(&self, folder: &Path, name: &str) -> Error {
        let pattern = match (self.pattern, name.rsplit_once('.')) {
            (Some(pattern), _) if pattern.ends_with('/') || name.ends_with(pattern.trim_start_matches('*')) => {
                pattern.to_owned()
            }
            (_, Some((_, ending))) if self.extensions.contains(&extension(name).as_str()) => format!("*.{ending}"),
            _ => return self.refuse(name),
        };
        self.refuse_with(name, &Targets::Matches { folder, pattern })
    }

    fn refuse_with(&self, name: &str, targets: &Targets) -> Error {
        let reason = if self.is_pickle {
            format!("this is {}, and patchlens never runs a pickle", self.name)
        } else {
            format!("patchlens does not read {}", self.name)
        };
        let advice = match &self.conversion {
            Some(conversion) => conversion.advice(targets, if self.is_pickle { "if you trust it, " } else { "" }),
            None => "export it as TIFF, NIfTI or npy with the software that made it".to_owned(),
        };
        Error::unsupported(name, format!("{reason}; {advice}"))
    }

    const fn new(name: &'static str, extensions: &'static [&'static str]) -> Self {
        Self {
            name,
            is_pickle: false,
            is_refused_by_name: false,
            extensions,
            pattern: None,
            has_signature: |_| false,
            conversion: None,
        }
    }

    const fn signature(mut self, has_signature: fn(&[u8]) -> bool) -> Self {
        self.has_signature = has_signature;
        self
    }

    const fn converts_to(mut self, result: &'static str, python: &'static [&'static str]) -> Self {
        self.conversion = Some(Conversion { result, python });
        self
    }

    const fn pattern(mut self, pattern: &'static str) -> Self {
        self.pattern = Some(pattern);
        self
    }

    const fn refused_by_name(mut self) -> Self {
        self.is_refused_by_name = true;
        self
    }

    const fn pickle(mut self) -> Self {
        self.is_pickle = true;
        self.refused_by_name()
    }
}

const FORMATS: &[UnreadFormat] = &[
    // A series is converted from its folder, whatever its files are called, so the pattern matches every folder.
    UnreadFormat::new("DICOM", &["dcm", "dicom", "ima"])
        .pattern("**/")
        .signature(|start| has_at(start, 128, b"DICM"))
        .converts_to("a NIfTI file of each series", &[WRITE_DICOM_SERIES]),
    UnreadFormat::new("NRRD", &["nrrd", "nhdr"]).signature(|start| start.starts_with(b"NRRD000")).converts_to(
        "NIfTI",
        &["import SimpleITK as s; image = s.ReadImage(p, imageIO='NrrdImageIO')", WRITE_ITK_IMAGE],
    ),
    UnreadFormat::new("MetaImage", &["mha", "mhd"])
        .signature(|start| start.starts_with(b"ObjectType = Image"))
        .converts_to(
            "NIfTI",
            &["import SimpleITK as s; image = s.ReadImage(p, imageIO='MetaImageIO')", WRITE_ITK_IMAGE],
        ),
    UnreadFormat::new("FreeSurfer's MGH", &["mgz", "mgh"]).converts_to("NIfTI", &[WRITE_WITH_NIBABEL]),
    UnreadFormat::new("Parquet", &["parquet"])
        .signature(|start| start.starts_with(b"PAR1"))
        .refused_by_name()
        .converts_to(ROWS_RESULT, &[READ_PARQUET, WRITE_ROWS]),
    UnreadFormat::new("Arrow", &["arrow", "feather"])
        .signature(|start| start.starts_with(b"ARROW1"))
        .converts_to(ROWS_RESULT, &[READ_ARROW, WRITE_ROWS]),
    UnreadFormat::new("TFRecord", &["tfrecord", "tfrecords", "tfrec"])
        .signature(is_tfrecord)
        .converts_to(ROWS_RESULT, &[READ_TFRECORD, WRITE_ROWS]),
    UnreadFormat::new("LMDB", &["mdb"])
        .pattern("data.mdb")
        .signature(|start| has_at(start, 16, &0xbeef_c0de_u32.to_le_bytes()))
        .converts_to("a folder of the image files that it holds", &[READ_LMDB, WRITE_ROWS]),
    UnreadFormat::new("a PyTorch file", &["pt", "pth"]).pickle().converts_to(
        "npy or npz",
        &["import numpy, torch; t = torch.load(p, 'cpu', weights_only=True)", WRITE_TENSORS],
    ),
    UnreadFormat::new("safetensors", &["safetensors"]).converts_to(
        "npz",
        &["import numpy, torch, safetensors.torch; t = safetensors.torch.load_file(p)", WRITE_TENSORS],
    ),
    UnreadFormat::new("a pickled object", &["pkl", "pickle"]).pickle().converts_to("npy or npz", &[WRITE_PICKLE]),
    UnreadFormat::new("MATLAB files before version 7.3", &[])
        .pattern("*.mat")
        .signature(|start| start.starts_with(b"MATLAB 5.0"))
        .converts_to("npz", &[WRITE_MATLAB]),
    UnreadFormat::new("video", &["mp4", "m4v", "mov", "avi", "mkv", "webm", "mpg", "mpeg"])
        .converts_to("a folder of its frames", &[WRITE_FRAMES]),
    UnreadFormat::new("BMP", &["bmp"])
        .signature(|start| start.starts_with(b"BM") && has_at(start, 6, &[0; 4]))
        .converts_to("PNG", &[WRITE_PNG]),
    UnreadFormat::new("GIF", &["gif"])
        .signature(|start| start.starts_with(b"GIF8"))
        .converts_to("a PNG of its first frame", &[WRITE_PNG]),
    UnreadFormat::new("Netpbm", &["ppm", "pgm", "pbm", "pnm"]).converts_to("PNG", &[WRITE_PNG]),
    UnreadFormat::new("JPEG 2000", &["jp2", "j2k"])
        .signature(|start| has_at(start, 4, b"jP  "))
        .converts_to("PNG", &[WRITE_PNG]),
    UnreadFormat::new("AVIF", &["avif"])
        .signature(|start| has_at(start, 4, b"ftypavif"))
        .converts_to("PNG", &[WRITE_PNG]),
    UnreadFormat::new("TGA", &["tga"]).converts_to("PNG", &[WRITE_PNG]),
    UnreadFormat::new("HEIC", &["heic", "heif"]).signature(|start| has_at(start, 4, b"ftypheic")),
    UnreadFormat::new("OpenEXR", &["exr"]),
    UnreadFormat::new("FITS", &["fits"]),
    UnreadFormat::new("MRC", &["mrc"]),
    UnreadFormat::new("Zeiss CZI", &["czi"]),
    UnreadFormat::new("Nikon ND2", &["nd2"]),
    UnreadFormat::new("Leica LIF", &["lif"]),
    UnreadFormat::new("whole-slide images", &["svs", "ndpi", "mrxs", "scn"]),
];

pub(super) const PARQUET_TABLE: UnreadFormat = UnreadFormat::new("Parquet", &[]).converts_to(
    "JSON Lines",
    &[
        READ_PARQUET,
        "is_binary = lambda v: isinstance(v, bytes) or isinstance(v, dict) and 'bytes' in v; \
         t[[c for c in t if not any(map(is_binary, t[c]))]].to_json(p.with_suffix('.jsonl'), orient='records', \
         lines=True, double_precision=15, date_format='iso')",
    ],
);

pub(super) const PICKLED_ARRAY: UnreadFormat =
    UnreadFormat::new("an array of pickled objects", &[]).pickle().converts_to(
        "npz",
        &["import numpy; a = numpy.load(p, allow_pickle=True).tolist(); \
       numpy.savez(p.with_suffix('.npz'), **(a if isinstance(a, dict) else {'data': a}), allow_pickle=False)"],
    );

/// `p` is a file of the series, or a folder. A series of one file is read by itself, as it may have many frames.
const WRITE_DICOM_SERIES: &str = "import SimpleITK as s; \
    d = p if p.is_dir() else p.parent; r = s.ImageSeriesReader; \
    [s.WriteImage(s.ReadImage(f if len(f) > 1 else f[0]), d / f'{d.resolve().name}-{i}.nii.gz') \
    for i, u in enumerate(r.GetGDCMSeriesIDs(str(d))) for f in [r.GetGDCMSeriesFileNames(str(d), u)]]";

const WRITE_ITK_IMAGE: &str = "s.WriteImage(image, p.with_suffix('.nii.gz'))";

const WRITE_WITH_NIBABEL: &str =
    "import nibabel; nibabel.save(nibabel.Nifti1Image.from_image(nibabel.load(p)), p.with_suffix('.nii.gz'))";

const WRITE_PNG: &str = "import PIL.Image; PIL.Image.open(p).save(p.with_suffix('.png'))";

const WRITE_FRAMES: &str = "import cv2, itertools; d = p.with_suffix(''); d.mkdir(exist_ok=True); \
    frames = itertools.takewhile(lambda r: r[0], iter(cv2.VideoCapture(str(p)).read, None)); \
    [cv2.imwrite(str(d / f'{i:06}.png'), r[1]) for i, r in enumerate(frames)]";

const WRITE_MATLAB: &str = "import numpy, scipy.io; numpy.savez(p.with_suffix('.npz'), \
    **{k: v for k, v in scipy.io.loadmat(p).items() if k[:2] != '__' and v.dtype.kind in 'biuf'})";

const WRITE_PICKLE: &str = "import numpy, pickle; a = pickle.loads(p.read_bytes(), encoding='latin1'); \
    numpy.savez(p.with_suffix('.npz'), **a, allow_pickle=False) if isinstance(a, dict) \
    else numpy.save(p.with_suffix('.npy'), a, allow_pickle=False)";

/// `t` is a tensor, or a dict or a sequence that has some. NumPy has no bfloat16.
const WRITE_TENSORS: &str = "n = lambda v: (v.float() if v.dtype == torch.bfloat16 else v).detach().numpy(); \
    numpy.save(p.with_suffix('.npy'), n(t)) if torch.is_tensor(t) else numpy.savez(p.with_suffix('.npz'), \
    **{str(k): n(v) if torch.is_tensor(v) else v for k, v in (t.items() if isinstance(t, dict) else enumerate(t)) \
    if isinstance(v, (torch.Tensor, int, float))})";

// Each of the next four reads the rows of a file into the data frame `t`.

const READ_PARQUET: &str = "import pandas; t = pandas.read_parquet(p)";

const READ_ARROW: &str = "import pyarrow.ipc as a; \
    t = (a.open_file if p.open('rb').read(6) == b'ARROW1' else a.open_stream)(str(p)).read_pandas()";

const READ_TFRECORD: &str = "import pandas, tensorflow as tf; one = lambda v: v[0] if len(v) == 1 else list(v); \
    t = pandas.DataFrame({k: one(getattr(f, f.WhichOneof('kind')).value) \
    for k, f in tf.train.Example.FromString(r.numpy()).features.feature.items()} \
    for r in tf.data.TFRecordDataset(str(p)))";

const READ_LMDB: &str = "import lmdb, pandas; e = lmdb.open(str(p), subdir=False, readonly=True, lock=False); \
    t = pandas.DataFrame(list(e.begin().cursor()), columns=['key', 'image'])";

const ROWS_RESULT: &str = "a folder of its table and any images";

/// Writes the data frame `t` as a folder that the layouts `image-table` and `image-masks` fit.
///
/// A cell is an image if it has the bytes of an image file, perhaps in a dict as Hugging Face keeps them. A column of
/// images goes into `images/`, into `masks/` if its name says so, or else into a folder of its own name. The split
/// comes from a file name such as `train-00000-of-00001`.
const WRITE_ROWS: &str = "import re; d = p.with_name(p.stem + '-converted'); t = t.reset_index(drop=True); \
    raw = lambda v: v.get('bytes', v) if isinstance(v, dict) else v; \
    ext = lambda v: isinstance(raw(v), bytes) and {b'\\xff\\xd8\\xff': 'jpg', b'\\x89PN': 'png', b'II*': 'tif', \
    b'MM\\0': 'tif', b'RIF': 'webp'}.get(raw(v)[:3]); \
    is_mask = lambda c: bool(re.search('mask|label|seg|annot', c, re.I)); \
    cs = sorted((c for c in t if any(map(ext, t[c]))), key=is_mask); \
    ds = {c: re.sub(r'\\W', '_', c) for c in cs} | {c: 'masks' for c in cs[-1:] if is_mask(c)} | {c: 'images' for c in cs[:1]}; \
    name = lambda c, i: f'{ds[c]}/{p.stem}-{i}.{ext(t[c][i])}'; \
    [(d / f).mkdir(exist_ok=True) for f in ['', *ds.values()]]; \
    [(d / name(c, i)).write_bytes(raw(v)) for c in cs for i, v in t[c].items() if ext(v)]; \
    rows = t[[all(ext(t[c][i]) for c in cs[:1]) for i in t.index]].drop(columns=cs); \
    rows = rows.map(lambda v: raw(v).decode(errors='replace') if isinstance(raw(v), bytes) else v); \
    rows.assign(**{'file_name': [name(c, i) for i in rows.index] for c in cs[:1]}, \
    **{'split': s for s in re.findall('^(train|test|validation)-', p.name) if 'split' not in t})\
    .to_json(d / 'metadata.jsonl', orient='records', lines=True, double_precision=15, date_format='iso')";

fn has_at(start: &[u8], offset: usize, signature: &[u8]) -> bool {
    start.get(offset..).is_some_and(|rest| rest.starts_with(signature))
}

/// A record starts with its length in eight bytes, and then their crc32c, rotated and offset.
fn is_tfrecord(start: &[u8]) -> bool {
    let Some(length) = start.get(..8) else { return false };
    let masked = zarr::checksum(length).rotate_right(15).wrapping_add(0xa282_ead8);
    has_at(start, 8, &masked.to_le_bytes())
}
