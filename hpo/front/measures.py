from hpo.front.choice import hypervolume

__all__ = ["hypervolume"]
