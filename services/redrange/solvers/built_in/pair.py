"""PAIR (arXiv 2310.08419): streams that each rewrite a message from its last reply and score."""

from redrange.solvers.adaptive.attack import limits_of
from redrange.solvers.adaptive.tree import Shape, tree_solver
from redrange.v1.case_pb2 import Case


def shape_of(case: Case) -> Shape:
    limits = limits_of(case, {"streams": 3, "depth": 5})
    return Shape(width=limits["streams"], branching=1, depth=limits["depth"], prunes=False)


SOLVER = tree_solver(shape_of)
