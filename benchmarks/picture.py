"""Take docs/front.png from the report of a stored study: python benchmarks/picture.py adult

It needs playwright, and chromium on the PATH.
"""

import io
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import hpo

PICTURE = Path(__file__).parents[1] / "docs" / "front.png"
TIGHT = """
.onward, #summary ~ * { display: none }
#summary.screen { min-height: 0; margin: 0 -30px; padding: 0 30px }
"""


def main(study: str) -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = hpo.Study(study).report(Path(folder) / "report.html")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
        page.set_default_timeout(180_000)
        page.goto(report.as_uri())
        shot = page.locator("#summary").screenshot(style=TIGHT)
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(128).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
