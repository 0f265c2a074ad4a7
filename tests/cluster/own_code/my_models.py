from my_settings import trees


def boosted():
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=trees.COUNT, max_depth=3)
