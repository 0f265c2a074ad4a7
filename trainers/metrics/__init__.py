"""The three objectives, and how sure they are. `trainers.tasks` puts them together.

utility/      utility and the fairness gap: an evaluator for each task, and each group's calibration
privacy/      the attackers, and their folds
certificate   the bound on every attacker of a discrete release
calibration   what the calibration rows prove of a study's limits
intervals     confidence intervals
paired        tests of two models on the same rows
results       the figures as they are stored
settings      the `[metrics]` table
weights       balanced row weights
"""
