"""Errors, warnings and messages, with their facts as fields."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self


@dataclass(frozen=True)
class Argument:
    """An argument that a message names. Python and the command line spell it differently."""

    name: str
    value: Any = None
    in_python: str | None = None  # its spelling there, if that is not name=value

    def __str__(self) -> str:
        if self.in_python is not None:
            return self.in_python
        return f"{self.name}=" if self.value is None else f"{self.name}={self.value!r}"


class Message(str):
    """Text that keeps the template and the facts from which it was made.

    Users' text goes among the facts, never into the template, so nothing ever rewrites it.

    Examples
    --------
    >>> message = Message("Give {option} for {label!r}.", option=Argument("trim"), label="trim=")
    >>> message.reworded(lambda argument: f"--{argument.name}")
    "Give --trim for 'trim='."
    """

    template: str
    facts: dict[str, Any]

    def __new__(cls, template: str, /, **facts: Any) -> Self:
        message = super().__new__(cls, template.format(**facts))
        message.template, message.facts = template, facts
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Message, self.template, **self.facts), ()

    def reworded(self, spell: Callable[[Argument], str]) -> str:
        """The text with each `Argument` spelt by `spell`, also in the messages that it quotes."""

        def spelt(fact: Any) -> Any:
            if isinstance(fact, Message):
                return fact.reworded(spell)
            return spell(fact) if isinstance(fact, Argument) else fact

        return self.template.format(**{name: spelt(fact) for name, fact in self.facts.items()})


class Explained(Exception):
    """An error or warning that is made from a `Message`. Each fact is also an attribute."""

    def __init__(self, template: str, /, **facts: Any) -> None:
        self.message = Message(template, **facts)
        super().__init__(self.message)
        vars(self).update(facts)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self.message.template, **self.message.facts), ()


class DataError(Explained, ValueError):
    """The input cannot be used as it was given."""


class NotEstimableError(Explained, ValueError):
    """The data cannot support the estimate that was asked for.

    Attributes
    ----------
    trimmable : bool
        Whether `trim=True` leaves rows to estimate from.
    """

    trimmable = False


class DataWarning(Explained, UserWarning):
    """The input looks like a slip, and the fit has allowed for it."""


class OverlapWarning(Explained, UserWarning):
    """A few rows of the population rest on extrapolation."""
