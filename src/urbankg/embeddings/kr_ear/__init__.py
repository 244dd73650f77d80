"""KR-EAR: knowledge representation with entities, attributes and relations (Lin et al. 2016)."""

from urbankg.embeddings.kr_ear.model import KREAR

__all__ = ["KREAR"]
