import socket

import pytest

from espnet_ext.corpora.grid.download import fetch_folder
from espnet_ext.errors import UserError

CONTENT = bytes(range(256)) * 400


@pytest.fixture
def url(server):
    return server.offer_zip("s1.zip", {"s1/": "", "s1/clip.mpg": CONTENT, "__MACOSX/s1/._clip.mpg": "junk"})


def visible_files(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file() and p.suffix != ".lock")


def test_only_the_unpacked_folder_is_left_and_progress_goes_to_stderr(url, tmp_path, capsys):
    fetch_folder(url, tmp_path / "s1")
    assert visible_files(tmp_path) == ["s1/clip.mpg"]
    assert (tmp_path / "s1/clip.mpg").read_bytes() == CONTENT
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "s1.zip: 100%" in printed.err


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_cut_download_carries_on(server, url, tmp_path, honours_ranges):
    server.cut_at, server.honours_ranges = 70000, honours_ranges
    with pytest.raises(UserError, match="70000 bytes read.* same command again"):
        fetch_folder(url, tmp_path / "s1")
    assert visible_files(tmp_path) == [".partial.s1.zip"]
    server.cut_at = None
    fetch_folder(url, tmp_path / "s1")
    assert server.requests == [("s1.zip", None), ("s1.zip", "bytes=65536-")]  # after the last whole block
    assert (tmp_path / "s1/clip.mpg").read_bytes() == CONTENT


def test_a_kill_after_the_last_byte(server, url, tmp_path):
    (tmp_path / ".partial.s1.zip").write_bytes(server.files["s1.zip"])
    fetch_folder(url, tmp_path / "s1")
    assert visible_files(tmp_path) == ["s1/clip.mpg"]


def test_a_kill_while_unpacking_or_an_archive_fetched_by_hand(server, url, tmp_path):
    (tmp_path / "s1.zip").write_bytes(server.files["s1.zip"])
    (tmp_path / ".partial.s1").mkdir()
    (tmp_path / ".partial.s1/half.mpg").write_bytes(CONTENT[:10])
    fetch_folder(url, tmp_path / "s1")
    assert visible_files(tmp_path) == ["s1.zip", "s1/clip.mpg"]
    assert server.requests == []


def test_a_missing_file(server, tmp_path):
    with pytest.raises(UserError, match=r"s2\.zip \(404 Not Found.*--corpus DIR"):
        fetch_folder(f"{server.url}/s2.zip", tmp_path / "s2")


@pytest.mark.usefixtures("server")
def test_a_refused_connection(tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="Cannot download .*refused.*--corpus DIR"):
            fetch_folder(f"http://127.0.0.1:{not_listening.getsockname()[1]}/s1.zip", tmp_path / "s1")


def test_a_login_page_is_not_kept(server, url, tmp_path):
    server.files["s1.zip"] = b"<html>Please log in</html>"
    with pytest.raises(UserError, match="did not send a zip archive"):
        fetch_folder(url, tmp_path / "s1")
    assert visible_files(tmp_path) == []


def test_a_changed_byte_is_noticed(server, url, tmp_path):
    server.files["s1.zip"] = server.files["s1.zip"].replace(CONTENT, CONTENT[::-1])
    with pytest.raises(UserError, match=r"s1\.zip is damaged"):
        fetch_folder(url, tmp_path / "s1")
    assert visible_files(tmp_path) == ["s1.zip"]


@pytest.mark.parametrize(
    ("member", "message"), [("s1/../../escaped", "would land outside"), ("other/clip.mpg", "should hold a folder s1/")]
)
def test_an_archive_with_the_wrong_contents(server, tmp_path, member, message):
    with pytest.raises(UserError, match=message):
        fetch_folder(server.offer_zip("s1.zip", {member: CONTENT}), tmp_path / "downloads/s1")
    assert visible_files(tmp_path) == ["downloads/s1.zip"]


def test_a_place_that_cannot_be_written(url, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot write"):
        fetch_folder(url, tmp_path / "file/s1")
