"""What a user's function is given."""

from dataclasses import dataclass

from trainers.values import Floats, Ints


@dataclass(frozen=True)
class Rows:
    """The training rows. A label is its class's number, or −1 where it is unknown."""

    x: Floats
    """[rows, width]: the encoded table, or a frozen backbone's features."""
    y: Ints | Floats
    sensitive: Ints
    private: Ints
    person: Ints
    weight: Floats
