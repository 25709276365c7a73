"""The two ways in which verification ends badly."""


class Broken(Exception):
    """The evidence is not intact. The message names the first bad place."""


class Unusable(Exception):
    """Nothing can be said, because what the reviewer gave is not a key, a checkpoint or a proof that fits."""
