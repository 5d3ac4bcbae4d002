"""A pseudo-terminal to run bowout on."""
import fcntl
import os
import pty
import re
import struct
import termios
import threading

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    """Pass **options to a runner. `text` is whatever has been written, whole after the block."""

    def __init__(self, columns=120, env=None):
        self._master, self._slave = pty.openpty()
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
        self.options = {"stdin": self._slave, "stdout": self._slave, "stderr": self._slave,
                        "env": {"TERM": "xterm", **(env or {})}}
        self._bytes = b""
        self._reader = threading.Thread(target=self._read, daemon=True)

    def _read(self):
        try:
            while chunk := os.read(self._master, 4096):
                self._bytes += chunk
        except OSError:
            pass  # how Linux says that the last writer has gone

    def __enter__(self):
        self._reader.start()
        return self

    def __exit__(self, kind, *_):
        os.close(self._slave)
        self._reader.join(None if kind is None else 0)
        os.close(self._master)
        print(repr(self.text))

    def echoes(self):
        return bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)

    def type(self, text):
        os.write(self._master, text.encode())

    @property
    def text(self):
        return self._bytes.decode(errors="replace")

    def screen(self):
        """The lines as a person would see them, after carriage returns and erasures."""
        lines = []
        for raw in self.text.split("\n"):
            line, column = "", 0
            for piece in re.split(f"(\r|{ESCAPE.pattern})", raw):
                if piece == "\r":
                    column = 0
                elif piece in ("\x1b[K", "\x1b[2K"):
                    line = line[:column] if piece == "\x1b[K" else " " * column
                elif not ESCAPE.fullmatch(piece):
                    line = line[:column] + piece + line[column + len(piece):]
                    column += len(piece)
            lines.append(line.rstrip())
        return lines
