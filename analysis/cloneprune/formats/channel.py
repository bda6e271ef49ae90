"""Exchanges complete documents with the plugin over a pair of byte streams."""

lazy from typing import BinaryIO

from cloneprune.errors import FormatError
from cloneprune.formats.syntax import END, decode_text, encode_text

_LAST_LINE = encode_text(END)


class Channel:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def receive_document(self) -> str:
        lines = []
        for line in self._incoming:
            lines.append(line)
            if line == _LAST_LINE:
                return decode_text(b"".join(lines))
        raise FormatError("the record is truncated")

    def send_document(self, document: str) -> None:
        self._outgoing.write(encode_text(document))
        self._outgoing.flush()
