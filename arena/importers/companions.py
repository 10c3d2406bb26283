"""The other files that come with a policy's own: external weights, and VecNormalize statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath, PureWindowsPath

from arena.core.errors import PolicyFileError
from arena.importers.request import Request, Upload

# A pickle names its class within this many bytes of its start.
STATISTICS_HEAD = 256


@dataclass
class Companions:
    """The files that the reader of one policy file may draw on, and a record of what it took.

    Attributes:
        files: Those that lie beside it or were sent with it, by name.
        normalize: The file that --normalize names.
        uploaded: Whether they came over the network.
        remarks: What the reader tells the user.
        used_normalize: Whether the reader has honoured --normalize.
    """

    files: Mapping[str, bytes] = field(default_factory=dict)
    normalize: Upload | None = None
    uploaded: bool = False
    remarks: list[str] = field(default_factory=list)
    used_normalize: bool = False

    @classmethod
    def of(cls, request: Request, index: int) -> "Companions":
        """The companions of the policy's file number `index`, from the bytes in `request`."""
        files = request.beside[index] if request.beside else request.companions
        normalize = request.normalize if isinstance(request.normalize, Upload) else None
        return cls(files, normalize, request.uploaded)

    def weights(self, location: str) -> bytes:
        """The contents of the file that an ONNX model names as the `location` of its weights."""
        name = weights_name(location)
        if name is None:
            raise PolicyFileError(
                f"its weights are at {location[:100]!r}, which is not a plain name in its own "
                "folder. Export it as one file (in torch, with external_data=False)."
            )
        if name not in self.files:
            advice = "Put that file itself, not a link, beside it"
            if self.uploaded:
                advice = "Send that file with it, as one of its companions"
            raise PolicyFileError(
                f"its weights are in {name}, which is missing. {advice}, "
                "or export it as one file (in torch, with external_data=False)."
            )
        remark = f"Its weights were read from {name}."
        if remark not in self.remarks:
            self.remarks.append(remark)
        return self.files[name]

    def statistics_files(self) -> list[Upload]:
        """Those of the files that hold VecNormalize statistics."""
        return [Upload(name, data) for name, data in self.files.items() if is_statistics(data)]


def is_statistics(data: bytes) -> bool:
    """Whether `data` starts as a pickle of a VecNormalize does."""
    return data.startswith(b"\x80") and b"VecNormalize" in data[:STATISTICS_HEAD]


def weights_name(location: str) -> str | None:
    """An ONNX `location` as a name below the model's folder. None if it leads out or is hidden."""
    parts = PurePosixPath(location.replace("\\", "/")).parts
    if not parts or not location.isprintable() or PureWindowsPath(location).anchor:
        return None
    if any(part.startswith(".") for part in parts):
        return None
    return "/".join(parts)
