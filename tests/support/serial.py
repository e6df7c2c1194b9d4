"""The reference: a plain interpreter of the unoptimized plan, on Python lists, one row at a time.

It shares the hash, the generator and the permutation with the engine, which tests of their own pin, and the plan's
leaves: sources, operators, padding and pipes' routines. It does not seed user code's global generators.
"""

import bisect
import copy
import itertools
import math
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.permutation import permute
from feedline.core.rng import MASK, Rng, combine
from feedline.core.source import BadRecord
from feedline.plan import batching, collators, leaves, pipes, rowwise, structure
from feedline.plan.node import INFINITE, number, walk
from feedline.runtime.stage.task import Env


class Fails(Exception):
    """The pass meets a bad sample that it cannot go past."""


@dataclass(frozen=True)
class Row:
    """A `bad` or `dropped` row keeps its place until it is settled. A group has `members`."""

    values: dict
    key: int
    bad: bool = False
    dropped: bool = False
    members: list = field(default_factory=list)

    @property
    def sound(self):
        return not (self.bad or self.dropped)


BAD = Row({}, 0, bad=True)


def occurrence(lap, count):
    return combine(lap, count) if count else lap


def cycled(rows, count):
    return list(itertools.islice(itertools.cycle(rows), count))


def permutation(size, key):
    return permute(np.arange(size), size, key).tolist()


