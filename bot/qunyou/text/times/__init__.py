"""Times as people write them. `past` reads periods and `schedule` reads times to come; both
through the one grammar in `dates` and `clock`. A phrase is read whole, or refused.
"""
