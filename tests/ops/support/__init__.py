"""What the tests of operators share. Importing the recipes registers them in draw.RECIPES."""

from . import arithmetic, classical, layers, layout, microsoft, recent  # noqa: F401
