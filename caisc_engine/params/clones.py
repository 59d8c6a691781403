"""Parameters of the description of clones."""

from caisc_engine.model import Model


class CloneParams(Model):
    pass
