import pytest

from monitord.errors import UserError
from monitord.secrets import read_token


def test_a_relative_name_is_a_credential_and_an_absolute_one_is_not(tmp_path, monkeypatch):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfabc\r\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert read_token("token") == "abc"
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", "/elsewhere")
    assert read_token(tmp_path / "token") == "abc"


@pytest.mark.parametrize("content", [None, b" \n", b"hunter2\nX-Evil: 1", b"hunter2 # mine", b"hunter2\xff"])
def test_a_bad_file_is_named_but_not_quoted(tmp_path, content):
    if content is not None:
        (tmp_path / "token").write_bytes(content)
    with pytest.raises(UserError, match=str(tmp_path / "token")) as refusal:
        read_token(tmp_path / "token")
    assert "hunter2" not in str(refusal.value)
