"""A CA that is named is the only one trusted, whatever libcurl's defaults are."""
import re
import shutil
import subprocess

import pytest

from lab import BOWOUT, CA, KINDS


def system_stores():
    """The default CA file and CA folder that are built into the libcurl that bowout loads."""
    listed = subprocess.run(["ldd", BOWOUT], capture_output=True, text=True, check=True).stdout
    library = re.search(r"libcurl\S* => (\S+)", listed)[1]
    with open(library, "rb") as file:
        named = re.findall(rb"\0(/[\w./-]*/(?:cacert\.pem|ca-[\w.]*crt|ssl/certs))(?=\0)",
                           file.read())
    return sorted({path.decode() for path in named})


def folder_with(path, certificate, hashed):
    path.mkdir()
    shutil.copy(certificate, path / "ca.pem")
    if hashed:
        subprocess.run(["openssl", "rehash", path], check=True)
    return path


@pytest.fixture(params=KINDS)
def member(make_cluster, request, tmp_path):
    """On a host whose system trusts the cluster's CA."""
    member = make_cluster(request.param, 1, tls=True)[0]
    stores = system_stores()
    assert stores, "this libcurl has no default CA"
    folder = folder_with(tmp_path / "system", member.cluster.ca.cert, hashed=True)
    for store in stores:
        if store.endswith("/certs"):
            member.host.sh(f"mount --bind {folder} {store}")
        else:
            (folder / store.rpartition("/")[2]).touch()  # to mount on, should it be in that folder
    for store in stores:
        if not store.endswith("/certs"):
            member.host.sh(f"mount --bind {member.cluster.ca.cert} {store}")
    return member


def test_only_the_named_file_or_folder_is_trusted(member, tmp_path):
    right, wrong = member.cluster.ca.cert, CA(tmp_path / "other", "other").cert
    for form, make in {
        "file": lambda cert, _: cert,
        "hashed": lambda cert, name: folder_with(tmp_path / name, cert, hashed=True),
        "plain": lambda cert, name: folder_with(tmp_path / name, cert, hashed=False),
    }.items():
        member.bowout("status", "--cacert", make(wrong, f"wrong-{form}")).expect(4, "not signed")
        member.bowout("status", "--cacert", make(right, f"right-{form}")).expect(0)
    (tmp_path / "empty").mkdir()
    member.bowout("status", "--cacert", tmp_path / "empty").expect(4, "holds no certificate")
