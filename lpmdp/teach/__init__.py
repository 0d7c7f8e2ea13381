"""Views of small models to teach with. Their pictures are in `lpmdp.plot`."""

from lpmdp.teach.explanation import Explanation, explain
from lpmdp.teach.paths import solver_paths

__all__ = ["Explanation", "explain", "solver_paths"]
