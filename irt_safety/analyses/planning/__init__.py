"""What a run could have seen, and what more models, prompts or passes would buy."""
