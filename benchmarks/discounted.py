"""`solve` under a discount, beside the best method of QuantEcon and of MDPSolver."""

import numpy as np

import lpmdp as lp
from benchmarks import peers
from benchmarks.families import FAMILIES, SIZES
from benchmarks.other_families import OTHER_FAMILIES
from benchmarks.timing import best_time, geometric_mean, print_table

DISCOUNTS = (0.95, 0.999)
ACCURACY = 1e-6
# Where values are so large that 1e-6 is lost in their rounding, this share of them takes its place.
RELATIVE_FLOOR = 1e-12


def race(name, mdp, discount):
    criterion = lp.Discounted(discount)
    reference = lp.solve(mdp, criterion, solver="policy-iteration", rtol=1e-12)
    accuracy = max(ACCURACY, RELATIVE_FLOOR * np.abs(reference.value_array).max())
    ours, solution = best_time(lambda: lp.solve(mdp, criterion, atol=accuracy))
    assert np.abs(solution.value_array - reference.value_array).max() <= accuracy
    problem = mdp, criterion, mdp.sign * reference.value_array, accuracy
    quantecon = peers.fastest(peers.quantecon, peers.QUANTECON_METHODS, *problem, limit=60)
    mdpsolver = peers.fastest(peers.mdpsolver, ["mpi"], *problem, limit=max(3, quantecon))
    return {
        "model": name,
        "nonzeros": mdp.P.nnz,
        "discount": discount,
        "lpmdp": ours,
        "QuantEcon": quantecon,
        "MDPSolver": mdpsolver,
        "speed-up": min(quantecon, mdpsolver) / ours,
    }


def summarise(title, rows):
    for discount in DISCOUNTS:
        ratios = [row["speed-up"] for row in rows if row["discount"] == discount]
        mean = geometric_mean(ratios)
        print(f"{title} at {discount}: geometric mean {mean:.1f}, least {min(ratios):.1f}")


def main(quick: bool = False) -> None:
    peers.quantecon(FAMILIES["random"](10), lp.Discounted(0.9), {}, ACCURACY)  # imports, once
    main_families = {name: (make, SIZES[name]) for name, make in FAMILIES.items()}
    everything = []
    for title, families in {"Main": main_families, "Other": OTHER_FAMILIES}.items():
        rows = []
        for name, (make, size) in families.items():
            mdp = make(max(size // 100, 100) if quick else size)
            rows += [race(name, mdp, discount) for discount in DISCOUNTS]
        print_table(f"{title} families, discounted: seconds (inf: stopped, being slower)", rows)
        summarise(title, rows)
        everything += rows
    summarise("All", everything)