def buffer_shuffle(rows, size, key):
    step = -(-2 * size // 3)
    result, held = [], []
    for turn in range(len(rows) + 1):
        wanted = step if turn else size
        fresh, rows = rows[:wanted], rows[wanted:]
        last = len(fresh) < wanted
        if last:
            pool = held + fresh
        else:
            ranked = [fresh[at] for at in permutation(wanted, combine(key, 2 * turn))]
            pool, held = held + ranked[size - step :], ranked[: size - step]
        result += [pool[at] for at in permutation(len(pool), combine(key, 2 * turn + 1))]
        if last:
            return result


def shares_of(total, weights):
    """How many of a mix's first rows each input gives: its rounded share of what the earlier ones leave."""
    counts = []
    for at, weight in enumerate(weights[:-1]):
        share = Fraction(min(max(round(2**30 * weight / sum(weights[at:])), 1), 2**30 - 1), 2**30)
        counts.append(math.floor((total - sum(counts)) * share + Fraction(1, 2)))
    return [*counts, total - sum(counts)]


def phases(schedule, length):
    """The start, size and weights of each stretch of a mix that has one set of weights, without those of 0."""
    starts = [start for start in schedule if start < length]
    for start, end in itertools.pairwise([*starts, length]):
        yield start, end - start, {owner: weight for owner, weight in enumerate(schedule[start]) if weight}


def taken_by(schedule, total):
    taken = np.zeros(len(schedule[0]), int)
    for _, size, weights in phases(schedule, total):
        taken[list(weights)] += shares_of(size, list(weights.values()))
    return taken


def turns(schedule, length, key):
    """The input for each row of a mix by rows."""
    for first, rows, weights in phases(schedule, length):
        own, shares = combine(key, first) if first else key, list(weights.values())
        for turn, start in enumerate(range(0, rows, 256)):
            size = min(256, rows - start)
            counts = np.subtract(shares_of(start + size, shares), shares_of(start, shares))
            owners = [owner for owner, count in zip(weights, counts, strict=True) for _ in range(count)]
            yield from (owner for _, owner in sorted(zip(permutation(size, combine(own, turn)), owners, strict=True)))


def token_turns(schedule, column, rows):
    """The input that is furthest behind since the weights changed. The caller adds each input's row to `rows`."""
    total, entry = 0, None
    while True:
        if entry != (entry := max(start for start in schedule if start <= total)):
            since = {owner: 0 for owner, weight in enumerate(schedule[entry]) if weight}
        yield (owner := min(since, key=lambda owner: since[owner] / schedule[entry][owner]))
        value = rows[-1].values[column]
        tokens = max(1, len(value) if np.ndim(value) else int(value))
        since[owner], total = since[owner] + tokens, total + tokens


def best_fit(sequences, size):
    """Rows of pieces. A row is known by the number of the piece that began it."""
    pieces, rows = [tokens[at : at + size] for tokens in sequences for at in range(0, len(tokens), size)], {}
    for at in sorted(range(len(pieces)), key=lambda at: -len(pieces[at])):
        rooms = [(size - sum(len(pieces[n]) for n in members), row) for row, members in rows.items()]
        _, row = min((room for room in rooms if room[0] >= len(pieces[at])), default=(size, at))
        rows.setdefault(row, []).append(at)
    return [[pieces[at] for at in sorted(rows[row])] for row in sorted(rows)]


def thousandths(rows, size):
    return len(rows) and 1000 * sum(len(piece) for row in rows for piece in row) // (size * len(rows))


class PipeRun:
    """A pass that never resumes, as a pipe's routine sees it."""

    carry = origin = None

    def __init__(self, serial, node, lap):
        self._serial = replace(serial, on_error="raise") if node.paired else serial
        self._node, self._lap, self._opened = node, lap, []
        self.key, self.turn = combine(serial.salt(node.id), lap), combine(serial.epoch, lap)

    def open(self, part=0):
        lap = occurrence(self._lap, self._opened.count(part))
        self._opened.append(part)
        return (row.values[""] for row in self._serial.stream(self._node.parts[part], lap))

    def settle(self, carry=None, unread=0):
        pass

    def hand_over(self):
        pass


@dataclass(frozen=True)
class Serial:
    """A node or an order is run by the method that has its class's name, in lower case.

    With `by_position`, rows are asked for by their places, so a bad one cannot be taken out yet.
    """

    plan: object
    seed: int
    epoch: int
    on_error: str = "raise"
    by_position: bool = False
    virtual_shard: int | None = None

    def salt(self, name):
        return combine(self.seed, self.epoch, name)

    def method(self, node):
        return getattr(self, type(node).__name__.lower())

    def rows(self, node, lap):
        """For a node that only moves rows, and so can pass unreadable records on."""
        if self.by_position:
            return self.placed(node, lap)
        settles = node.row_wise or node.folds or node.selects
        return self.stream(node, lap) if settles else self.method(node)(node, lap)

    def placed(self, node, lap):
        feed, chain = rowwise.split_row_wise(node)
        serial = replace(self, by_position=True)
        return [self.through(chain, row) for row in serial.method(feed)(feed, lap)]

    def stream(self, node, lap):
        """The rows once the bad ones are skipped or replaced."""
        feed, chain = rowwise.split_row_wise(node)
        indexed = feed.folds or feed.selects
        serial = replace(self, by_position=indexed)
        rows = [self.through(chain, row) for row in serial.method(feed)(feed, lap)]
        if self.on_error == "raise" and any(row.bad for row in rows):
            raise Fails
        if self.on_error == "replace" and indexed:
            rows = [self.drawn_instead(feed, chain, lap, at) if row.bad else row for at, row in enumerate(rows)]
        elif self.on_error == "replace":
            rows = [self.neighbour(feed, chain, lap, rows, at) if row.bad else row for at, row in enumerate(rows)]
        return [row for row in rows if row.sound]

    def drawn_instead(self, feed, chain, lap, position):
        batched = isinstance(feed, structure.Sampled) and feed.batched
        for attempt in range(50):
            key = combine(self.salt("replace"), lap, position, attempt)
            rows = self.placed(feed.input if isinstance(feed, structure.Sampled) else feed, key)
            row = rows[key % len(rows)]
            if (row := self.through(chain, self.together([row]) if batched else row)).sound:
                return row
        raise Fails

    def neighbour(self, feed, chain, lap, rows, position):
        """The last good row, or else the first. A rank that has none takes the first of all ranks."""
        good = [(at, row) for at, row in enumerate(rows) if row.sound]
        if not good and any(node.rank_share for node in walk(feed)):
            whole = self.undivided(feed)
            everyones = (self.through(chain, row) for row in self.method(whole)(whole, lap))
            good = [(-1, row) for row in everyones if row.sound]
        if not good:
            return BAD
        at, row = max((pair for pair in good if 0 <= pair[0] < position), default=good[0], key=lambda pair: pair[0])
        return replace(row, key=combine(row.key, position - at))

    def undivided(self, node):
        if not isinstance(node, structure.Reorder):
            return replace(node, share=None) if isinstance(node, leaves.Scan) else node
        if node.rank_share:
            return replace(node, order=replace(node.order, count=1, index=0))
        return replace(node, input=self.undivided(node.input))

    # Sources

    def record(self, node, values, lap, *address):
        values = dict(zip(node.columns, copy.deepcopy(tuple(values)), strict=True))
        return Row(values, occurrence(combine(0, node.id, *address), lap))

    def read(self, node, lap):
        rows = []
        for at in range(len(node.source)):
            try:
                rows.append(self.record(node, [column[0] for column in node.source.read(np.array([at]))], lap, at))
            except ValueError:
                rows.append(BAD)
        return rows

    def readsamples(self, node, lap):
        rows = []
        for at, key in enumerate(node.source.keys or range(len(node.source))):
            try:
                rows.append(self.record(node, [node.source.dataset[key]], lap, at))
            except ValueError:
                rows.append(BAD)
        return rows

    def readbatches(self, node, lap):
        """Of a dataset that does not split itself among workers."""
        reader, items = node.reader, list(node.owner)
        if reader.batch_size is not None:
            end = len(items) - len(items) % reader.batch_size * reader.drop_last
            items = [items[at : at + reader.batch_size] for at in range(0, end, reader.batch_size)]
        return [self.record(node, [reader.collate(batch)], lap, at) for at, batch in enumerate(items)]

    def iterate(self, node, lap):
        return [self.record(node, node.to_row(item), lap, at) for at, item in enumerate(node.open())]

    def scan(self, node, lap):
        source, (count, index), widest = node.source, node.share or (1, 0), 32
        order = list(range(index, len(source.parts()), count))
        if node.virtual_shards:
            order, widest = source.parts_of(self.virtual_shard).tolist(), max(1, 32 // node.virtual_shards)
        if node.shuffle_parts:
            key = combine(self.salt(node.id), self.order_lap(lap), "parts")
            order = [order[at] for at in permutation(len(order), key)]
        waves = math.ceil(len(order) / widest) if node.round_rows else len(order)
        return [row for wave in range(waves) for row in self.side_by_side(node, lap, order[wave::waves])]

    def part(self, node, lap, part):
        records, name = [], node.source.parts()[part]
        for block in node.source.read(name, None):
            records += [None] if isinstance(block, BadRecord) else zip(*block.columns, strict=True)
        rows = [self.record(node, values, lap, part, at) if values else BAD for at, values in enumerate(records)]
        kept = node.source.kept(name, np.arange(len(rows))) if node.virtual_shards else None
        return rows if kept is None else [rows[at] for at in kept]

    def side_by_side(self, node, lap, parts):
        """In rounds, in which each part has its share of `round_rows` by weight, and at least a sixteenth of a row."""
        if len(parts) == 1:
            return self.part(node, lap, *parts)
        weights = [node.source.weight(node.source.parts()[part]) for part in parts]
        total, turns = max(1, sum(weights)), []
        for place, (part, weight) in enumerate(zip(parts, weights, strict=True)):
            pace = Fraction(max(weight * node.round_rows, math.ceil(total / 16)), total)
            turns += [(math.ceil(n / pace), place, n, row) for n, row in enumerate(self.part(node, lap, part), 1)]
        return [row for *_, row in sorted(turns, key=lambda turn: turn[:3])]

    # Row by row

    def through(self, chain, row):
        apart = False
        for node in chain:
            if not row.sound:
                break
            if apart and node.ignores_order:
                row = replace(row, members=[self.through([node], member) for member in row.members])
                continue
            try:
                row = self.method(node)(node, row)
            except ValueError:
                return BAD
            apart = node.tag == "Members"
        return row

    def map(self, node, row):
        values = copy.deepcopy(tuple(row.values[name] for name in node.reads))
        for op in node.ops:
            values = op.transform.run(values, Rng(combine(self.salt(op.id), row.key)))
        values = row.values | dict(zip(node.writes, values, strict=True))
        return Row({name: values[name] for name in node.columns}, row.key)

    def select(self, node, row):
        return Row({new: row.values[old] for old, new in zip(node.reads, node.writes, strict=True)}, row.key)

    def filter(self, node, row):
        return replace(row, dropped=not node.predicate(*map(row.values.get, node.reads)))

    def cachedfilter(self, node, row):
        return row

    def givensteps(self, node, row):
        one = np.zeros(1, np.int64)
        chunk = Chunk([[value] for value in row.values.values()], np.array([row.key], np.uint64), one, one)
        for step in node.steps:
            chunk = step(chunk, Env(self.seed, self.epoch))
        return Row({name: column[0] for name, column in zip(node.columns, chunk.columns, strict=True)}, row.key)

    # Children and joins

    def expanded(self, node, lap, children):
        rows = []
        for parent in self.stream(node.input, lap):
            try:
                for at, child in enumerate(children(parent)):
                    rows.append(Row(dict(zip(node.columns, child, strict=True)), combine(parent.key, at)))
            except (ValueError, pipes.ParseFailure):
                rows.append(BAD)
        return rows

    def flatmap(self, node, lap):
        def children(row):
            return node.children(tuple(row.values.values()), combine(self.salt(node.id), row.key))

        return self.expanded(node, lap, children)

    def unbatch(self, node, lap):
        return self.expanded(node, lap, lambda row: zip(*row.values.values(), strict=True))

    def concat(self, node, lap):
        return [row for part in node.parts for row in self.rows(part, lap)]

    def zip(self, node, lap):
        side = self.placed if self.by_position else replace(self, on_error="raise").stream
        return [
            Row(
                {name: value for row in pair for name, value in row.values.items()},
                combine(*(row.key for row in pair)),
                bad=any(row.bad for row in pair),
            )
            for pair in zip(*(side(part, lap) for part in node.parts), strict=False)
        ]

    def mix(self, node, lap):
        schedule = {0: node.weights} | {math.ceil(amount / node.copies): weights for amount, weights in node.schedule}
        sizes, length, rows = [part.length() for part in node.parts], INFINITE, []
        lasting = np.array(schedule[max(schedule)]) > 0
        if node.length() is not None:
            counts = (taken_by(schedule, total) for total in itertools.count())
            if node.stop == "first":
                length = sum(1 for _ in itertools.takewhile(lambda taken: (taken <= sizes).all(), counts)) - 1
            else:
                length = sum(1 for _ in itertools.takewhile(lambda taken: (taken < sizes)[lasting].any(), counts))
        read = self.stream if node.by else self.rows
        owners = token_turns(schedule, node.by, rows) if node.by else turns(schedule, length, self.order_key(node, lap))
        waiting, laps = {}, np.zeros(len(sizes), int)
        for owner in owners:
            if owner not in waiting:
                waiting[owner] = read(node.parts[owner], lap)
                if not waiting[owner] and node.stop != "first":
                    raise Fails
            if not waiting[owner]:
                laps[owner] += 1
                if node.stop == "first" or (length == INFINITE and laps[owner] == 1 and laps[lasting].all()):
                    break
                waiting[owner] = read(node.parts[owner], combine(lap, int(laps[owner])))
            if not waiting[owner]:
                raise Fails
            rows.append(waiting[owner].pop(0))
        return rows

    # Orders

    def order_lap(self, lap):
        return lap if self.virtual_shard is None else combine(lap, "shard", self.virtual_shard)

    def order_key(self, node, lap):
        return combine(self.salt(node.id), self.order_lap(lap)) if node.frozen is None else node.frozen

    def reorder(self, node, lap):
        return self.method(node.order)(node, self.rows(node.input, lap), self.order_key(node, lap), lap)

    def permute(self, node, rows, key, lap):
        return [rows[at] for at in permutation(len(rows), key)]

    def window(self, node, rows, key, lap):
        return buffer_shuffle(rows, node.order.size, key)

    def slice(self, node, rows, key, lap):
        return rows[node.order.start : node.order.stop]

    def repeat(self, node, rows, key, lap):
        for turn in range(1, node.order.count if rows else 0):
            if not (more := self.rows(node.input, combine(lap, turn))):
                break
            rows = rows + more
        return rows

    def split(self, node, rows, key, lap):
        order = node.order
        ranks = permutation(order.total, order.seed)
        if node.indexed:
            return [rows[at] for at in ranks[order.start : order.stop]]
        return [row for row, rank in zip(rows, ranks, strict=False) if order.start <= rank < order.stop]

    def shard(self, node, rows, key, lap):
        order, whole = node.order, len(rows) - len(rows) % node.order.count
        real = (rows[:whole] if order.remainder == "drop" else rows)[order.index :: order.count]
        padding = []
        if order.remainder == "pad" and whole < len(rows) <= whole + order.index:
            if node.indexed:
                turn, at = divmod(whole + order.index, len(rows))
                padding = [self.rows(node.input, combine(lap, -turn))[at]]
            else:
                row = rows[whole + order.index % (len(rows) - whole)]
                padding = [replace(row, key=combine(row.key, order.index))]
        if not order.mask_column:
            return real + padding
        masks = [{order.mask_column: at < len(real)} for at in range(len(real + padding))]
        return [replace(row, values=row.values | mask) for row, mask in zip(real + padding, masks, strict=True)]

    def virtualshards(self, node, lap):
        own = range(node.rank, node.count, node.ranks)
        shards = [replace(self, virtual_shard=number).stream(node.input, lap) for number in own]
        return [row for turn in itertools.zip_longest(*shards) for row in turn if row is not None]

    def dealing(self, node):
        return structure.Reorder(node.input, replace(node.order, index=self.virtual_shard))

    def shareofindex(self, node, lap):
        return replace(self, virtual_shard=None).reorder(self.dealing(node), lap)

    shareofstream = shareofindex

    # Samplers

    def chosen(self, node, lap, indices, occurrences):
        return [self.placed(node.input, occurrence(lap, n))[at] for at, n in zip(indices, occurrences, strict=True)]

    def pick(self, node, rows, key, lap):
        indices = node.order.indices.tolist()
        return self.chosen(node, lap, indices, [indices[:at].count(index) for at, index in enumerate(indices)])

    def draw(self, node, rows, key, lap):
        places = range(node.order.count if rows else 0)
        edges = list(itertools.accumulate([1] * len(rows) if node.order.weights is None else node.order.weights))
        indices = [bisect.bisect_right(edges, Rng(combine(key, at)).random() * edges[-1]) for at in places]
        return self.chosen(node, lap, indices, places)

    def drawdistinct(self, node, rows, key, lap):
        rng = Rng(key)
        race = [(-math.log1p(-rng.random()) / weight, at) for at, weight in enumerate(node.order.weights) if weight]
        return [rows[at] for _, at in sorted(race)[: node.order.count]]

    def perclass(self, node, rows, key, lap):
        order, rng = node.order, Rng(key)

        def arranged(items):
            return sorted(items, key=lambda _: rng.random()) if order.shuffle else list(items)

        indices = [at for own in arranged(order.members)[: order.classes] for at in cycled(arranged(own), order.each)]
        return self.chosen(node, lap, indices, cycled(range(order.each), len(indices)))

    def sampled(self, node, lap):
        items = list(node.sampler)
        if not node.batched:
            return self.chosen(node, lap, items, range(len(items)))
        return [
            self.together([self.placed(node.input, combine(lap, at, seat))[index] for seat, index in enumerate(batch)])
            for at, batch in enumerate(items)
        ]

    def samplewith(self, node, lap):
        rows, result = self.placed(node.input, lap), []
        for at, row in enumerate(rows):
            key, left = combine(self.salt(node.id), row.key), [*rows[:at], *rows[at + 1 :]]
            drawn = [left.pop(combine(key, n) % len(left)) for n in range(min(node.count, len(left)))]
            if self.on_error == "raise" and any(other.bad for other in drawn):
                row = BAD
            others = [row if other.bad else other for other in cycled(drawn or [row], node.count)]
            values = {name: [each.values[name] for each in (row, *others)] for name in row.values}
            result.append(replace(row, values=values))
        return result

    # Groups

    def together(self, members):
        """A group whose place is fixed. A bad member leaves it short, or the others fill it up."""
        good = [member for member in members if member.sound]
        if not good or (self.on_error == "raise" and len(good) < len(members)):
            return BAD
        return Row({}, 0, members=cycled(good, len(members)) if self.on_error == "replace" else good)

    def group(self, node, lap):
        rows, groups = (self.placed if self.by_position else self.stream)(node.input, lap), []
        while rows:
            size = node.size(batching.BatchInfo(self.epoch, len(groups))) if callable(node.size) else node.size
            members, rows = rows[:size], rows[size:]
            if len(members) == size or not node.drop_remainder:
                groups.append(self.together(members))
        return groups

    def buckets(self, node, lap):
        waiting, groups = [[] for _ in node.sizes], []
        for row in self.stream(node.input, lap):
            bucket = bisect.bisect_right(node.boundaries, list(row.values.values())[-1])
            waiting[bucket].append(row)
            if len(waiting[bucket]) == node.sizes[bucket]:
                groups.append(waiting[bucket])
                waiting[bucket] = []
        return [self.together(group) for group in groups + ([] if node.drop_remainder else waiting) if group]

    def bysize(self, node, lap):
        rows, groups = list(enumerate(self.stream(node.input, lap))), []
        length, membership = node.input.columns[-1], {node.columns[-1]: None}
        for start in range(0, len(rows), node.window):
            batches = []
            for at, row in sorted(rows[start : start + node.window], key=lambda pair: -pair[1].values[length]):
                if not batches or (len(batches[-1][1]) + 1) * batches[-1][1][0].values[length] > node.max_size:
                    batches.append((at, []))
                batches[-1][1].append(row)
            groups += [Row(membership, 0, members=members) for _, members in sorted(batches, key=lambda pair: pair[0])]
        return groups

    def members(self, node, group):
        return replace(group, members=[replace(row, values=row.values | group.values) for row in group.members])

    def regroup(self, node, group):
        return self.together(group.members)

    def collate(self, node, group):
        columns = [[row.values[name] for row in group.members] for name in node.input.columns]
        if type(node.collator) is collators.Stack:
            values = map(np.stack, columns)
        else:
            values = node.collator.collate(node.input.columns, columns, batching.BatchInfo(self.epoch, 0))
        key = combine(sum(row.key for row in group.members) & MASK, len(group.members))
        return Row(dict(zip(node.columns, values, strict=True)), key)

    def sequences(self, node, lap):
        """Each token is a tuple: its value and its aligned ones, its sequence's row, and its place in that sequence."""
        for row in self.stream(node.input, lap):
            values = list(zip(*map(row.values.get, node.input.columns[: 1 + len(node.aligned)]), strict=True))
            values += [] if node.eos is None else [(node.eos, *node.aligned)]
            yield [(value, row, place) for place, value in enumerate(values)]

    def packed(self, node, pieces):
        cells = [
            (token, n, at, *aligned)
            for n, piece in enumerate(pieces, 1)
            for at, ((token, *aligned), _, _) in enumerate(piece)
        ]
        cells += [(node.pad_value, 0, 0, *node.aligned)] * (node.size - len(cells))
        columns, rows = [np.array(column) for column in zip(*cells, strict=True)], [piece[0][1] for piece in pieces]
        columns += [[row.values[name] for row in rows] for name in node.columns[len(columns) :]]
        key = combine(sum(row.key for row in rows) & MASK, pieces[0][0][2])
        return Row(dict(zip(node.columns, columns, strict=True)), key)

    def pack(self, node, lap):
        rows, room = [], 0
        for tokens in self.sequences(node, lap):
            while tokens:
                if not room or (not node.split and len(tokens) > room):
                    rows, room = [*rows, []], node.size
                rows[-1].append(tokens[:room])
                tokens, room = tokens[room:], room - len(rows[-1][-1])
        return [self.packed(node, pieces) for pieces in (rows[:-1] if node.drop_remainder and room else rows)]

    def bestfit(self, node, lap):
        waiting, result, size = list(self.sequences(node, lap)), [], node.size
        while window := waiting[: node.window]:
            rows, total = best_fit(window, size), sum(map(len, window))
            if len(window) == node.window and total > size and thousandths(rows, size) < 995:
                fewer, limit = list(window), (math.ceil(total / size) - 1) * size * 995 // 1000
                while sum(map(len, fewer)) > limit:
                    fewer.pop()
                if thousandths(best_fit(fewer, size), size) > thousandths(rows, size):
                    window, rows = fewer, best_fit(fewer, size)
            waiting = waiting[len(window) :]
            result += [self.packed(node, pieces) for pieces in rows]
        return result

    # Caches

    def cached(self, node, lap):
        first = replace(self, seed=0, epoch=0)
        if not self.by_position:
            rows = first.stream(node.input, 0)
            return [self.record(node, row.values.values(), lap, at) for at, row in enumerate(rows)]
        keys = (row.key for row in self.placed(rowwise.split_row_wise(node.input)[0], lap))
        return [replace(row, key=key) for row, key in zip(first.placed(node.input, 0), keys, strict=True)]

    def remember(self, node, lap):
        return replace(self, epoch=0).stream(node.input, 0)

    # Pipes

    def piped(self, node, lap):
        return [
            BAD if isinstance(element, pipes.FailedElement) else self.record(node, [element], lap, at)
            for at, element in enumerate(node.routine(PipeRun(self, node, lap)))
        ]

    def parse(self, node, lap):
        return self.expanded(
            node, lap, lambda row: ((element,) for block in node.read(*row.values[""]) for element in block.elements)
        )

    def branch(self, node, lap):
        first = next(other for other in walk(self.plan) if getattr(other, "fork", None) is node.fork)
        return self.stream(first.input, lap)

    def declared(self, node, lap):
        return self.stream(node.input, lap)

    ahead = declared


def run_serially(dataset, seed, epoch=0, on_error="raise"):
    plan = number(dataset._plan)
    rows = Serial(plan, seed, epoch, on_error).stream(plan, 0)
    if not plan.named:
        return [row.values[""] for row in rows]
    return [tuple(np.asarray(value)[()] for value in row.values.values()) for row in rows]
