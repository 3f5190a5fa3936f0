"""Which files in a folder are data. Planning a study reads this, so it stays light."""

from pathlib import Path

from bayescmp.errors import UserError

# A folder of results has the first from the start of a run, and the second once it has a report.
_SIGNS_OF_RESULTS = ("cells/.lock", "bayescmp-files.json")
_PARQUET = (".parquet", ".parq", ".pq")


def data_files(folder: Path) -> tuple[list[Path], int]:
    """The files in order, without any results, and how many hidden files were left out."""
    found: list[Path] = []
    for parent, folders, names in folder.walk():
        if not any((parent / sign).exists() for sign in _SIGNS_OF_RESULTS):
            # Reading a pipe might never end.
            found += [path for name in names if (path := parent / name).is_file()]
        elif parent == folder:
            raise UserError(f"{folder} holds results. Keep them in another folder than the data.")
        else:
            folders.clear()
    depth = len(folder.parts)
    files = sorted(path for path in found if not any(map(_is_hidden, path.parts[depth:])))
    return files, len(found) - len(files)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or the parts of a folder that holds mostly Parquet."""
    if not path.is_dir():
        return [path]
    # Spark and Dask keep their own records under names such as _SUCCESS and _delta_log.
    files = [f for f in data_files(path)[0] if "/_" not in f"/{f.relative_to(path).as_posix()}"]
    parts = [file for file in files if file.suffix.lower() in _PARQUET]
    return parts if 2 * len(parts) >= len(files) else []
