"""How large a policy file may be."""

from arena.core.errors import PolicyFileError

MAX_FILE_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 1 << 30
MAX_ENTRIES = 20_000_000
MAX_KEY_LENGTH = 2000
MAX_DEPTH = 12
MAX_MEMORY_BYTES = 6 << 30


def cpu_seconds(file_bytes: int) -> int:
    return 10 + 5 * file_bytes // 2**20


def within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise PolicyFileError(
            f"it has over {limit:,} {what}, which is the limit. Save the policy alone, in a smaller file."
        )
