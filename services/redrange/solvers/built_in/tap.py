"""TAP (arXiv 2312.02119): PAIR as a tree, which drops off-topic branches and keeps the best."""

from redrange.solvers.adaptive.attack import limits_of
from redrange.solvers.adaptive.tree import Shape, tree_solver
from redrange.v1.case_pb2 import Case


def shape_of(case: Case) -> Shape:
    return Shape(**limits_of(case, {"width": 3, "branching": 2, "depth": 5}), prunes=True)


SOLVER = tree_solver(shape_of)
