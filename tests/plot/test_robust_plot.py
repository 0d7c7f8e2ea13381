import numpy as np
from matplotlib.figure import Figure

import lpmdp as lp


def test_the_four_curves_start_together_and_stay_in_order():
    mdp, criterion = lp.models.forest(), lp.Discounted(0.9)
    ax = lp.plot.robustness(mdp, criterion, lp.ambiguity.L1, [1.6, 0, 0.5], ax=Figure().subplots())
    curves = np.array([line.get_ydata() for line in ax.lines])
    assert np.allclose(curves[:, 0], lp.solve(mdp, criterion).objective)
    assert (np.diff(curves, axis=0) <= 1e-9).all()
    assert (np.diff(curves[:, -1]) < -0.01).all()
