"""MSQAD: refusals and answers to sensitive questions in six languages."""
