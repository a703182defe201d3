"""Frames of the MultiWii Serial Protocol: version 1 for one-byte codes, and version 2 for the rest."""

import re
import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import reduce
from operator import xor
from typing import NamedTuple

REQUEST, REPLY, ERROR = b"<", b">", b"!"
_START = re.compile(rb"\$[MX][<>!]")
_MAX_PAYLOAD = 512


class Code(IntEnum):
    FC_VARIANT = 2
    FC_VERSION = 3
    MODE_RANGES = 34
    FEATURE_CONFIG = 36
    RX_CONFIG = 44
    RX_MAP = 64
    FAILSAFE_CONFIG = 75
    RAW_IMU = 102
    RC = 105
    ANALOG = 110
    RC_TUNING = 111
    BOXIDS = 119
    RC_DEADBAND = 125
    STATUS_EX = 150
    SET_RAW_RC = 200
    CLI_SETTING = 0x3010


class Frame(NamedTuple):
    direction: bytes
    code: int
    payload: bytes = b""

    def __bytes__(self) -> bytes:
        if self.code < 255:
            body = bytes([len(self.payload), self.code]) + self.payload
            return b"$M" + self.direction + body + bytes([reduce(xor, body)])
        body = struct.pack("<BHH", 0, self.code, len(self.payload)) + self.payload
        return b"$X" + self.direction + body + bytes([_crc8_dvb_s2(body)])


def _crc8_dvb_s2(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ (0xD5 if crc & 0x80 else 0)) & 0xFF
    return crc


class Parser:
    """Skips whatever is not a whole frame with a right checksum."""

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, data: bytes) -> Iterator[Frame]:
        self._buffer += data
        while start := _START.search(self._buffer):
            buffer = self._buffer = self._buffer[start.start() :]
            header = 5 if buffer[1:2] == b"M" else 8
            if len(buffer) < header:
                return
            size, code = buffer[3:5] if header == 5 else struct.unpack_from("<HH", buffer, 4)[::-1]
            if size <= _MAX_PAYLOAD and len(buffer) <= header + size:
                return
            frame = Frame(buffer[2:3], code, buffer[header : header + size])
            intact = size <= (255 if code < 255 else _MAX_PAYLOAD) and buffer.startswith(bytes(frame))
            self._buffer = buffer[header + size + 1 if intact else 1 :]
            if intact:
                yield frame
        self._buffer = self._buffer[-2:]
