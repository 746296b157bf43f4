"""Let jobs take turns, so that a small one never waits for a huge one to end.

Every job has a thread, and pauses in its progress callback while another ranks before it. Jobs rank by the time
that they have had, in coarse steps, and then by arrival. So no job's size need be known, and one that does not
call back for a while holds up nobody.
"""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ..errors import Cancelled

FIRST_TURN = 0.3  # seconds; each later turn is four times as long as the one before


def in_own_thread(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """The thread ends with the call. One that lingered would keep its OpenMP team, which slows every other team."""
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function, *arguments)
    executor.shutdown(wait=False)
    return future


@dataclass(eq=False)
class Ticket:
    """A job as the scheduler sees it."""

    progress: float = 0.0
    stop_reason: str = ""
    spent: float = 0.0  # seconds, up to the last pause
    resumed: float | None = None

    def seconds(self) -> float:
        resumed = self.resumed
        return self.spent + (0 if resumed is None else time.monotonic() - resumed)

    def turn(self) -> int:
        return int(math.log(1 + 3 * self.seconds() / FIRST_TURN, 4))


class Scheduler:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._tickets: list[Ticket] = []  # in order of arrival

    def count(self) -> int:
        return len(self._tickets)

    def join(self, ticket: Ticket) -> None:
        with self._changed:
            self._tickets.append(ticket)

    def leave(self, ticket: Ticket) -> None:
        with self._changed:
            self._tickets.remove(ticket)
            self._changed.notify_all()

    def stop(self, ticket: Ticket, reason: str) -> None:
        with self._changed:
            ticket.stop_reason = reason
            self._changed.notify_all()

    def checkpoint(self, ticket: Ticket, done: float) -> None:
        """The job's progress callback: it returns when it is the job's turn, and raises if the job is stopped."""
        with self._changed:
            ticket.progress, ticket.spent, ticket.resumed = float(done), ticket.seconds(), None
            while not ticket.stop_reason and min(self._tickets, key=Ticket.turn) is not ticket:
                self._changed.wait(0.02)  # a running job drops in rank without telling anyone
            if ticket.stop_reason:
                raise Cancelled(ticket.stop_reason)
            ticket.resumed = time.monotonic()
