from trainers.display import rounded_up

__all__ = ["rounded_up"]
