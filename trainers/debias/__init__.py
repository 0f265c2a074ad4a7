"""Adversarial debiasing (Zhang, Lemoine and Mitchell, 2018): the adversary reads the prediction."""
