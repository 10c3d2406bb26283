"""How large a policy file may be."""

from arena.core.errors import PolicyFileError

MAX_FILE_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 1 << 30
MAX_FILES = 2000
MAX_ENTRIES = 20_000_000
MAX_KEY_LENGTH = 2000
MAX_DEPTH = 12
MAX_MEMORY_BYTES = 6 << 30

SAVE_SMALLER = "Save the policy alone, in a smaller file."


def cpu_seconds(file_bytes: int) -> int:
    """The processor time allowed for reading a file of that size."""
    return 10 + 5 * file_bytes // 2**20


def check_limit(amount: int, limit: int, unit: str) -> None:
    """Refuse a file whose `amount` of `unit`, such as "bytes", is over `limit`."""
    if amount > limit:
        raise PolicyFileError(f"it has over {limit:,} {unit}, which is the limit. {SAVE_SMALLER}")
