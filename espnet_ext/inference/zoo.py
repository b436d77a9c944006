"""Finding a packed model's folder from what the user names: a folder, an archive, a URL or a hub name.

espnet_model_zoo fetches, but does not unpack. Its unpacking writes to paths that the download's own meta.yaml
chooses, and it knows a local archive by its path alone, so it would go on using one that has been replaced.
"""

import hashlib
import logging
import os
import re
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from filelock import FileLock

from espnet_ext.archives import open_archive
from espnet_ext.downloads import download, hub_failures
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import replacing
from espnet_ext.inference import packed
from espnet_ext.nets.whisper.folders import CONFIG, whisper_folder

if TYPE_CHECKING:
    from espnet_model_zoo.downloader import ModelDownloader

log = logging.getLogger(__name__)

LARGEST_MODEL_GB = 20
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\S+)?", re.ASCII)
_HUB_PAGE = re.compile(r"https://huggingface\.co/([^/]+/[^/]+)/?")
# Shaped like a hub name, but surely a path typed in the wrong folder.
_PATH_LIKE = re.compile(r"(exp([\d_.-].*)?|egs2)/.*|.*\.(zip|tar|tgz|gz|bz2|xz|json|safetensors|pth?)")
_FORMS = "Give a packed model's folder (such as exp/best), its .zip or .tar.gz, a URL, or a hub name (owner/model)."


def _expanded(source: str | Path) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111 - Path.expanduser raises for an unknown user


def _hub_name(source: str | Path) -> str | None:
    if not isinstance(source, str):
        return None
    if page := _HUB_PAGE.fullmatch(source):
        return page[1]
    is_name = _HUB_NAME.fullmatch(source) and not _PATH_LIKE.fullmatch(source)
    return source if is_name and not os.path.lexists(_expanded(source).parts[0]) else None


def locate_any(source: str | Path) -> Path:
    """As ``locate_model``, but a hub name may also be that of a plain Whisper."""
    if name := _hub_name(source):
        from huggingface_hub import errors, try_to_load_from_cache

        repository, _, revision = name.partition("@")
        with suppress(errors.HFValidationError):  # locate_model has the message for that
            is_cached = isinstance(try_to_load_from_cache(repository, CONFIG, revision=revision or None), str)
            if is_cached or not _may_be_packed(repository, revision or None):
                return whisper_folder(name)
    return locate_model(source)


def locate_model(source: str | Path) -> Path:
    """The model's folder, in the cache unless ``source`` is a folder. A ``Path`` is never looked up on the hub."""
    if name := _hub_name(source):
        return _from_hub(name)
    if isinstance(source, str) and source.lower().startswith(("http://", "https://")):
        return _from_url(source)
    path = _expanded(source)
    if path.is_dir():
        return path
    if not path.is_file():
        raise UserError(f"{source} does not exist. {_FORMS}")
    with path.open("rb") as file:
        folder = _downloader().cachedir / hashlib.file_digest(file, "sha256").hexdigest()[:32]
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            _unpack(path, folder, str(source))
    return folder


def _downloader() -> "ModelDownloader":
    from espnet_model_zoo.downloader import ModelDownloader  # it imports pandas, which a folder does not need

    try:
        return ModelDownloader(os.environ.get("AVSR_CACHE") or None)
    except OSError as error:
        raise UserError(f"Cannot make {error.filename}: {error.strerror}. Set AVSR_CACHE to another folder.") from None


def _from_url(url: str) -> Path:
    from espnet_model_zoo.downloader import str_to_hash

    folder = _downloader().cachedir / f"url_{str_to_hash(url)}"
    archive = folder.with_suffix(".download")
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            log.info("Using the earlier download in %s. Delete that folder to fetch the model again.", folder)
            return folder
        try:
            archive.unlink(missing_ok=True)  # what a killed run left may be of an older model
            download(url, archive, "Check the address and the network.")
            _unpack(archive, folder, url)
        except OSError as error:
            raise UserError(f"Cannot write {archive}: {error.strerror}. Set AVSR_CACHE to another folder.") from None
        finally:
            archive.unlink(missing_ok=True)
    return folder


def _may_be_packed(repository: str, revision: str | None) -> bool:
    """The zoo fetches a whole repository, so one of another kind is refused before its gigabytes arrive."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(repository, packed.DESCRIPTION, revision=revision))
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        pass  # the download names these
    except errors.HfHubHTTPError as error:
        return error.response.status_code != HTTPStatus.NOT_FOUND  # a mirror does not say what is missing
    except (OSError, errors.HTTPError):
        pass  # the download meets the same fault, and then turns to the cache
    return True


def _from_hub(name: str) -> Path:
    repository, _, revision = name.partition("@")
    downloader = _downloader()
    log.info("%s is not a local path, so it is taken for a hub name.", name)
    with hub_failures(name):
        if not _may_be_packed(repository, revision or None):
            raise UserError(f"{repository} on the hub is not a packed model: it has no {packed.DESCRIPTION}.")
        return Path(downloader.huggingface_download(name))


def _model_files(sizes: dict[PurePosixPath, int], origin: str) -> set[PurePosixPath]:
    """Those beside the description, whatever their names: a plugin's kind of model has files of its own."""
    folders = sorted(name.parent for name in sizes if name.name == packed.DESCRIPTION)
    if not folders:
        raise UserError(
            f"{origin} is not a packed model: it has no {packed.DESCRIPTION}. "
            "exp/best is a link, so archive what is inside it: tar -czf model.tar.gz -C exp/best ."
        )
    if len(folders) > 1:
        raise UserError(f"{origin} holds several models: {name_some(map(str, folders))}. Unpack it and name one.")
    model = {name for name in sizes if name.parent == folders[0] and name.name[:1] not in ("", ".")}
    if sum(sizes[name] for name in model) > LARGEST_MODEL_GB * 1e9:
        raise UserError(f"{origin} unpacks to over {LARGEST_MODEL_GB} GB. If you trust it, unpack it yourself.")
    return model


def _unpack(archive: Path, folder: Path, origin: str) -> None:
    """The folders in the archive's names are dropped, so nothing can land outside ``folder``."""
    advice = f"Copy or pack the model again. {_FORMS}"
    with open_archive(archive, advice, origin) as members:
        sizes = {member.name: member.size for member in members}
    model = _model_files(sizes, origin)
    with open_archive(archive, advice, origin) as members, replacing(folder) as scratch:
        for member in members:
            if member.name in model:
                member.save(scratch / member.name.name)
