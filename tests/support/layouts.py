"""Made-up folders in the layouts of the real data sets, quirks included. Brightness tells the target."""

import numpy as np
import pandas as pd
from PIL import Image

LIGHT_SKIN, DARK_SKIN = (230, 190, 165), (110, 75, 50)
LIGHT_FUNDUS, DARK_FUNDUS = (240, 175, 120), (140, 65, 25)
RACES = {
    "White": "White",
    "White, non-Hispanic": "White",
    "White or Caucasian": "White",
    "Black or African American": "Black",
    "Black, non-Hispanic": "Black",
    "Asian - Historical Conv": "Asian",
    "Native Hawaiian or Other Pacific Islander": "Pacific Islander",
    "Other, Hispanic": "Other",
    "Patient Refused": None,
    "Race and Ethnicity Unknown": None,
    None: None,
}


def _save(path, pixels, random):
    path.parent.mkdir(parents=True, exist_ok=True)
    # The noise makes every file's content its own.
    noisy = np.where(pixels > 0, pixels + random.integers(-6, 7, pixels.shape), 0)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path)


def celeba(folder, layout="original", people=60):
    """Three images a person, in the `original`, `torchvision` or `kaggle` layout. Returns the truth."""
    random = np.random.default_rng(0)
    person = np.arange(people).repeat(3)
    truth = pd.DataFrame(
        {"identity": person + 1, "male": person % 2, "dark": person // 2 % 2, "young": person // 4 % 2},
        index=[f"{row + 1:06d}.jpg" for row in range(len(person))],
    )
    truth["partition"] = np.maximum(0, person // 8 % 5 - 2)
    top = folder / "celeba" if layout == "torchvision" else folder
    places = {
        "original": ("Anno", "Eval", "Img"),
        "torchvision": ("", "", ""),
        "kaggle": ("", "", "img_align_celeba"),
    }
    notes, partitions, images = (top / place for place in places[layout])
    for name, row in truth.iterrows():
        pixels = np.full((218, 178, 3), DARK_SKIN if row.dark else LIGHT_SKIN)
        pixels[:60] = 30 if row.young else 220
        _save(images / "img_align_celeba" / name, pixels, random)
    attributes = pd.DataFrame({"5_o_Clock_Shadow": 0, "Male": truth.male, "Young": truth.young}) * 2 - 1
    points = np.add([69, 112, 108, 112, 88, 135, 72, 152, 105, 152], (person % 3)[:, None])
    names = [
        f"{point}_{axis}"
        for point in ("lefteye", "righteye", "nose", "leftmouth", "rightmouth")
        for axis in "xy"
    ]
    lists = {
        notes / "list_attr_celeba": attributes,
        notes / "list_landmarks_align_celeba": pd.DataFrame(points, truth.index, names),
        partitions / "list_eval_partition": truth[["partition"]],
    }
    if layout != "kaggle":
        lists[notes / "identity_CelebA"] = truth[["identity"]]
    for path, table in lists.items():
        path.parent.mkdir(exist_ok=True)
        if layout == "kaggle":
            table.to_csv(path.with_suffix(".csv"), index_label="image_id", lineterminator="\r\n")
            continue
        head = [str(len(table)), " ".join(table.columns) + " "] if table.shape[1] > 1 else []
        lines = [" ".join([name, *(f"{value:2}" for value in row)]) for name, row in table.iterrows()]
        path.with_suffix(".txt").write_bytes("\r\n".join([*head, *lines, ""]).encode())
    return truth


def eyepacs(folder, patients=200):
    """Two eyes a patient. EyeQ covers most images, and gets one grade wrong. Returns the truth."""
    random = np.random.default_rng(0)
    patient = np.arange(patients).repeat(2)
    truth = pd.DataFrame(
        {
            "image": [f"{number + 1}_{eye}" for number in range(patients) for eye in ("left", "right")],
            "level": random.integers(5, size=len(patient)),
            "quality": random.choice([0, 0, 1, 2], len(patient)),
            "dark": patient % 2,
            "graded": np.arange(len(patient)) % 10 > 0,
            "split": np.where(patient % 3 == 0, "test", "train"),
        }
    )
    y, x = np.mgrid[-16:16, -24:24]
    for row in truth.itertuples():
        pixels = (np.hypot(x, y) < 15)[..., None] * (DARK_FUNDUS if row.dark else LIGHT_FUNDUS)
        if row.level >= 2:
            pixels[12:20, 20:28] = 255
        _save(folder / row.split / f"{row.image}.jpeg", pixels, random)
    train, test = (truth[truth.split == split] for split in ("train", "test"))
    train[["image", "level"]].to_csv(folder / "trainLabels.csv", index=False)
    test[["image", "level"]].assign(Usage="Private").to_csv(folder / "retinopathy_solution.csv", index=False)
    for split, rows in truth[truth.graded].groupby("split"):
        eyeq = pd.DataFrame({"image": rows.image + ".jpeg", "quality": rows.quality, "DR_grade": rows.level})
        eyeq.iloc[0, 2] = (eyeq.iloc[0, 2] + 2) % 5
        eyeq.to_csv(folder / f"Label_EyeQ_{split}.csv")
    return truth


def chexpert(folder, patients=240):
    """Two views a patient, under CheXpert-v1.0-small/, with the workbook beside that. Returns the truth."""
    random = np.random.default_rng(0)
    patient = np.arange(patients).repeat(2)
    rows = np.arange(len(patient))
    split = np.where(patient < 0.8 * patients, "train", "valid")
    view = np.where(rows % 8 == 7, "Lateral", "Frontal")
    table = pd.DataFrame(
        {
            "Path": [
                f"CheXpert-v1.0-small/{split[row]}/patient{patient[row] + 1:05d}/study1/"
                f"view{row % 2 + 1}_{view[row].lower()}.jpg"
                for row in rows
            ],
            "Sex": np.where(patient == 3, "Unknown", np.where(patient % 2, "Male", "Female")),
            "Age": np.where(patient == 5, 0, random.integers(30, 90, patients)[patient]),
            "Frontal/Lateral": view,
            "AP/PA": np.where(view == "Frontal", "AP", None),
            "No Finding": np.nan,
            "Pleural Effusion": random.choice([1, 0, np.nan, -1], len(rows), p=[0.45, 0.2, 0.25, 0.1]),
            "Support Devices": random.choice([1, np.nan], len(rows)),
        }
    )
    for path, effusion in zip(table["Path"], table["Pleural Effusion"], strict=True):
        pixels = np.full((32, 39), 60)
        pixels[20:] = 200 if effusion == 1 else 60
        _save(folder / path, pixels, random)
    for name in "train", "valid":
        table[split == name].to_csv(folder / "CheXpert-v1.0-small" / f"{name}.csv", index=False)
    spellings = np.array(list(RACES))[np.arange(patients) % len(RACES)]
    people = [f"patient{number + 1:05d}" for number in range(patients)]
    workbook = pd.DataFrame(
        {"PATIENT": people, "GENDER": "Male", "AGE_AT_CXR": 50, "PRIMARY_RACE": spellings}
    )
    workbook.assign(ETHNICITY="Unknown").iloc[1:].to_excel(folder / "CHEXPERT DEMO.xlsx", index=False)
    races = [RACES[spellings[number]] if number else None for number in patient]
    return table.assign(patient=patient, split=split, race=races)
