"""Lay the site out as the repository is, so that one link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLISHED = ["*.md", "docs/**/*.md", "docs/images/*", "data/README.md", "notebooks/*.*", "tests/references/*/recipe.R"]


def on_config(config: MkDocsConfig) -> None:
    pages = [path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob("docs/*.md"))]
    config.nav[-1]["More"][:0] = [page for page in pages if page not in str(config.nav)]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PUBLISHED for path in sorted(ROOT.glob(pattern))]
    return Files([*of_theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)])
