"""Writes scans.csv and its made-up images. A lesion is a bright spot, and the shade tells of the patient."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

random, patients = np.random.default_rng(0), 1000
people = pd.DataFrame({"sex": random.choice(["F", "M"], patients), "age": random.integers(20, 80, patients)})
scans = people.rename_axis("patient").reset_index().loc[np.arange(patients).repeat(2)]
scans["lesion"] = random.choice(["no", "yes"], len(scans))
scans["file"] = [f"{number:04}.png" for number in range(len(scans))]

Path("images").mkdir(exist_ok=True)
rows, columns = np.indices((64, 64))
for scan in scans.itertuples():
    pixels = random.normal(50 + scan.age, 25, (64, 64))
    if scan.lesion == "yes":
        spot = np.hypot(rows - random.integers(12, 52), columns - random.integers(12, 52)) < 9
        pixels += spot * random.uniform(0, 120 if scan.sex == "M" else 80)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(f"images/{scan.file}")
scans.to_csv("scans.csv", index=False)
