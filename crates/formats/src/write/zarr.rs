//! Writing an OME-Zarr 0.5 image that has one level.

use patchlens_compute::{Fresh, Gather, gather};
use serde_json::{Value, json};

use super::Raster;
use crate::Region;

const VOLUME_CHUNK: [u64; 4] = [1, 64, 64, 64];
const PLANE_CHUNK: [u64; 4] = [1, 1, 512, 512];
const AXIS_NAMES: [&str; 4] = ["c", "z", "y", "x"];
const ZSTD_LEVEL: i32 = 1;

/// One file of a Zarr folder.
pub struct ZarrFile {
    pub key: String,
    pub bytes: Vec<u8>,
}

/// The files of the image's folder. It keeps the size of a voxel, but OME-Zarr cannot say how a patient lay.
pub fn zarr(raster: &Raster) -> Result<Vec<ZarrFile>, String> {
    let is_kept = [raster.channels() > 1, raster.is_volume, true, true];
    let axes: Vec<usize> = (0..AXIS_NAMES.len()).filter(|&axis| is_kept[axis]).collect();
    let shape: Vec<u64> = raster.values.shape().iter().map(|&len| len as u64).collect();
    let usual_chunk = if raster.is_volume { VOLUME_CHUNK } else { PLANE_CHUNK };
    let chunk_shape: Vec<u64> = usual_chunk.iter().zip(&shape).map(|(&side, &len)| side.min(len)).collect();

    let array = json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": picked(&shape, &axes),
        "data_type": raster.values.dtype().name(),
        "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": picked(&chunk_shape, &axes) } },
        "chunk_key_encoding": { "name": "default" },
        "fill_value": 0,
        "codecs": [
            { "name": "bytes", "configuration": { "endian": "little" } },
            { "name": "zstd", "configuration": { "level": ZSTD_LEVEL, "checksum": false } },
        ],
        "dimension_names": picked(&AXIS_NAMES, &axes),
    });
    let json_file = |key: &str, json: Value| ZarrFile { key: key.into(), bytes: format!("{json:#}").into_bytes() };
    let mut files = vec![json_file("zarr.json", group(raster, &axes)), json_file("0/zarr.json", array)];

    for index in Region::whole(&shape).cells(&chunk_shape).indices() {
        let cell = Region::cell(&index, &chunk_shape);
        let origin: Vec<i32> = cell.start.iter().map(|&start| start as i32).collect();
        let chunk = gather(raster.values, &Gather::crop(raster.values.shape(), &origin, &cell.shape_usize()), &Fresh);
        if chunk.any() {
            let numbers: Vec<String> = picked(&index, &axes).iter().map(u64::to_string).collect();
            let bytes = zstd::bulk::compress(chunk.bytes(), ZSTD_LEVEL).map_err(|cause| cause.to_string())?;
            files.push(ZarrFile { key: format!("0/c/{}", numbers.join("/")), bytes });
        }
    }
    Ok(files)
}

fn picked<T: Copy>(items: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| items[axis]).collect()
}

fn group(raster: &Raster, axes: &[usize]) -> Value {
    let map = raster.world.world_from_voxel;
    let scale = [1.0, map.matrix3.z_axis.length(), map.matrix3.y_axis.length(), map.matrix3.x_axis.length()];
    let mut transformations = vec![json!({ "type": "scale", "scale": picked(&scale, axes) })];
    if raster.world.orientation().is_none() {
        let translation = [0.0, map.translation.z, map.translation.y, map.translation.x];
        transformations.push(json!({ "type": "translation", "translation": picked(&translation, axes) }));
    }
    let describe = |name: &str| match (name, raster.unit) {
        ("c", _) => json!({ "name": name, "type": "channel" }),
        (_, Some(unit)) => json!({ "name": name, "type": "space", "unit": unit }),
        (_, None) => json!({ "name": name, "type": "space" }),
    };
    let multiscale = json!({
        "axes": Vec::from_iter(picked(&AXIS_NAMES, axes).into_iter().map(describe)),
        "datasets": [{ "path": "0", "coordinateTransformations": transformations }],
    });
    json!({
        "zarr_format": 3,
        "node_type": "group",
        "attributes": { "ome": { "version": "0.5", "multiscales": [multiscale] } },
    })
}
