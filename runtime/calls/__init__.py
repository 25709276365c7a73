"""The path of a call: admit, ask, claim, run, finish."""
