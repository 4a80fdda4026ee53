"""Why a language is less safe: its gap to the reference, in parts that add up."""
