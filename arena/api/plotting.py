"""Writing a table's plot to the file that a call names, if it names one."""

from pathlib import Path

from arena.api.workspace import PathLike, Workspace
from arena.core.errors import require
from arena.core.files import replacing
from arena.core.table import ResultTable


def check_plot(file: PathLike | None) -> None:
    """Called before long work, so that a slip in the name costs nothing."""
    if file is None:
        return
    path = Path(file)
    is_picture = path.suffix.lower() in (".png", ".svg")
    require(is_picture, f"A plot is a .png or .svg file. Rename {file}.")
    require(path.parent.is_dir(), f"There is no folder {path.parent}. Choose another place.")
    from arena.reports.plots import SIGNATURE

    ours = not path.is_file() or SIGNATURE.encode() in path.read_bytes()
    require(ours, f"{file} exists, and is not a plot of arena's. Choose another name.")


def plotted(space: Workspace, kind: str, table: ResultTable, file: PathLike | None) -> ResultTable:
    """Draw `table` to `file`, and give it back."""
    if file is not None:
        from arena.reports import plots

        with replacing(Path(file), overwrite=True, spare=space.db.path) as scratch:
            scratch.write_bytes(plots.drawn(kind, table, scratch.suffix[1:].lower()))
        space.note(f"Wrote {file}.")
    return table
