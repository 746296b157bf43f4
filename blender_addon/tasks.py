"""Long work as generators, because Blender allows no threads: a task yields whenever it has to wait.

The window advances a task from a timer, a script runs it to its end, and closing it cancels it.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from shape_tokens.errors import ShapeTokensError

T = TypeVar("T")
HEAVY = 300_000  # triangles or points; work on more is felt, unless it is done in several steps


class Step(NamedTuple):
    text: str
    done: float = 0.0
    wait: Callable[[], object] = partial(time.sleep, 0.002)  # blocks until the task can go on; scripts call it


Task = Generator[Step, None, T]


@dataclass
class Outcome:
    message: str
    warnings: list[str] = field(default_factory=list)


def sentence(text: object) -> str:
    return str(text)[:1].upper() + str(text)[1:]


def done(result: T) -> Task[T]:
    """A task with nothing left to do."""
    yield from ()
    return result


def finish(task: Task[T]) -> T:
    with closing(task):
        while True:
            try:
                step = next(task)
            except StopIteration as end:
                return end.value
            with suppress(ShapeTokensError):  # the task meets it again
                step.wait()


def stage(task: Task[T], start: float, end: float) -> Task[T]:
    """`task` as the span from `start` to `end` of a larger one."""
    with closing(task):
        while True:
            try:
                step = next(task)
            except StopIteration as stop:
                return stop.value
            yield step._replace(done=start + step.done * (end - start))


class Activity:
    """The one task that runs behind the window."""

    def __init__(self) -> None:
        self.task: Task[Outcome] | None = None
        self.step = Step("")

    def begin(self, task: Task[Outcome]) -> None:
        self.task, self.step = task, Step("Starting")

    def advance(self, on_progress: Callable[[], None]) -> Outcome | None:
        """Do what can be done now. The outcome comes once, at the end; so does any error."""
        assert self.task
        task, self.task, before = self.task, None, self.step
        try:
            text, done, _ = next(task)
        except StopIteration as end:
            return end.value
        self.task, self.step = task, Step(text, round(done, 2))
        if self.step != before:
            on_progress()
        return None

    def cancel(self) -> None:
        task, self.task = self.task, None
        if task:
            task.close()


activity = Activity()
