"""How the model is fitted. Inference sees arrays and seeds, never data frames or files."""
