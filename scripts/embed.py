"""Writes a C header whose one string holds some files: embed.py HEADER NAME FILE..."""

import sys
from pathlib import Path

if __name__ == "__main__":
    header, name, *files = sys.argv[1:]
    text = b"".join(Path(file).read_bytes() for file in files)
    Path(header).write_text(f"static const char {name}[] = {{{','.join(map(str, text))},0}};\n")
