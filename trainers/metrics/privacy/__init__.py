"""What a release gives away of the private attributes. Each module uses only those below it.

evaluator   the worst over all private attributes
attack      one attribute: fit every attacker, and score the strongest
leak        from the attackers' scores to figures
learners    which families of attackers a release faces
attackers   those that are trained: linear, Gaussian, trees, and the user's
kernel      kernel ridge regression
networks    MLPs
lookup      those that count
folds       which rows may teach, and which are guessed
"""
