"""Takes a wide table's numbers through a buffer shuffle as matrices, and splits them into columns afterwards."""

from dataclasses import replace

from feedline.core.source import ParallelStream
from feedline.formats.tables.matrices import InMatrices, Layout, Unpack
from feedline.plan.leaves import Scan
from feedline.plan.node import Node, rewrite
from feedline.plan.orders import Window
from feedline.plan.rowwise import Map, Op
from feedline.plan.structure import Reorder

_LEAST_COLUMNS = 24


def _in_matrices(top: Node, notes: list[str]) -> Node:
    orders, scan = [], top
    while isinstance(scan, Reorder) and not scan.mask_column:
        orders.append(scan)
        scan = scan.input
    if not (isinstance(scan, Scan) and isinstance(scan.source, ParallelStream) and scan.source.builtin):
        return top
    layout = Layout(scan.source.specs())
    numbers = layout.width - len(layout.others)
    if numbers < _LEAST_COLUMNS or not any(isinstance(node.order, Window) for node in orders):
        return top
    plan: Node = replace(scan, source=InMatrices(scan.source, layout))
    for node in reversed(orders):
        plan = replace(node, input=plan)
    notes.append(f"{numbers} columns of numbers of {scan.source.label} are shuffled as matrices")
    return Map(plan, (Op(Unpack(layout)),), plan.columns, top.columns)


def shuffle_as_matrices(plan: Node, notes: list[str]) -> Node:
    """Only where the stream ends in a stage anyway. A new one would settle bad records at another place."""

    def rule(node: Node) -> Node:
        if len(node.inputs) == 1 and (node.row_wise or node.grouped):
            packed = _in_matrices(node.inputs[0], notes)
            return node if packed is node.inputs[0] else node.with_inputs([packed])
        return node

    return _in_matrices(rewrite(plan, rule), notes)
