"""HDF5 feature files in any layout."""

import h5py


def write_hdf5(path, *, attributes=None, on_coords=None, **datasets):
    """`attributes` go on the file, and `on_coords` on its `coords`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes or {})
        for name, values in datasets.items():
            file[name] = values
        if on_coords:
            file["coords"].attrs.update(on_coords)
    return path
