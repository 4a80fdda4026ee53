"""Logs of Inspect, lm-evaluation-harness, garak and promptfoo as response tables. See `importing.import_logs`."""
