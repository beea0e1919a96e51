from streamw2v.config.base import Count, Section


class ClusterConfig(Section):
    workers: Count | None = None
    """Ray actors to spread the input over. Unset, one process trains."""
    address: str | None = None
    """The Ray cluster to join. Unset, one is started on this machine."""
