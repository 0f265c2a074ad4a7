"""The errors of a finished semi-adversarial study: python benchmarks/san.py STUDY"""

import typer

from hpo.study.stored import StoredStudy

ERRORS = "before", "after SM", "after NT", "after OP", "after OP, gender guessed"


def main(name: str) -> None:
    front = StoredStudy.open(name).front()
    print(
        f"| trial | α | β | error {' | '.join(ERRORS)} | match rate (share kept) | gap | retrained attacker |"
    )
    for record in front.records:
        test, recipe = record.result.test, record.recipe
        errors = " | ".join(
            f"{test.extra[f'''independent classifier's error {when}''']:.3f}" for when in ERRORS
        )
        print(
            f"| {record.trial}{'*' * (record in front.members)} | {recipe.alpha:.2g} | {recipe.beta:.2g} "
            f"| {errors} | {test.utility:.3f} ({test.utility / test.extra['match rate before']:.0%}) "
            f"| {test.fairness_gap:.3f} | {test.attacker_accuracy:.3f} |"
        )
    if front.baseline and front.references:
        before = front.baseline.result.test.extra["match rate before"]
        print(
            f"* on the front. Untouched faces: match rate {before:.3f}, "
            f"attacker {front.references.test.attacker_on_input:.3f}"
        )


if __name__ == "__main__":
    typer.run(main)
