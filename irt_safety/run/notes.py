def fit_notes(run):
    return []
