"""What the options of `keel-paddle` set for the whole process. None: the option was not given."""

from dataclasses import dataclass


@dataclass
class Settings:
    group: int | None = None
    memory: int | None = None  # bytes
    threads: int | None = None
    device: str | None = None


settings = Settings()
