from hpo.front.objectives import gap_name, utility_name

__all__ = ["gap_name", "utility_name"]
