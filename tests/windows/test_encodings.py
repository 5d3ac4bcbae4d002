"""Text files as Windows saves them, read by the system's own conversion."""
import codecs

import pytest

PATH = "C:\\é 一 😀\\ca.pem"


@pytest.fixture
def check(wine, server, tmp_path):
    """check(save): check with a bowout.conf whose bytes are save(text)."""
    def run(save):
        config = tmp_path / "bowout.conf"
        config.write_bytes(save(f"backend = etcd\r\ncacert = {PATH}\r\n"))
        return wine.bowout("check", "--json", "--config", config,
                           "--endpoint", f"http://{server.host}:{server.port}")
    return run


@pytest.mark.parametrize("mark, encoding", [
    (b"", "utf-8"), (b"# caf\xe9\r\n", "utf-8"), (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"),
])
def test_each_encoding_gives_the_same_value(check, mark, encoding):
    result = check(lambda text: mark + text.encode(encoding)).expect(1)
    assert result.json["target"]["cacert"] == PATH


@pytest.mark.parametrize("save, message", [
    (lambda text: text.encode("utf-16-le"), "no byte-order mark; save it as UTF-8"),
    (lambda text: text.encode("utf-16")[:-1], "cut short or damaged"),
    (lambda text: (text + "\ud83dx").encode("utf-16", "surrogatepass"), "cut short or damaged"),
], ids=["no-mark", "odd-length", "half-a-pair"])
def test_what_would_need_a_guess_is_refused(check, save, message):
    check(save).expect(2, "bowout.conf", message)
