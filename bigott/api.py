from bigott.execution.budget import memory_budget
from bigott.execution.passes import Passes
from bigott.execution.threads import serial_blas
from bigott.gradients.operands import Operands
from bigott.gradients.strategy import choose_strategy
from bigott.problem import make_problem
from bigott.solvers.driver import Options, Solver
from bigott.solvers.state import State
from bigott.tensors.convert import as_tensor


def align(x, y, axes=None, loss="square", seed=0, weights=None, callbacks=(), restarts=None, **kw):
    problem = make_problem(as_tensor(x), as_tensor(y), axes, loss, weights=weights)
    strategy = choose_strategy(problem, memory_budget(None), 2, **kw)
    with serial_blas():
        return Solver(Operands(problem, strategy, Passes(strategy.cache)), Options(seed, restarts=restarts)).solve(State(), callbacks)
