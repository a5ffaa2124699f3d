from rebuilding import rebuilding

__all__ = ["rebuilding"]
