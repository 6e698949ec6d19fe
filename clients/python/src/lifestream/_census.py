"""What soups leave."""

from collections import Counter
from dataclasses import dataclass, field

from . import _proto as pb
from ._results import counts, names


@dataclass
class Census:
    """Objects go by apgcode, and soups by index. Censuses of other indexes add up with `+`."""

    soups: int = 0
    """How many were run."""
    objects: Counter[str] = field(default_factory=Counter)
    names: dict[str, str] = field(default_factory=dict)
    """Of the common objects."""
    first_soup: dict[str, int] = field(default_factory=dict)
    """The first that left each object."""
    longest_lifespan: int = 0
    longest_soup: int | None = None
    unsettled: set[int] = field(default_factory=set)
    by_soup: dict[int, Counter[str]] = field(default_factory=dict)
    """What each soup left, if the search had `each_soup`."""

    def __add__(self, other: "Census") -> "Census":
        total = Census()
        total._include(self)
        total._include(other)
        return total

    def _include(self, other: "Census") -> None:
        self.soups += other.soups
        self.objects.update(other.objects)
        self.names |= other.names
        for apgcode, index in other.first_soup.items():
            self._note_object(apgcode, index)
        if other.longest_soup is not None:
            self._note_lifespan(other.longest_lifespan, other.longest_soup)
        self.unsettled |= other.unsettled
        self.by_soup |= other.by_soup

    def _note_object(self, apgcode: str, index: int) -> None:
        self.first_soup[apgcode] = min(index, self.first_soup.get(apgcode, index))

    def _note_lifespan(self, lifespan: int, index: int) -> None:
        # A tie goes to the earlier soup, so that the order of adding does not matter.
        best = self.longest_soup
        if best is None or (lifespan, -index) > (self.longest_lifespan, -best):
            self.longest_lifespan, self.longest_soup = lifespan, index


def census_of(reply: pb.SearchSoupsResponse, first_index: int, each_soup: bool) -> Census:
    census = Census(reply.next_index - first_index, counts(reply.objects), names(reply.objects))
    for soup in reply.soups:
        for found in soup.objects:
            census._note_object(found.apgcode, soup.index)
        if soup.HasField("lifespan"):
            census._note_lifespan(soup.lifespan, soup.index)
        if soup.unsettled:
            census.unsettled.add(soup.index)
        if each_soup:
            census.by_soup[soup.index] = counts(soup.objects)
    return census
