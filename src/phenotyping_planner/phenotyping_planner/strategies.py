"""Strategy names and limits, which the CLI imports without loading the planners."""

from typing import Literal, get_args

Strategy = Literal[
    "best", "maxent", "shortest", "equi-sample", "naive-static", "naive-mobile", "spaced"
]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
SWEEP_STRATEGIES: tuple[Strategy, ...] = ("naive-static", "naive-mobile", "spaced")
Objective = Literal["map", "select"]
OBJECTIVES: tuple[Objective, ...] = get_args(Objective)
DEFAULT_TOP_FRACTION = 0.1
MAX_BUDGET = 100_000
MAX_SLACK = 50
