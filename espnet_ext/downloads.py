"""Fetching from a URL, and what to tell the user when that or the hub fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from tqdm import tqdm

from espnet_ext.errors import UserError

_BLOCK_BYTES = 1 << 16
_TIMEOUT_S = 60
_RETRIES = 3  # of a connection that cannot be made


def download(url: str, path: Path, advice: str) -> None:
    """Add to ``path`` what it still lacks of the URL's file. After a failure, it holds what has arrived."""
    import requests

    have = path.stat().st_size if path.exists() else 0
    # A range counts the bytes that are sent, so the server must not compress them.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=_RETRIES))
            response = session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_S)
            if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # the last run was killed after the last byte
            response.raise_for_status()
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                have = 0  # the server sends the whole file
            rest = response.headers.get("Content-Length", "")
            total, name = have + int(rest) if rest.isdecimal() else None, url.partition("?")[0].rpartition("/")[2]
            with (
                path.open("ab" if have else "wb") as file,
                tqdm(desc=name, initial=have, total=total, unit="B", unit_scale=True, mininterval=1) as progress,
            ):
                for block in response.iter_content(_BLOCK_BYTES):
                    progress.update(file.write(block))
    except requests.RequestException as error:
        raise UserError(f"Cannot download {url} ({_reason(error)}). {advice}") from None


def _reason(error: BaseException) -> str:
    """requests wraps the system's own words in several layers."""
    if (response := getattr(error, "response", None)) is not None:
        return f"{response.status_code} {response.reason}"
    return _reason(error.__context__) if error.__context__ else str(error)


@contextmanager
def hub_failures(name: str) -> Iterator[None]:
    """Around the fetching of ``owner/model`` or ``owner/model@revision``."""
    from huggingface_hub import errors

    repository, _, revision = name.partition("@")
    try:
        yield
    except errors.RevisionNotFoundError:
        raise UserError(f"{repository} on the hub has no branch, tag or commit {revision}.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UserError(
            f"{name} is neither a folder here nor a model that you may read on the hub. "
            "Check the spelling (as in openai/whisper-small); for a private model, set HF_TOKEN."
        ) from None
    except (OSError, errors.HTTPError, errors.XetDownloadError) as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise UserError(
            f"{name} is not a folder here, and fetching it from the hub failed ({reason}). "
            "Check the spelling and the network, or give a folder with a copy of the model."
        ) from None
