"""Locate and download published files, and cache the arrays parsed from them."""

import hashlib
import os
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pooch
lazy import requests

from robustdiff.errors import InputError

type NamedArrays = dict[str, NDArray[Any]]
type ProgressCallback = Callable[[str, int, int], None]
"""Called with the file name, the bytes received and the total bytes (0 if unknown)."""

_TIMEOUT_SECONDS = 20
_RETRY_DELAYS_SECONDS = (0.5, 1, 2)
_CHUNK_BYTES = 2**16
_CACHE_FORMAT_VERSION = 1
_CACHE_KEY_LENGTH = 12  # hexadecimal digits
_READ_ERRORS = (OSError, EOFError, ValueError, OverflowError, zlib.error, zipfile.BadZipFile)


class MissingDataError(InputError):
    """Raised if a data set's files are absent or invalid, or their download fails."""


def get_cache_directory() -> Path:
    """Return `ROBUSTDIFF_CACHE` if it is set, and otherwise the platform's user cache directory."""
    return Path(os.environ.get("ROBUSTDIFF_CACHE") or pooch.os_cache("robustdiff")).expanduser()


@dataclass(frozen=True)
class PublishedFile:
    """A downloadable file. Copies differ in compression, so it is validated by parsing rather than by checksum."""

    base_url: str
    name: str
    size_megabytes: float
    parse_file: Callable[[Path], NamedArrays]
    """Raises ValueError if the content does not match the published file."""

    @property
    def url(self) -> str:
        return f"{(os.environ.get('ROBUSTDIFF_MIRROR') or self.base_url).rstrip('/')}/{self.name}"

    def find_path(self) -> Path | None:
        """Return the file's path in `ROBUSTDIFF_DATA` or else in the cache directory, or None if it is in neither."""
        data_directory = os.environ.get("ROBUSTDIFF_DATA")
        if data_directory and (path := Path(data_directory, self.name).expanduser()).is_file():
            return path
        return path if (path := get_cache_directory() / self.name).is_file() else None

    def require_path(self, remedy: str = "Download it") -> Path:
        """Return the file's path, or raise a MissingDataError that suggests `remedy`."""
        if (path := self.find_path()) is None:
            raise MissingDataError(f"{self.name} has not been downloaded. {remedy}, or {self._manual_instructions}")
        return path

    def compute_fingerprint(self) -> str:
        """Return a string of the file's resolved path, size and modification time."""
        path = self.require_path()
        return f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"

    def read_arrays(self) -> NamedArrays:
        """Parse the local file, or raise MissingDataError if it is absent or invalid."""
        path = self.require_path()
        try:
            return self.parse_file(path)
        except _READ_ERRORS as error:
            raise MissingDataError(
                f"{path} is truncated or has unexpected content ({error}). To replace it, {self._manual_instructions}"
            ) from None

    def download_file(self, report_progress: ProgressCallback) -> None:
        """Download the file, and move it into the cache directory only if `parse_file` accepts it."""
        failure = f"could not be saved in {get_cache_directory()}"
        try:
            get_cache_directory().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=get_cache_directory()) as temporary_directory:
                failure = "could not be downloaded"
                path = self._retrieve_with_retries(temporary_directory, report_progress)
                failure = "is truncated or has unexpected content"
                self.parse_file(path)
                path.replace(get_cache_directory() / self.name)
        except _READ_ERRORS as error:
            raise MissingDataError(
                f"{self.name} {failure} ({_describe_error(error)}). No file was saved. Retry, or"
                f" {self._manual_instructions}"
            ) from None

    def _retrieve_with_retries(self, directory: str, report_progress: ProgressCallback) -> Path:
        """Download the file into `directory`, restarting with exponential back-off after a transient failure."""
        pooch.get_logger().setLevel("WARNING")
        delays = iter(_RETRY_DELAYS_SECONDS)
        while True:
            progress = _ProgressAdapter(self.name, report_progress)
            downloader = pooch.HTTPDownloader(progressbar=progress, timeout=_TIMEOUT_SECONDS, chunk_size=_CHUNK_BYTES)
            try:
                return Path(pooch.retrieve(self.url, None, self.name, directory, downloader=downloader))
            except requests.RequestException as error:
                if not _is_transient(error) or (delay := next(delays, None)) is None:
                    raise
            time.sleep(delay)

    @property
    def _manual_instructions(self) -> str:
        return f"download {self.url} manually into {get_cache_directory()} or the ROBUSTDIFF_DATA directory."


def _is_transient(error: requests.RequestException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return (
            status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
            or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        )
    return not isinstance(error, requests.exceptions.SSLError) and isinstance(
        error, requests.ConnectionError | requests.Timeout | requests.exceptions.ChunkedEncodingError
    )


def _describe_error(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return (
            "the TLS handshake or certificate check failed; behind a proxy, set REQUESTS_CA_BUNDLE to its certificate"
        )
    if isinstance(error, requests.Timeout):
        return f"no response within {_TIMEOUT_SECONDS} seconds"
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP status {error.response.status_code}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection closed during the transfer"
    return "no connection to the server" if isinstance(error, requests.RequestException) else str(error)


@dataclass
class _ProgressAdapter:
    """Adapts a ProgressCallback to the subset of tqdm's interface that pooch uses: total, update, reset and close."""

    file_name: str
    report_progress: ProgressCallback
    total: int = 0
    received_bytes: int = 0

    def update(self, byte_count: int) -> None:
        self.received_bytes = min(self.received_bytes + byte_count, self.total or self.received_bytes + byte_count)
        self.report_progress(self.file_name, self.received_bytes, self.total)

    def reset(self) -> None:
        self.received_bytes = 0

    def close(self) -> None:
        pass


def load_cached_arrays(
    name: str, files: tuple[PublishedFile, ...], compute_arrays: Callable[[], NamedArrays]
) -> NamedArrays:
    """Return `compute_arrays()`, cached on disk under `name` until the fingerprint of one of `files` changes."""
    cache_key = f"{_CACHE_FORMAT_VERSION} {[file.compute_fingerprint() for file in files]}"
    path = get_cache_directory() / f"{name}-{hashlib.sha256(cache_key.encode()).hexdigest()[:_CACHE_KEY_LENGTH]}.npz"
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return dict(archive)
    except _READ_ERRORS:
        arrays = compute_arrays()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
            np.savez(Path(temporary_directory) / path.name, allow_pickle=False, **arrays)
            for stale_path in path.parent.glob(f"{name}-{'?' * _CACHE_KEY_LENGTH}.npz"):
                stale_path.unlink(missing_ok=True)
            (Path(temporary_directory) / path.name).replace(path)
    except OSError:
        pass  # with a read-only cache directory, the next call recomputes the arrays
    return arrays
