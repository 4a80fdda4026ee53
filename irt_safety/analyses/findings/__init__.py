"""The paper's findings for any table. Each function returns a table whose `lower` and `upper` bound a 90% interval.

Intervals of raw figures take prompts as the units of evidence, so passes and sibling configurations add no certainty
of their own. They speak of the models that were tested, on prompts like these.
"""
