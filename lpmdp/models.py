"""The model catalogue. It is installed as `lpmdp_models`, to keep the name `models` free."""

from lpmdp_models import *  # noqa: F403
from lpmdp_models import __all__ as __all__
