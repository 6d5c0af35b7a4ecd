"""Nexmark's auction site as JSON lines, in the proportions and sizes of the benchmark's usual generator.

Of each 50 events one is a person, three are auctions and 46 are bids. Each line has a `time`, and one of `person`,
`auction` and `bid`.
"""

import random
import string
from collections.abc import Iterator
from pathlib import Path

from workloads import START

EVENTS_PER_MILLISECOND = 10
AUCTIONS_PER_PERSON, BIDS_PER_PERSON = 3, 46
FIRST_ID, FIRST_CATEGORY, CATEGORIES = 1000, 10, 5
ACTIVE_PEOPLE, OPEN_AUCTIONS = 1000, 100
# An event may name a person or an auction that is up to this many ahead of the newest.
LEAD = 10
# One of every hundred people and auctions is hot, and takes these shares until the next one comes.
HOT_EVERY, HOT_SELLER_SHARE, HOT_BIDDER_SHARE, HOT_AUCTION_SHARE = 100, 0.75, 0.75, 0.5
# The mean lengths of `extra`, which bring the values of a person to 200 bytes, an auction to 500 and a bid to 100.
PERSON_PADDING, AUCTION_PADDING, BID_PADDING = 136, 392, 68

FIRST_NAMES = ["Peter", "Paul", "Luke", "John", "Saul", "Vicky", "Kate", "Julie", "Sarah", "Deiter", "Walter"]
LAST_NAMES = ["Shultz", "Abrams", "Spencer", "White", "Bartels", "Walton", "Smith", "Jones", "Noris"]
CITIES = ["Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland", "Bend", "Redmond", "Seattle", "Cheyenne"]
STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"]


class Site:
    """Makes the next event of each kind, as the inside of a JSON object."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.draw = self.random.random
        self.letters = "".join(self.random.choices(string.ascii_lowercase, k=1 << 16))
        self.newest_person = self.newest_auction = -1

    def person(self) -> str:
        self.newest_person += 1
        choice = self.random.choice
        card = " ".join(f"{int(self.draw() * 10_000):04}" for _ in range(4))
        return (
            f'"person":{{"id":{FIRST_ID + self.newest_person},"name":"{choice(FIRST_NAMES)} {choice(LAST_NAMES)}",'
            f'"emailAddress":"{self.text(5)}@{self.text(4)}.com","creditCard":"{card}","city":"{choice(CITIES)}",'
            f'"state":"{choice(STATES)}","extra":"{self.text(PERSON_PADDING)}"}}'
        )

    def auction(self, time: int) -> str:
        self.newest_auction += 1
        price = self.price()
        # On average it stays open for as long as the next `OPEN_AUCTIONS` take to come.
        events_open = OPEN_AUCTIONS * (1 + AUCTIONS_PER_PERSON + BIDS_PER_PERSON) / AUCTIONS_PER_PERSON
        expires = time + 1 + int(self.draw() * 2 * events_open / EVENTS_PER_MILLISECOND)
        return (
            f'"auction":{{"id":{FIRST_ID + self.newest_auction},"itemName":"{self.text(11)}",'
            f'"description":"{self.text(51)}","initialBid":{price},"reserve":{price + self.price()},'
            f'"expires":{expires},"seller":{self.pick(self.newest_person, ACTIVE_PEOPLE, HOT_SELLER_SHARE)},'
            f'"category":{FIRST_CATEGORY + int(self.draw() * CATEGORIES)},"extra":"{self.text(AUCTION_PADDING)}"}}'
        )

    def bid(self) -> str:
        auction = self.pick(self.newest_auction, OPEN_AUCTIONS, HOT_AUCTION_SHARE)
        bidder = self.pick(self.newest_person, ACTIVE_PEOPLE, HOT_BIDDER_SHARE, hot_offset=1)
        extra = self.text(BID_PADDING)
        return f'"bid":{{"auction":{auction},"bidder":{bidder},"price":{self.price()},"extra":"{extra}"}}'

    def pick(self, newest: int, recent: int, hot_share: float, hot_offset: int = 0) -> int:
        """The id that is hot now, or else any recent one."""
        if self.draw() < hot_share:
            return FIRST_ID + newest - newest % HOT_EVERY + hot_offset
        oldest = newest - recent + 1 if newest >= recent else 0
        return FIRST_ID + oldest + int(self.draw() * (newest + 1 + LEAD - oldest))

    def price(self) -> int:
        """Cents, spread evenly over six orders of magnitude."""
        return int(100 * 10 ** (self.draw() * 6))

    def text(self, mean_length: int) -> str:
        """Letters, within a fifth of a length."""
        start = int(self.draw() * 60_000)
        return self.letters[start : start + int(mean_length * (0.8 + 0.4 * self.draw()) + 0.5)]


def lines(events: int, seed: int = 1, per_millisecond: float = EVENTS_PER_MILLISECOND) -> Iterator[str]:
    """The site's first events, in time order."""
    site = Site(seed)
    for number in range(events):
        time = START + int(number / per_millisecond)
        place = number % (1 + AUCTIONS_PER_PERSON + BIDS_PER_PERSON)
        event = site.bid() if place > AUCTIONS_PER_PERSON else site.auction(time) if place else site.person()
        yield f'{{"time":{time},{event}}}\n'


def dataset(cache: Path, events: int, seed: int = 1) -> Path:
    """A file of events, written unless the cache has it."""
    path = cache / f"nexmark-{events}-{seed}.jsonl"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("w", encoding="utf-8") as file:
            file.writelines(lines(events, seed))
        partial.rename(path)
    return path
