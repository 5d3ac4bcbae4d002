"""What `install` puts into a machine of tests/init."""
import shlex

from .recordings import of_command

FOLDER = "/etc/systemd/system"
REASON = "as installed"
WAIT = "--wait=2m"
OPTIONS = ("--reason", REASON, WAIT)
SERVER = "@SERVER@"  # stands for the server's command line, which names a folder of the test's


def listing(machine):
    """{path: the target of a link, or "" for a file}"""
    lines = machine.run("find", FOLDER, "!", "-type", "d", "-printf", r"%p\t%l\n", quiet=True)
    return dict(line.split("\t") for line in lines.expect(0).out.splitlines())


def record(member, mode):
    machine, server = member.machine, shlex.join(member.inside_command())
    before = listing(machine)
    installed = member.install("--mode", mode, *OPTIONS, "--json")
    added = {path: link for path, link in sorted(listing(machine).items()) if path not in before}
    files = {path: machine.read(path).replace(server, SERVER)
             for path, link in added.items() if not link}
    machine.settle()
    removed = machine.bowout("uninstall", member.unit, "--json").expect(0)
    machine.settle()
    return {"files": files, "links": {path: link for path, link in added.items() if link},
            "install": of_command(installed), "uninstall": of_command(removed)}


def put_in(member, recorded, wait=WAIT):
    machine, server = member.machine, shlex.join(member.inside_command())
    for path, text in recorded["files"].items():
        machine.write(path, text.replace(SERVER, server).replace(WAIT, wait))
    for path, link in recorded["links"].items():
        machine.run("mkdir", "-p", path.rpartition("/")[0]).expect(0)
        machine.run("ln", "-s", link, path).expect(0)
    machine.systemctl("daemon-reload")
