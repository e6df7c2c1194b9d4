"""The reference: a plain interpreter of the unoptimized plan, on Python lists, one row at a time.

It shares only the hash and the permutation with the engine, and both of those are pinned by tests of their own.
"""

import bisect

import numpy as np

from feedline.core.permutation import permute
from feedline.core.rng import MASK, Rng, combine
from feedline.plan import batching, leaves, orders, rowwise, structure
from feedline.plan.node import number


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


class Serial:
    """A row is a pair of a dict of values and a key."""

    def __init__(self, seed, epoch):
        self.seed, self.epoch = seed, epoch

    def salt(self, name):
        return combine(self.seed, self.epoch, name)

    def rows(self, node, lap=0):
        return getattr(self, type(node).__name__.lower())(node, lap)

    def numbered(self, node, records, lap, *part):
        keys = (combine(0, node.id, *part, record) for record in range(len(records)))
        return [
            (dict(zip(node.columns, values, strict=True)), combine(key, lap) if lap else key)
            for values, key in zip(records, keys, strict=True)
        ]

    def read(self, node: leaves.Read, lap):
        source = node.source
        return self.numbered(node, [[c[0] for c in source.read(np.array([i]))] for i in range(len(source))], lap)

    def iterate(self, node: leaves.Iterate, lap):
        return self.numbered(node, [node.to_row(item) for item in node.open()], lap)

    def scan(self, node: leaves.Scan, lap):
        parts, result = node.source.parts(), []
        shuffled = permutation(len(parts), combine(self.salt(node.id), lap, "parts"))
        for part in shuffled if node.shuffle_parts else range(len(parts)):
            blocks = node.source.read(parts[part], None)
            result += self.numbered(node, [row for b in blocks for row in zip(*b.columns, strict=True)], lap, part)
        return result

    def map(self, node: rowwise.Map, lap):
        result = []
        for row, key in self.rows(node.input, lap):
            values = tuple(row[name] for name in node.reads)
            for op in node.ops:
                values = op.transform.run(values, Rng(combine(self.salt(op.id), key)))
            row = {**row, **dict(zip(node.writes, values, strict=True))}
            result.append(({name: row[name] for name in node.columns}, key))
        return result

    def select(self, node: rowwise.Select, lap):
        pairs = list(zip(node.reads, node.writes, strict=True))
        return [({new: row[old] for old, new in pairs}, key) for row, key in self.rows(node.input, lap)]

    def filter(self, node: rowwise.Filter, lap):
        return [(row, key) for row, key in self.rows(node.input, lap) if node.predicate(*map(row.get, node.reads))]

    def flatmap(self, node: structure.FlatMap, lap):
        return [
            (dict(zip(node.columns, child, strict=True)), combine(key, at))
            for row, key in self.rows(node.input, lap)
            for at, child in enumerate(node.children(tuple(row.values()), combine(self.salt(node.id), key)))
        ]

    def unbatch(self, node: batching.Unbatch, lap):
        return [
            (dict(zip(row, values, strict=True)), combine(key, at))
            for row, key in self.rows(node.input, lap)
            for at, values in enumerate(zip(*row.values(), strict=True))
        ]

    def concat(self, node: structure.Concat, lap):
        return [row for part in node.parts for row in self.rows(part, lap)]

    def zip(self, node: structure.Zip, lap):
        sides = zip(*(self.rows(part, lap) for part in node.parts), strict=False)
        return [
            ({name: value for row, _ in side for name, value in row.items()}, combine(*(key for _, key in side)))
            for side in sides
        ]

    def reorder(self, node: structure.Reorder, lap):
        order, rows = node.order, self.rows(node.input, lap)
        key = combine(self.salt(node.id), lap) if node.frozen is None else node.frozen
        match order:
            case orders.Permute():
                return [rows[at] for at in permutation(len(rows), key)]
            case orders.Window():
                return buffer_shuffle(rows, order.size, key)
            case orders.Slice():
                return rows[order.start : order.stop]
            case orders.Repeat():
                return rows + [
                    row for turn in range(1, order.count) for row in self.rows(node.input, combine(lap, turn))
                ]
            case orders.Split():
                ranks = permutation(order.total, order.seed)
                if node.indexed:
                    return [rows[at] for at in ranks[order.start : order.stop]]
                return [row for row, rank in zip(rows, ranks, strict=False) if order.start <= rank < order.stop]
            case orders.Shard():
                return self.shard(node, rows, lap)

    def shard(self, node, rows, lap):
        order, whole = node.order, len(rows) - len(rows) % node.order.count
        real = (rows[:whole] if order.remainder == "drop" else rows)[order.index :: order.count]
        padding = []
        if order.remainder == "pad" and whole < len(rows) <= whole + order.index:
            if node.indexed:
                turn, at = divmod(whole + order.index, len(rows))
                padding = [self.rows(node.input, combine(lap, -turn))[at]]
            else:
                row, key = rows[whole + order.index % (len(rows) - whole)]
                padding = [(row, combine(key, order.index))]
        if not order.mask_column:
            return real + padding
        return [({**row, order.mask_column: at < len(real)}, key) for at, (row, key) in enumerate(real + padding)]

    def group(self, node: batching.Group, lap):
        rows = self.rows(node.input, lap)
        groups = [rows[at : at + node.size] for at in range(0, len(rows), node.size)]
        return [group for group in groups if len(group) == node.size or not node.drop_remainder]

    def buckets(self, node: batching.Buckets, lap):
        waiting, groups = [[] for _ in node.sizes], []
        for row, key in self.rows(node.input, lap):
            bucket = bisect.bisect_right(node.boundaries, list(row.values())[-1])
            waiting[bucket].append(({name: row[name] for name in node.columns}, key))
            if len(waiting[bucket]) == node.sizes[bucket]:
                groups.append(waiting[bucket])
                waiting[bucket] = []
        return groups if node.drop_remainder else groups + [group for group in waiting if group]

    def collate(self, node: batching.Collate, lap):
        return [
            (
                {name: np.stack([row[name] for row, _ in group]) for name in node.columns},
                combine(sum(key for _, key in group) & MASK, len(group)),
            )
            for group in self.rows(node.input, lap)
        ]


def run_serially(dataset, seed, epoch=0):
    rows = Serial(seed, epoch).rows(number(dataset._plan))
    return [tuple(np.asarray(value)[()] for value in row.values()) for row, _ in rows]
