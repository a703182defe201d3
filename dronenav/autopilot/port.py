"""The wire to an autopilot. It never blocks for long, and reopens itself when it breaks."""

import re
import socket
from contextlib import suppress
from typing import Any

import serial

from dronenav.core.errors import InputError

_DEFAULT_BAUD = 921600
_CHUNK = 4096
_MAX_READS = 64


class Port:
    """`address` is as pymavlink spells it: DEVICE[,BAUD], or udpin:, udp:, udpout: or tcp: and HOST:PORT.

    pymavlink's own connections are not used, because they listen on every interface and obey any sender.
    """

    def __init__(self, address: str) -> None:
        network = re.fullmatch(r"(udpin|udp|udpout|tcp):([\w.-]+):(\d{1,5})", address)
        device = re.fullmatch(r"(/[^,]+)(?:,(\d{1,8}))?", address)
        if network and int(network[3]) < 2**16:
            self._kind, self._where = network[1], (network[2], int(network[3]))
        elif device:
            self._kind, self._where = "serial", (device[1], int(device[2] or _DEFAULT_BAUD))
        else:
            raise InputError(f"'{address}' is not /dev/DEVICE[,BAUD], or udpin:, udpout: or tcp: with HOST:PORT")
        self._wire: Any = None
        self._has_peer = False
        self.problem = ""
        """Why it is not open."""
        self.reopen()

    def reopen(self) -> None:
        if self._wire and self._kind == "udpout":  # Nothing of it can break, and the autopilot knows its port.
            return
        self.close()
        try:
            self._wire, self.problem = self._open(), ""
        except (OSError, ValueError) as error:
            self.problem = str(error)

    def close(self) -> None:
        if self._wire:
            self._wire.close()
        self._wire = None

    def read(self) -> bytes:
        data = b""
        # An error is no news: silence is what tells the link that the wire is down.
        with suppress(OSError):
            for _ in range(_MAX_READS if self._wire else 0):
                if not (chunk := self._read_once()):
                    break
                data += chunk
        return data

    def write(self, data: bytes) -> None:
        if data and self._wire and self._has_peer:
            with suppress(OSError):
                self._wire.write(data) if self._kind == "serial" else self._wire.send(data)

    def _open(self) -> Any:
        self._has_peer = self._kind not in ("udpin", "udp")
        if self._kind == "serial":
            return serial.Serial(*self._where, timeout=0, write_timeout=0.005, exclusive=True)
        wire = socket.socket(type=socket.SOCK_STREAM if self._kind == "tcp" else socket.SOCK_DGRAM)
        try:
            wire.settimeout(0.2)
            wire.connect(self._where) if self._has_peer else wire.bind(self._where)
            if self._kind == "tcp":
                wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            wire.close()
            raise
        wire.setblocking(False)
        return wire

    def _read_once(self) -> bytes:
        if self._kind == "serial":
            return bytes(self._wire.read(_CHUNK))
        data, sender = self._wire.recvfrom(_CHUNK)
        if not self._has_peer:  # From here on, nobody else is heard.
            self._wire.connect(sender)
            self._has_peer = True
        return bytes(data)
