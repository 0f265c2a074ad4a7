"""Semi-adversarial networks: perturb a face so that gender classifiers fail and matchers do not."""
