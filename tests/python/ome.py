"""Writing OME-Zarr of any version with zarr-python: images, labels, plates and series."""

import numpy as np
import zarr


class Writer:
    """Writes the groups of one OME-Zarr folder, and keeps each image's arrays by the path of its group."""

    def __init__(self, path, version):
        self.path, self.version, self.written = path, version, {}
        self.rng = np.random.default_rng(0)

    def group(self, within="", **attributes):
        group = zarr.open_group(self.path, path=within, zarr_format=3 if self.version == "0.5" else 2)
        group.attrs.update({"ome": attributes | {"version": "0.5"}} if self.version == "0.5" else attributes)
        return group

    def levels(self, within, paths, top):
        values = self.rng.integers(1, top, (1, 1, 1, 24, 32) if self.version < "0.3" else (24, 32), "u1")
        image = {"version": self.version, "datasets": [{"path": path} for path in paths]}
        if self.version >= "0.3":
            image["axes"] = ["y", "x"] if self.version == "0.3" else [{"name": name, "type": "space"} for name in "yx"]
        group = self.group(within, multiscales=[image])
        keys = {"chunk_key_encoding": {"name": "v2", "separator": "/"}} if "0.2" <= self.version < "0.5" else {}
        for level, path in enumerate(paths):
            group.create_array(path, data=values[..., :: 2**level, :: 2**level], **keys)
        return values

    def image(self, within="", paths=("0", "1"), labels=()):
        fields = {"image": self.levels(within, paths, 200)}
        prefix = f"{within}/labels".lstrip("/")
        if labels:
            self.group(prefix, labels=list(labels))
        for name in labels:
            fields[name.replace("/", "_")] = self.levels(f"{prefix}/{name}", paths, 5)
        self.written[within] = fields
        return fields

    def plate(self, wells, labelled=(), **others):
        """`wells` maps a path such as `B/3` to its number of fields of view."""
        rows, names = ([{"name": name} for name in axis] for axis in ("ABC", ["1", "2", "3"]))
        listed = [{"path": path} for path in wells]
        if self.version >= "0.4":
            for well in listed:
                well |= {"rowIndex": "ABC".index(well["path"][0]), "columnIndex": int(well["path"][2]) - 1}
        self.group(plate={"rows": rows, "columns": names, "wells": listed}, **others)
        for path, count in wells.items():
            if count:
                self.group(path, well={"images": [{"path": str(field), "acquisition": 4} for field in range(count)]})
            for field in range(count):
                self.image(f"{path}/{field}", labels=["cells"] * (f"{path}/{field}" in labelled))
