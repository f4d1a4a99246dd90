"""Cached downloads whose checksums are verified on every use."""

import os
from dataclasses import dataclass
from pathlib import Path

from gigr.errors import GigrError, require_extra


def get_cache_directory() -> Path:
    """Return the directory that `GIGR_DATA` names, or else gigr's cache directory for this user."""
    if directory := os.environ.get("GIGR_DATA"):
        return Path(directory).expanduser()
    with require_extra("a download"):
        import pooch
    return pooch.os_cache("gigr")


@dataclass(frozen=True)
class Download:
    """A file at `url` with the checksum `sha256`, cached under `cache_subdirectory`."""

    cache_subdirectory: str
    url: str
    sha256: str

    def fetch_file(self, show_progress: bool = False) -> Path:
        """Return the cached file's path, downloading the file only if it is missing or corrupt.

        With `show_progress`, a download draws a progress bar on stderr.
        """
        with require_extra("a download"):
            import pooch  # It imports requests, which would double every command's start-up time.
            import tqdm  # noqa: F401  # Without it, pooch raises a `ValueError`.

        path = get_cache_directory() / self.cache_subdirectory / self.url.rpartition("/")[2]
        try:
            pooch.retrieve(
                self.url, f"sha256:{self.sha256}", path.name, path.parent, progressbar=show_progress
            )
        except OSError as error:
            reason = str(error)
        except ValueError:
            reason = f"the response does not match the SHA-256 checksum {self.sha256}"
        else:
            return path
        prefix = f"{path} is corrupt, and " if path.exists() else ""
        raise GigrError(
            f"{prefix}{self.url} could not be downloaded: {reason}\n"
            f"Retry, or save the file as {path} manually. GIGR_DATA sets the cache directory."
        )
