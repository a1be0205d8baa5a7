from harness.rendering.sources import Helm

__all__ = ["Helm"]
