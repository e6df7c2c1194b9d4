"""What goes through the sockets between the loader's process and its workers.

A task is one datagram, so any number of workers can wait on one socket without a lock that a killed one might hold.
A reply is a short message that says where in shared memory its large parts are.
"""

import errno
import os
import pickle
import socket
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.runtime.workers.pickling import dumps
from feedline.runtime.workers.shared_memory import (
    ALIGNMENT,
    SMALLEST,
    Borrower,
    Bytes,
    Lender,
    Mapping,
    Segment,
    anonymous_file,
)

# The largest datagram that macOS takes by default.
_LONGEST_DATAGRAM = 2048
_MOST_DESCRIPTORS = 64
_NUMBER = struct.Struct("q")
_STOP = -1

_Place = tuple[int, int, int] | bytearray
"""A segment's number, an offset and a size, or else the bytes themselves."""


class TaskMessage:
    """A numbered task on its way out. A long one travels as an unnamed file."""

    def __init__(self, number: int, value: Any) -> None:
        self._head, self._body = _NUMBER.pack(number), dumps(value)

    @classmethod
    def stop(cls) -> "TaskMessage":
        return cls(_STOP, None)

    def send(self, queue: socket.socket) -> bool:
        """False if the queue is full for now."""
        try:
            if len(self._head) + len(self._body) <= _LONGEST_DATAGRAM:
                queue.send(self._head + self._body)
                return True
            with open(anonymous_file(), "w+b") as file:
                file.write(self._body)
                file.seek(0)
                socket.send_fds(queue, [self._head], [file.fileno()])
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.ENOBUFS, errno.ETOOMANYREFS):
                return False
            raise
        return True


def receive_task(queue: socket.socket) -> tuple[int, bytes] | None:
    """The next task's number and pickle, or None when it is time to stop."""
    data, descriptors = _receive(queue, _LONGEST_DATAGRAM)
    if not data or (number := _NUMBER.unpack_from(data)[0]) == _STOP:
        return None
    if not descriptors:
        return number, data[_NUMBER.size :]
    with open(descriptors[0], "rb") as file:
        return number, file.read()


def _receive(link: socket.socket, size: int) -> tuple[bytes, list[int]]:
    data, descriptors, flags, _ = socket.recv_fds(link, size, _MOST_DESCRIPTORS)
    if flags & socket.MSG_CTRUNC:
        for descriptor in descriptors:
            os.close(descriptor)
        raise OSError(errno.EMFILE, "too many open files to receive shared memory; raise the limit with `ulimit -n`")
    return data, descriptors


@dataclass
class Reply:
    """A pickle and its out-of-band buffers, the pickle last."""

    number: int
    places: list[_Place]
    lent: list[int]
    new: list[int]
    dropped: list[int]

    def open(self, borrower: Borrower) -> Any:
        loans = {number: borrower.borrow(number) for number in self.lent}
        *buffers, body = (
            place if isinstance(place, bytearray) else loans[place[0]][place[1] : place[1] + place[2]].data
            for place in self.places
        )
        return pickle.loads(body, buffers=buffers)


def pack(value: Any) -> list[Bytes]:
    """The large buffers of a value, uncopied, and then its pickle."""
    parts: list[Bytes] = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        # Small arrays get memory of their own, so that keeping the labels does not keep the images.
        raw = buffer.raw()
        if raw.nbytes >= SMALLEST:
            parts.append(np.frombuffer(raw, np.uint8))
        return raw.nbytes < SMALLEST

    body = dumps(value, in_band)
    return [*parts, np.frombuffer(body, np.uint8)]


def _share(parts: list[Bytes], lender: Lender) -> None:
    """Moves the large parts that are not in shared memory yet into one segment."""
    outside = [
        number
        for number, part in enumerate(parts)
        if len(part) >= SMALLEST and lender.find(part.ctypes.data, len(part)) is None
    ]
    sizes = [-(-len(parts[number]) // ALIGNMENT) * ALIGNMENT for number in outside]
    if outside and (memory := lender.reserve(sum(sizes))) is not None:
        for number, size in zip(outside, sizes, strict=True):
            target, memory = memory[: len(parts[number])], memory[size:]
            target[:] = parts[number]
            parts[number] = target


def send_reply(link: socket.socket, number: int, parts: list[Bytes], lender: Lender) -> None:
    """Empties `parts`, so that the worker holds no view of what it has lent."""
    _share(parts, lender)
    places: list[_Place] = []
    lent: dict[int, Segment] = {}
    for part in parts:
        address = part.ctypes.data
        if (segment := lender.find(address, len(part))) is None:
            places.append(bytearray(part.data))
        else:
            lent[segment.number] = segment
            places.append((segment.number, address - segment.mapping.address, len(part)))
    new: dict[int, int] = {}
    for segment in lent.values():
        segment.mapping.on_loan.value = True
        if segment.descriptor is not None:
            new[segment.number], segment.descriptor = segment.descriptor, None
    parts.clear()
    body = pickle.dumps((number, places, list(lent), list(new), lender.take_dropped()), 5)
    message = memoryview(_NUMBER.pack(len(body)) + body)
    sent = socket.send_fds(link, [message], list(new.values())) if new else 0
    if sent < len(message):
        link.sendall(message[sent:])
    for descriptor in new.values():
        os.close(descriptor)


def receive_reply(link: socket.socket, borrower: Borrower) -> Reply:
    """Raises EOFError if the worker has gone."""
    head, descriptors = _receive(link, _NUMBER.size)
    try:
        head += _exactly(link, _NUMBER.size - len(head))
        reply = Reply(*pickle.loads(_exactly(link, _NUMBER.unpack(head)[0])))
        borrower.mappings.update(zip(reply.new, map(Mapping, descriptors), strict=True))
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    for number in reply.dropped:
        del borrower.mappings[number]
    return reply


def _exactly(link: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        if not (count := link.recv_into(rest, 0, socket.MSG_WAITALL)):
            raise EOFError
        rest = rest[count:]
    return data
