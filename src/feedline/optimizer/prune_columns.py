from feedline.plan.node import Node


def prune_columns(plan: Node, notes: list[str]) -> Node:
    return plan
