"""Which solver is fastest, and was its answer right?

The models are small, so that this runs in seconds. Raise their sizes for times that mean something.
"""

import shutil

import lpmdp as lp
from lpmdp import comparison, models, plot

if __name__ == "__main__":
    # 1. Models of different structure, and one whose rewards are below an LP solver's tolerances.
    forest = models.forest()
    problems = {
        "random": models.random_mdp(100, 4, 5),
        "grid": models.grid_world(10),
        "inventory": models.inventory(),
        "queue": models.queue_admission(100),
        "tiny rewards": forest.with_reward(1e-10 * forest.reward),
    }

    # 2. Dynamic programming, HiGHS cold and warm, and whichever other solvers are installed.
    solvers = ["value-iteration", "policy-iteration", "simplex", "simplex:warm", "ipm"]
    solvers += [name for name, file in (("glpk", "glpsol"), ("cbc", "cbc")) if shutil.which(file)]
    table = lp.compare(problems, lp.Discounted(0.99), solvers, time_limit=10)
    columns = ["method", "status", "build_time", "solve_time", "iterations", "error"]
    shown = {"index": False, "float_format": "{:.2g}".format}
    print(table.query("model == 'grid'")[columns].to_string(**shown))

    # 3. "optimal" is only the solver's word. Each answer is checked before anything repairs it.
    wrong = table.query("status == 'optimal' and not solved")
    print("\nCalled optimal, and wrong:")
    print(wrong[["model", "method", "error", "infeasibility"]].to_string(**shown))

    # 4. A profile counts those as unsolved. Its left edge shows who is fastest, and its right edge
    # who is reliable.
    ratios = comparison.performance_ratios(table)
    print("\nMedian time as a multiple of the best:")
    print(ratios.median().sort_values().round(1).to_string())
    plot.performance_profile(table).figure.savefig("profiles.png")
