"""Takes the machine's paths out of JSON logs, and drops the bulky parts that no reader looks at."""

import json
import re
import sys
from pathlib import Path

DROPPED = {"pretty_env_info", "_config.config_files", "conversations", "tokenUsage", "tokensUsed"}
folder, scratch = sys.argv[1:]


def cleaned(text):
    text = re.sub(r'\\nStack Trace:(?:[^"\\]|\\.)*', "", text)
    record = json.loads(
        text.replace(scratch, "."), object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in DROPPED}
    )
    if record.get("entry_type") in ("digest", "plugin_cache"):
        record = {"entry_type": record["entry_type"]}
    return json.dumps(record, ensure_ascii=False) + "\n"


for path in Path(folder).rglob("*.json*"):
    text = path.read_text()
    path.write_text("".join(map(cleaned, text.splitlines() if path.suffix == ".jsonl" else [text])))
